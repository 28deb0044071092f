/* A TLS server with no edge around it, and connections to it from test clients. */
#pragma once

#include "tests/unit/support/fake_env.h"
#include "tests/unit/tls/client.h"
#include "tls/trust.h"

#define TLS_RIG_TICKET_LIFETIME_S 3600

struct tls_rig {
    struct fake_env fake;
    struct test_pki *pki;
    const struct test_certificate *ca;
    const struct test_certificate *device; /* "device-7" */
    struct tls_settings settings;
    struct tls_server *server;
    struct tls_core *core;
};

struct tls_link {
    struct tls_sink sink;
    struct env *env;
    struct tls_core *core;
    struct test_client *client;
    struct tls_handshake *handshake;
    struct tls_records *records;
    struct tls_standing standing;
    size_t piece_size; /* the server gets its input in pieces of this size; 0 for all at once */

    struct buffer to_client;
    struct buffer unopened;
    struct buffer received; /* plaintext */

    enum tls_progress progress; /* TLS_DONE while it is open */
    enum tls_failure failure;
    char description[LOG_LINE_MAX];
    char name[IDENTITY_NAME_MAX + 1];
};

/* Makes a CA, a server's and a client's certificate, and settings that the test may change before it starts. */
void tls_rig_init(struct tls_rig *rig);

/* Starts the server, in place of an earlier one. */
void tls_rig_start(struct tls_rig *rig);

/* Puts the settings in force while it serves, and frees the server before. */
void tls_rig_change(struct tls_rig *rig);

/* Asserts that nothing is left on the heap. */
void tls_rig_finish(struct tls_rig *rig);

struct tls_credential tls_rig_credential(const struct test_certificate *certificate);

/* The client trusts the rig's CA unless the options name another. Nothing is sent yet. */
struct tls_link *tls_link_create(struct tls_rig *rig, struct test_client_options options);
void tls_link_destroy(struct tls_link *link);

/* Hands the server bytes, as if from the client. */
void tls_link_deliver(struct tls_link *link, struct bytes bytes);

/* Moves bytes both ways until neither side has any. Returns `link`. */
struct tls_link *tls_link_run(struct tls_link *link);

#define TLS_CONNECT(rig, ...) tls_link_run(tls_link_create(rig, (struct test_client_options){__VA_ARGS__}))

/* Asserts that `size` bytes cross in each direction. */
void tls_link_assert_carries(struct tls_link *link, size_t size);

/* These two assert the outcome of the handshake, and destroy the link. */
void tls_link_assert_admitted(struct tls_link *link, const char *name);
void tls_link_assert_refused(struct tls_link *link, enum tls_failure failure, const char *part_of_description);
