/* One handshake, as the files of this folder see it. */
#pragma once

#include "tls/offer.h"
#include "tls/peer.h"

#define TLS_DESCRIPTION_SIZE 448
#define TLS_SUBJECT_SIZE     256

struct tls_handshake {
    struct tls_core *core;
    SSL *ssl;
    enum tls_progress progress;

    /* Says why OpenSSL gave up, given its first error. */
    void (*explain)(struct tls_handshake *handshake, unsigned long error);
    bool is_spent;      /* its records were taken */
    bool awaits_ticket; /* a client's: the library's state outlives the handshake */

    /* Lent for one call of `tls_handshake_feed`. */
    struct bytes *input;
    struct tls_sink *sink;

    size_t taken; /* input so far */
    struct tls_offer offer;
    struct tls_peer peer;
    char subject[TLS_SUBJECT_SIZE]; /* of a certificate that was refused */

    /* For the record layer: the latest secrets, and how many records each has already protected. */
    uint8_t secrets[TLS_DIRECTION_COUNT][TLS_MAX_SECRET_SIZE];
    size_t secret_sizes[TLS_DIRECTION_COUNT];
    uint32_t record_counts[TLS_DIRECTION_COUNT];

    enum tls_failure failure;
    struct writer description;
    uint8_t description_room[TLS_DESCRIPTION_SIZE];
};

static inline struct tls_handshake *tls_handshake_of(const SSL *ssl)
{
    return BIO_get_data(SSL_get_rbio(ssl));
}

/* The first failure is the cause, and the others follow from it. */
PRINTF(3, 4)
void tls_handshake_fail(struct tls_handshake *handshake, enum tls_failure failure, const char *format, ...);

/* For either side. The context's handshakes are watched, and run over the transport that this returns; NULL
 * without memory. */
BIO_METHOD *tls_handshakes_watch(SSL_CTX *context);
struct tls_handshake *tls_handshake_create(struct tls_core *core, SSL_CTX *context, BIO_METHOD *method);

/* Hooks the core's context up to its handshakes. False without memory. */
MUST_USE bool tls_handshakes_configure(struct tls_core *core);
