#include "tls/keys.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>

#include "base/writer.h"

#define MAX_LABEL_INFO_SIZE 32

_Static_assert(TLS_KEY_CACHE_SIZE == UINT8_MAX + 1, "every byte is a slot, and the hand wraps by itself");

static const struct algorithm {
    const char *cipher;
    const char *digest;
    uint8_t key_size;
    uint8_t digest_size;
    uint8_t tls12_iv_size; /* RFC 5288 section 3, RFC 7905 section 2 */
} algorithms[TLS_AEAD_COUNT] = {
    [TLS_AES_128_GCM] = {"AES-128-GCM", "SHA256", 16, 32, 4},
    [TLS_AES_256_GCM] = {"AES-256-GCM", "SHA384", 32, 48, 4},
    [TLS_CHACHA20_POLY1305] = {"ChaCha20-Poly1305", "SHA256", 32, 32, 12},
};

size_t tls_secret_size(const struct tls_records *records)
{
    const struct algorithm *algorithm = &algorithms[records->aead];

    return records->tls12 ? algorithm->key_size + algorithm->tls12_iv_size : algorithm->digest_size;
}

/* An HMAC context remembers its last key, until it is given another. */
static bool scrub_hmac(EVP_MAC_CTX *hmac)
{
    static const uint8_t nothing[1];

    return EVP_MAC_init(hmac, nothing, sizeof nothing, NULL) == 1;
}

/* It gets its first key here: if memory ran out during that, OpenSSL would crash on the next use. */
static EVP_MAC_CTX *create_hmac(OSSL_LIB_CTX *library, const char *digest)
{
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)digest, 0),
        OSSL_PARAM_END,
    };
    EVP_MAC *hmac = EVP_MAC_fetch(library, "HMAC", NULL);
    EVP_MAC_CTX *context = hmac ? EVP_MAC_CTX_new(hmac) : NULL;

    EVP_MAC_free(hmac);
    if (context && EVP_MAC_CTX_set_params(context, parameters) == 1 && scrub_hmac(context))
        return context;
    EVP_MAC_CTX_free(context);
    return NULL;
}

bool tls_keys_open(struct tls_keys *keys, OSSL_LIB_CTX *library)
{
    for (size_t i = 0; i < TLS_AEAD_COUNT; i++) {
        keys->ciphers[i] = EVP_CIPHER_fetch(library, algorithms[i].cipher, NULL);
        if (!keys->ciphers[i])
            return false;
    }
    keys->hmac_sha256 = create_hmac(library, "SHA256");
    keys->hmac_sha384 = create_hmac(library, "SHA384");
    keys->tls12_prf = EVP_KDF_fetch(library, "TLS1-PRF", NULL);
    return keys->hmac_sha256 && keys->hmac_sha384 && keys->tls12_prf;
}

/* OpenSSL wipes a context that it frees. */
static void release(struct tls_key *key)
{
    EVP_CIPHER_CTX_free(key->context);
    wipe(key, sizeof *key);
}

void tls_keys_close(struct tls_keys *keys)
{
    for (size_t i = 0; i < TLS_KEY_CACHE_SIZE; i++)
        release(&keys->cache[i]);
    for (size_t i = 0; i < TLS_AEAD_COUNT; i++)
        EVP_CIPHER_free(keys->ciphers[i]);
    EVP_MAC_CTX_free(keys->hmac_sha256);
    EVP_MAC_CTX_free(keys->hmac_sha384);
    EVP_KDF_free(keys->tls12_prf);
}

static EVP_MAC_CTX *hmac_of(struct tls_keys *keys, const struct tls_records *records)
{
    return records->aead == TLS_AES_256_GCM ? keys->hmac_sha384 : keys->hmac_sha256;
}

/* HKDF-Expand-Label with no context (RFC 8446 section 7.1). Nothing here is longer than the digest, so
 * it is one HMAC, at a fraction of the cost of OpenSSL's KDF. NO_BYTES means the same secret again. */
static bool expand_label(EVP_MAC_CTX *hmac, struct bytes secret, struct bytes label, uint8_t *out, size_t size)
{
    uint8_t room[MAX_LABEL_INFO_SIZE];
    uint8_t block[TLS_MAX_SECRET_SIZE];
    struct writer info = writer_of(room, sizeof room);
    bool ok;

    write_be16(&info, (uint16_t)size);
    write_u8(&info, (uint8_t)label.size);
    write_bytes(&info, label);
    write_u8(&info, 0); /* the size of the context */
    write_u8(&info, 1); /* the number of the block */
    ok = EVP_MAC_init(hmac, secret.data, secret.size, NULL) == 1 && EVP_MAC_update(hmac, room, info.size) == 1 &&
         EVP_MAC_final(hmac, block, NULL, sizeof block) == 1;
    if (ok)
        memcpy(out, block, size);
    wipe(block, sizeof block);
    return ok;
}

/* RFC 8446 section 7.3 */
static bool expand(struct tls_keys *keys, struct tls_records *records, enum tls_direction direction,
                   struct tls_key *key)
{
    const struct algorithm *algorithm = &algorithms[records->aead];
    const EVP_CIPHER *cipher = keys->ciphers[records->aead];
    const uint8_t *secret = tls_secret(records, direction);
    EVP_MAC_CTX *hmac = hmac_of(keys, records);
    uint8_t raw[AEAD_MAX_KEY_SIZE];
    bool ok;

    if (records->tls12) {
        memset(key->iv, 0, sizeof key->iv);
        memcpy(key->iv, secret + algorithm->key_size, algorithm->tls12_iv_size);
        return aead_set_key(key->context, cipher, secret);
    }
    ok = expand_label(hmac, BYTES(secret, algorithm->digest_size), BYTES_OF("tls13 key"), raw, algorithm->key_size) &&
         expand_label(hmac, NO_BYTES, BYTES_OF("tls13 iv"), key->iv, sizeof key->iv) &&
         aead_set_key(key->context, cipher, raw);
    wipe(raw, sizeof raw);
    return ok;
}

/* The clock algorithm: a key that was used since the hand last passed is spared once. */
static uint8_t choose_slot(struct tls_keys *keys)
{
    while (keys->cache[keys->hand].used_lately)
        keys->cache[keys->hand++].used_lately = false;
    return keys->hand++;
}

const struct tls_key *tls_keys_borrow(struct tls_keys *keys, struct tls_records *records, enum tls_direction direction)
{
    struct tls_lane *lane = &records->lanes[direction];
    struct tls_key *key = &keys->cache[lane->slot];

    if (LIKELY(key->owner == lane)) {
        key->used_lately = true;
        return key;
    }
    lane->slot = choose_slot(keys);
    key = &keys->cache[lane->slot];
    if (!key->context)
        key->context = EVP_CIPHER_CTX_new();
    if (!key->context || !expand(keys, records, direction, key)) {
        release(key);
        return NULL;
    }
    key->owner = lane;
    return key;
}

static void evict(struct tls_keys *keys, const struct tls_lane *lane)
{
    if (keys->cache[lane->slot].owner == lane)
        release(&keys->cache[lane->slot]);
}

/* RFC 8446 section 7.2 */
bool tls_keys_update(struct tls_keys *keys, struct tls_records *records, enum tls_direction direction)
{
    EVP_MAC_CTX *hmac = hmac_of(keys, records);
    uint8_t *secret = tls_secret(records, direction);
    size_t size = tls_secret_size(records);

    if (!expand_label(hmac, BYTES(secret, size), BYTES_OF("tls13 traffic upd"), secret, size))
        return false;
    scrub_hmac(hmac);
    evict(keys, &records->lanes[direction]);
    records->lanes[direction].sequence = 0;
    return true;
}

void tls_keys_forget(struct tls_keys *keys, struct tls_records *records)
{
    evict(keys, &records->lanes[TLS_IN]);
    evict(keys, &records->lanes[TLS_OUT]);
    scrub_hmac(hmac_of(keys, records));
    wipe(records->secrets, TLS_DIRECTION_COUNT * tls_secret_size(records));
}

/* RFC 5246 section 6.3: the client's key, the server's, the client's IV, the server's. */
bool tls_keys_from_master(struct tls_keys *keys, struct tls_records *records, struct bytes master, struct bytes randoms)
{
    const struct algorithm *algorithm = &algorithms[records->aead];
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, (char *)algorithm->digest, 0),
        OSSL_PARAM_octet_string(OSSL_KDF_PARAM_SECRET, (void *)master.data, master.size),
        OSSL_PARAM_octet_string(OSSL_KDF_PARAM_SEED, "key expansion", sizeof "key expansion" - 1),
        OSSL_PARAM_octet_string(OSSL_KDF_PARAM_SEED, (void *)randoms.data, randoms.size),
        OSSL_PARAM_END,
    };
    uint8_t block[TLS_DIRECTION_COUNT * TLS_MAX_SECRET_SIZE];
    const uint8_t *ivs = block + TLS_DIRECTION_COUNT * algorithm->key_size;
    EVP_KDF_CTX *prf = EVP_KDF_CTX_new(keys->tls12_prf);
    bool ok = prf && EVP_KDF_derive(prf, block, sizeof block, parameters) == 1;

    for (enum tls_direction direction = TLS_IN; ok && direction < TLS_DIRECTION_COUNT; direction++) {
        uint8_t *secret = tls_secret(records, direction ^ records->is_client);

        memcpy(secret, block + direction * algorithm->key_size, algorithm->key_size);
        memcpy(secret + algorithm->key_size, ivs + direction * algorithm->tls12_iv_size, algorithm->tls12_iv_size);
    }
    EVP_KDF_CTX_free(prf);
    wipe(block, sizeof block);
    return ok;
}
