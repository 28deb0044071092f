/* The server's side of TLS. No type of the library behind it shows here.
 *
 * The library does the handshake and checks the certificate path. Then its state is freed, and a
 * `tls_records` keeps only secrets and sequence numbers. Expanded keys are borrowed from the core.
 */
#pragma once

#include "base/buffer.h"
#include "base/env.h"
#include "base/identity.h"

#define TLS_MAX_RECORD_SIZE (5 + 16 * KIB + 256)

/* DER throughout, borrowed for the server's life. */
struct tls_credential {
    const struct bytes *chain; /* the leaf first */
    size_t chain_length;       /* 0 if there is no such credential */
    struct bytes key;          /* PKCS#8 */
};

struct tls_settings {
    struct tls_credential credentials[2];
    const struct bytes *client_cas;
    size_t client_ca_count;
    const struct bytes *crls;
    size_t crl_count;
    bool refuse_stale_crl;
    bool identity_from_san_uri;
    bool certificate_optional;
    bool allow_tls12;
    uint32_t ticket_lifetime_s; /* 0: no tickets */
};

struct tls_server;    /* shared by all cores: the settings and the ticket keys */
struct tls_core;      /* one core's library state */
struct tls_handshake; /* one connection, until it is established */
struct tls_records;   /* one connection, from then on */

/* Where bytes for the peer go. `extend` returns room for at most STREAM_MAX_EXTEND bytes, or NULL. */
struct tls_sink {
    uint8_t *(*extend)(struct tls_sink *sink, size_t size);
};

/* These return NULL on failure, and write the reason to `error`. */
struct tls_server *tls_server_create(struct env *env, const struct tls_settings *settings, struct writer *error);
struct tls_core *tls_core_create(struct env *env, struct tls_server *server, struct writer *error);

void tls_core_destroy(struct tls_core *core);
void tls_server_destroy(struct env *env, struct tls_server *server);

/* Rotates ticket keys, and warns of certificates and CRLs that run out. One core calls it: at the
 * start, and then whenever the instant it returned is reached. */
struct instant tls_core_maintain(struct tls_core *core);

enum tls_expiry_kind {
    TLS_EXPIRY_SERVER, /* any certificate of its chains */
    TLS_EXPIRY_CA,
    TLS_EXPIRY_CRL,
    TLS_EXPIRY_KINDS,
};

/* When the first of a kind runs out. INT64_MAX if none does. */
int64_t tls_core_first_expiry(const struct tls_core *core, enum tls_expiry_kind kind);

/* Why a connection ended. */
enum tls_failure {
    TLS_FAILURE_NONE,
    TLS_FAILURE_MALFORMED,
    TLS_FAILURE_MISMATCH, /* no version, suite, group or signature in common */
    TLS_FAILURE_NO_CERTIFICATE,
    TLS_FAILURE_UNTRUSTED, /* another CA, or not for client use */
    TLS_FAILURE_EXPIRED,
    TLS_FAILURE_REVOKED,
    TLS_FAILURE_BAD_NAME,
    TLS_FAILURE_BAD_RECORD,
    TLS_FAILURE_PEER_ALERT,
    TLS_FAILURE_NO_MEMORY,
};

enum tls_progress {
    TLS_NEED_MORE,
    TLS_DONE,
    TLS_CLOSED, /* by the peer's close_notify */
    TLS_FAILED,
};

/* NULL without memory. */
struct tls_handshake *tls_handshake_start(struct tls_core *core);
void tls_handshake_free(struct tls_handshake *handshake);

/* Takes input in pieces of any size, and advances `input` past what it took. That is all of it, except
 * with TLS_DONE: the rest is then for `tls_read`. With TLS_FAILED, the alert has gone to the sink. */
enum tls_progress tls_handshake_feed(struct tls_handshake *handshake, struct bytes *input, struct tls_sink *sink);

/* After TLS_FAILED: the kind, and for the log the cause, with the client's offer or its certificate's name. */
enum tls_failure tls_handshake_failure(const struct tls_handshake *handshake, struct writer *description);

/* What a client has shown so far, for a refusal. Each writes nothing if that is not known. */
void tls_handshake_write_subject(const struct tls_handshake *handshake, struct writer *out);
void tls_handshake_write_versions(const struct tls_handshake *handshake, struct writer *out);
void tls_handshake_write_suites(const struct tls_handshake *handshake, struct writer *out);

/* After TLS_DONE, and valid until the handshake is freed. Empty if the client brought no certificate. */
struct bytes tls_handshake_peer_name(const struct tls_handshake *handshake);

/* After TLS_DONE, once. NULL without memory. */
struct tls_records *tls_handshake_take_records(struct tls_handshake *handshake);
void tls_records_free(struct tls_core *core, struct tls_records *records);

struct tls_record {
    /* With TLS_DONE, the bytes it took up. With TLS_NEED_MORE, how many, in all, are needed to get further. */
    size_t size;
    uint8_t *plaintext;    /* inside the input */
    size_t plaintext_size; /* 0 for a record that carried no application data */
    enum tls_failure failure;
};

/* Opens the first record in `data`, in place. */
enum tls_progress tls_read(struct tls_core *core, struct tls_records *records, uint8_t *data, size_t size,
                           struct tls_record *record);

/* Seals any amount, in records as large as the peer allows. A KeyUpdate that is due goes first, even
 * with no plaintext. After false (no memory) the connection cannot go on. */
MUST_USE bool tls_write(struct tls_core *core, struct tls_records *records, struct bytes plaintext,
                        struct tls_sink *sink);

/* Sends the alert for the failure that `tls_read` found, or else close_notify. */
void tls_write_close(struct tls_core *core, struct tls_records *records, struct tls_sink *sink);
