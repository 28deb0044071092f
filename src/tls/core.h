/* The state behind tls.h's server and core, for the files of this folder only. */
#pragma once

#include <openssl/ssl.h>

#include "base/hash.h"
#include "crypto/library.h"
#include "tls/keys.h"
#include "tls/revocation.h"
#include "tls/signed_chains.h"
#include "tls/ticket.h"
#include "tls/trust.h"

/* Read by every core. Only the ticket keys change. */
struct tls_server {
    struct tls_settings settings;
    struct tls_revocations revocations;
    struct tls_ticket_keys ticket_keys;
    struct hash_key key; /* for the digests of CAs' public keys, which tickets carry */
};

/* What a core makes of a server. */
struct tls_setup {
    SSL_CTX *context;
    STACK_OF(X509) * served;      /* every certificate of the server's chains */
    STACK_OF(X509) * authorities; /* the client CAs */
    uint64_t *authority_keys;     /* the digest of each one's public key */
    bool has_rsa_key;
    bool has_other_key;
};

struct tls_core {
    struct env *env;
    struct tls_server *server;
    struct tls_setup setup;
    struct tls_server *spare_server;
    struct tls_setup spare_setup;
    struct digests revoked;
    uint64_t trust_generation; /* changes whenever tls_chain_objection may give another answer */
    struct buffer lineages;    /* see standing.c */
    struct crypto_library library;
    struct tls_signed_chains *signed_chains;
    BIO_METHOD *transport;
    EVP_CIPHER *ticket_cipher;
    bool met_unreadable_key; /* in the last chain that a client sent */
    struct instant next_rotation;
    struct instant next_review;
    struct tls_keys keys;
};
