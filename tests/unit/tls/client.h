/* An OpenSSL client for tests: bytes in and bytes out. Its randomness is that of its `test_pki`.
 *
 *     client = test_client_create(pki, &(struct test_client_options){.trusted = ca, .certificate = device});
 *     test_client_write(client, connect_packet);
 *     to the server:    test_client_output(client), then test_client_output_sent(client, size)
 *     from the server:  test_client_feed(client, bytes), then test_client_read(client, ...)
 */
#pragma once

#include "tests/unit/tls/pki.h"

struct test_client;

/* Lists are in OpenSSL's notation. Whatever is left at zero gets OpenSSL's default. */
struct test_client_options {
    const struct test_certificate *trusted; /* NULL: any server will do */
    const struct test_certificate *certificate;
    const struct test_client *resume;  /* an earlier client, whose latest ticket this one offers */
    const struct test_client *sibling; /* one that trusts the same; sharing its context saves most of the set-up */
    bool only_tls12;
    bool omit_intermediates;
    const char *suites;
    const char *groups;
    const char *signatures;
    size_t max_fragment_size; /* asked of the server: 512, 1024, 2048 or 4096 */
    size_t record_size;       /* the most that it sends in one record, from 512 */
    size_t padding_block;
};

enum test_client_state {
    TEST_CLIENT_HANDSHAKING,
    TEST_CLIENT_OPEN, /* in TLS 1.3, the server may still refuse its certificate */
    TEST_CLIENT_CLOSED,
    TEST_CLIENT_FAILED,
};

struct test_client_status {
    enum test_client_state state;
    int alert; /* the last that it received, or -1 */
    bool resumed;
    const char *suite;
    const char *group;
    const char *server_key_type; /* "EC", "RSA" or "ED25519" */
    unsigned hellos_sent;
    unsigned tickets;
    size_t ticket_size;    /* of the latest message with one */
    unsigned key_updates;  /* received */
    size_t largest_record; /* received, without its header */
};

/* Its ClientHello is in the output at once. Destroy it before its `test_pki`. */
struct test_client *test_client_create(struct test_pki *pki, const struct test_client_options *options);
void test_client_destroy(struct test_client *client);

/* What waits to go to the server. Valid until the next call that takes a client that is not const. */
struct bytes test_client_output(const struct test_client *client);
void test_client_output_sent(struct test_client *client, size_t size);

/* Takes bytes from the server, in pieces of any size. */
void test_client_feed(struct test_client *client, struct bytes bytes);

/* What is written during the handshake goes out right behind Finished. */
void test_client_write(struct test_client *client, struct bytes plaintext);

/* Returns how many bytes of plaintext it gave. */
size_t test_client_read(struct test_client *client, void *to, size_t capacity);

void test_client_update_key(struct test_client *client, bool ask_for_answer);
void test_client_renegotiate(struct test_client *client);

/* Sends close_notify. */
void test_client_close(struct test_client *client);

struct test_client_status test_client_status(const struct test_client *client);
