#include "tests/unit/tls/client.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>

#include "base/buffer.h"

#define FRAGMENT_UNIT 256

struct test_client {
    struct heap heap;
    SSL *ssl;
    struct buffer output;
    struct buffer unsent;
    struct buffer received;
    struct test_client_status status;
};

static void *take_memory(struct heap *heap, size_t size)
{
    (void)heap;
    return malloc(size);
}

static void give_memory_back(struct heap *heap, void *block)
{
    (void)heap;
    free(block);
}

static void append(struct test_client *client, struct buffer *buffer, struct bytes bytes)
{
    bool appended = buffer_append(buffer, &client->heap, bytes);

    ASSERT(appended);
}

static void observe(int writing, int version, int type, const void *data, size_t size, SSL *ssl, void *argument)
{
    struct test_client_status *status = argument;
    const uint8_t *bytes = data;

    (void)version;
    (void)ssl;
    if (type == SSL3_RT_HANDSHAKE && size > 0) {
        status->hellos_sent += writing && bytes[0] == SSL3_MT_CLIENT_HELLO;
        if (!writing && bytes[0] == SSL3_MT_NEWSESSION_TICKET) {
            status->tickets++;
            status->ticket_size = size;
        }
        status->key_updates += !writing && bytes[0] == SSL3_MT_KEY_UPDATE;
    } else if (type == SSL3_RT_HEADER && !writing) {
        status->largest_record = MAX(status->largest_record, (size_t)load_be16(bytes + 3));
    } else if (type == SSL3_RT_ALERT && !writing) {
        status->alert = bytes[1];
    }
}

static void note_result(struct test_client *client, int result)
{
    int error = SSL_get_error(client->ssl, result);

    if (error == SSL_ERROR_ZERO_RETURN)
        client->status.state = TEST_CLIENT_CLOSED;
    else if (error != SSL_ERROR_NONE && error != SSL_ERROR_WANT_READ)
        client->status.state = TEST_CLIENT_FAILED;
}

static void advance(struct test_client *client)
{
    uint8_t piece[16 * KIB];
    size_t size;

    ERR_clear_error();
    if (client->status.state == TEST_CLIENT_HANDSHAKING) {
        note_result(client, SSL_do_handshake(client->ssl));
        if (SSL_is_init_finished(client->ssl))
            client->status.state = TEST_CLIENT_OPEN;
    }
    if (client->status.state == TEST_CLIENT_OPEN && buffer_size(&client->unsent) > 0) {
        note_result(client,
                    SSL_write_ex(client->ssl, buffer_data(&client->unsent), buffer_size(&client->unsent), &size));
        buffer_clear(&client->unsent, &client->heap);
    }
    if (client->status.state == TEST_CLIENT_OPEN) {
        while (SSL_read_ex(client->ssl, piece, sizeof piece, &size) == 1)
            append(client, &client->received, BYTES(piece, size));
        note_result(client, 0);
    }
    while (BIO_read_ex(SSL_get_wbio(client->ssl), piece, sizeof piece, &size) == 1)
        append(client, &client->output, BYTES(piece, size));
    ERR_clear_error();
}

static bool use_certificate(SSL *ssl, const struct test_client_options *options)
{
    const struct test_certificate *link = options->certificate;
    bool ok = SSL_use_cert_and_key(ssl, test_certificate_x509(link), test_certificate_key(link), NULL, true);

    for (size_t i = 1; ok && !options->omit_intermediates && i < options->certificate->chain_length; i++) {
        link = test_certificate_issuer(link);
        ok = SSL_add1_chain_cert(ssl, test_certificate_x509(link));
    }
    return ok;
}

/* A copy, since OpenSSL spoils a session that has been used. */
static bool offer_ticket(SSL *ssl, const struct test_client *earlier)
{
    SSL_SESSION *session = SSL_SESSION_dup(SSL_get_session(earlier->ssl));
    bool ok = session && SSL_set_session(ssl, session);

    SSL_SESSION_free(session);
    return ok;
}

static bool configure(SSL *ssl, const struct test_client_options *options)
{
    bool ok = SSL_set_max_proto_version(ssl, options->only_tls12 ? TLS1_2_VERSION : TLS1_3_VERSION);

    if (options->trusted) {
        SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
        ok &=
            X509_STORE_add_cert(SSL_CTX_get_cert_store(SSL_get_SSL_CTX(ssl)), test_certificate_x509(options->trusted));
    }
    if (options->certificate)
        ok &= use_certificate(ssl, options);
    if (options->resume)
        ok &= offer_ticket(ssl, options->resume);
    if (options->suites)
        ok &= (options->only_tls12 ? SSL_set_cipher_list : SSL_set_ciphersuites)(ssl, options->suites);
    if (options->groups)
        ok &= SSL_set1_groups_list(ssl, options->groups);
    if (options->signatures)
        ok &= SSL_set1_sigalgs_list(ssl, options->signatures);
    if (options->max_fragment_size)
        ok &= SSL_set_tlsext_max_fragment_length(ssl,
                                                 (uint8_t)__builtin_ctzl(options->max_fragment_size / FRAGMENT_UNIT));
    if (options->record_size)
        ok &= SSL_set_max_send_fragment(ssl, (long)options->record_size);
    return ok && SSL_set_block_padding(ssl, options->padding_block);
}

static SSL_CTX *context_for(struct test_pki *pki, const struct test_client *sibling)
{
    SSL_CTX *shared = sibling ? SSL_get_SSL_CTX(sibling->ssl) : NULL;

    return shared && SSL_CTX_up_ref(shared) ? shared : SSL_CTX_new_ex(test_pki_library(pki), NULL, TLS_client_method());
}

struct test_client *test_client_create(struct test_pki *pki, const struct test_client_options *options)
{
    struct test_client *client = calloc(1, sizeof *client);
    SSL_CTX *context = context_for(pki, options->sibling);
    bool configured;

    ASSERT(client && context);
    client->heap = (struct heap){.alloc = take_memory, .free = give_memory_back};
    client->status.alert = -1;
    SSL_CTX_set_security_level(context, 0); /* it is for the server to refuse what is weak */
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    X509_VERIFY_PARAM_set_time(SSL_CTX_get0_param(context), test_pki_date(pki));
    client->ssl = SSL_new(context);
    SSL_CTX_free(context);
    configured = client->ssl && configure(client->ssl, options);
    ASSERT(configured);

    SSL_set_bio(client->ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_msg_callback(client->ssl, observe);
    SSL_set_msg_callback_arg(client->ssl, &client->status);
    SSL_set_connect_state(client->ssl);
    advance(client);
    return client;
}

void test_client_destroy(struct test_client *client)
{
    if (!client)
        return;
    SSL_free(client->ssl);
    buffer_clear(&client->output, &client->heap);
    buffer_clear(&client->unsent, &client->heap);
    buffer_clear(&client->received, &client->heap);
    free(client);
}

struct bytes test_client_output(const struct test_client *client)
{
    return buffer_bytes(&client->output);
}

void test_client_output_sent(struct test_client *client, size_t size)
{
    buffer_consume(&client->output, &client->heap, size);
}

void test_client_feed(struct test_client *client, struct bytes bytes)
{
    size_t written = 0;

    if (bytes.size > 0)
        BIO_write_ex(SSL_get_rbio(client->ssl), bytes.data, bytes.size, &written);
    ASSERT(written == bytes.size);
    advance(client);
}

void test_client_write(struct test_client *client, struct bytes plaintext)
{
    append(client, &client->unsent, plaintext);
    advance(client);
}

size_t test_client_read(struct test_client *client, void *to, size_t capacity)
{
    struct bytes piece = bytes_first(buffer_bytes(&client->received), capacity);

    bytes_copy(to, piece);
    buffer_consume(&client->received, &client->heap, piece.size);
    return piece.size;
}

void test_client_update_key(struct test_client *client, bool ask_for_answer)
{
    int started = SSL_key_update(client->ssl, ask_for_answer ? SSL_KEY_UPDATE_REQUESTED : SSL_KEY_UPDATE_NOT_REQUESTED);

    ASSERT(started == 1);
    advance(client);
}

void test_client_renegotiate(struct test_client *client)
{
    int started = SSL_renegotiate(client->ssl);

    ASSERT(started == 1);
    advance(client);
}

void test_client_close(struct test_client *client)
{
    SSL_shutdown(client->ssl);
    advance(client);
}

struct test_client_status test_client_status(const struct test_client *client)
{
    struct test_client_status status = client->status;
    const X509 *server = SSL_get0_peer_certificate(client->ssl);

    status.resumed = SSL_session_reused(client->ssl);
    status.suite = SSL_get_cipher_name(client->ssl);
    status.group = server ? SSL_get0_group_name(client->ssl) : NULL;
    status.server_key_type = server ? EVP_PKEY_get0_type_name(X509_get0_pubkey(server)) : NULL;
    return status;
}
