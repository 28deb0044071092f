/* What an established connection keeps, and the core's cache of the keys that are expanded from it.
 *
 * An expanded key takes about a kilobyte, so only the connections that were busy lately have one.
 */
#pragma once

#include <openssl/types.h>

#include "crypto/aead.h"

#define TLS_KEY_CACHE_SIZE  256
#define TLS_MAX_SECRET_SIZE 48
#define TLS_SEQUENCE_BITS   40

enum tls_aead {
    TLS_AES_128_GCM,
    TLS_AES_256_GCM, /* goes with SHA-384; the others go with SHA-256 */
    TLS_CHACHA20_POLY1305,
    TLS_AEAD_COUNT,
};

enum tls_direction {
    TLS_IN,
    TLS_OUT,
    TLS_DIRECTION_COUNT,
};

struct PACKED tls_lane {
    uint64_t sequence : TLS_SEQUENCE_BITS;
    uint8_t slot; /* where its key last was in the cache */
};

struct tls_records {
    struct tls_lane lanes[TLS_DIRECTION_COUNT];
    uint8_t aead : 2;
    uint8_t tls12 : 1;
    uint8_t fragment_code : 3; /* of max_fragment_length, or 0 */
    uint8_t update_requested : 1;
    uint8_t write_closed : 1;
    uint8_t is_client : 1;
    uint8_t update_bytes_seen : 7; /* a KeyUpdate may be spread over records */
    uint8_t records_without_data;
    uint8_t alert; /* the one to close with */

    /* One for each direction: a traffic secret, or for TLS 1.2 a key and then an IV. A client's are followed by a
     * `tls_passing_ticket`. */
    uint8_t secrets[];
};

/* What is still to come of a NewSessionTicket, which the record layer only skips. */
struct PACKED tls_passing_ticket {
    uint8_t length_bytes_left;
    uint32_t bytes_left;
};

_Static_assert(sizeof(struct tls_records) == 16, "with two SHA-256 secrets, an idle connection keeps 80 bytes");

struct tls_key {
    const struct tls_lane *owner;
    EVP_CIPHER_CTX *context;
    uint8_t iv[AEAD_NONCE_SIZE];
    bool used_lately;
};

struct tls_keys {
    EVP_CIPHER *ciphers[TLS_AEAD_COUNT];
    EVP_MAC_CTX *hmac_sha256;
    EVP_MAC_CTX *hmac_sha384;
    EVP_KDF *tls12_prf;
    uint8_t hand;
    struct tls_key cache[TLS_KEY_CACHE_SIZE];
};

/* `keys` is zeroed, and must be closed even after a failure. All here fail only for lack of memory. */
MUST_USE bool tls_keys_open(struct tls_keys *keys, OSSL_LIB_CTX *library);
void tls_keys_close(struct tls_keys *keys);

/* Valid until the next call. */
const struct tls_key *tls_keys_borrow(struct tls_keys *keys, struct tls_records *records, enum tls_direction direction);

/* Moves on to the next traffic secret. */
MUST_USE bool tls_keys_update(struct tls_keys *keys, struct tls_records *records, enum tls_direction direction);

/* Wipes the secrets, and all that was derived from them. */
void tls_keys_forget(struct tls_keys *keys, struct tls_records *records);

/* Fills in the secrets of TLS 1.2. `randoms` is the server's, then the client's. */
MUST_USE bool tls_keys_from_master(struct tls_keys *keys, struct tls_records *records, struct bytes master,
                                   struct bytes randoms);

size_t tls_secret_size(const struct tls_records *records);

static inline size_t tls_records_size(const struct tls_records *records)
{
    return sizeof *records + TLS_DIRECTION_COUNT * tls_secret_size(records) +
           (records->is_client ? sizeof(struct tls_passing_ticket) : 0);
}

static inline uint8_t *tls_secret(struct tls_records *records, enum tls_direction direction)
{
    return records->secrets + direction * tls_secret_size(records);
}
