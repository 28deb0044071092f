/* The state behind tls.h's server and core, for the files of this folder only. */
#pragma once

#include <openssl/ssl.h>

#include "crypto/library.h"
#include "tls/keys.h"
#include "tls/revocation.h"
#include "tls/ticket.h"
#include "tls/tls.h"

/* Read by every core. Only the ticket keys change. */
struct tls_server {
    struct tls_settings settings;
    struct tls_revocations revocations;
    struct tls_ticket_keys ticket_keys;
};

struct tls_core {
    struct env *env;
    struct tls_server *server;
    struct crypto_library library;
    SSL_CTX *context;
    BIO_METHOD *transport;
    EVP_CIPHER *ticket_cipher;
    STACK_OF(X509) * served;      /* every certificate of the server's chains */
    STACK_OF(X509) * authorities; /* the client CAs */
    bool has_rsa_key;
    bool has_other_key;
    bool met_unreadable_key; /* in the last chain that a client sent */
    struct instant next_rotation;
    struct instant next_review;
    struct tls_keys keys;
};
