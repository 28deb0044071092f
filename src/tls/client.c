#include "tls/client.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "base/address.h"
#include "base/date.h"
#include "base/reader.h"
#include "tls/handshake.h"

#define SECURITY_LEVEL 2
#define NAME_MAX_SIZE  253
#define IPV4_SIZE      4

/* Only the suites that the record layer has. A '*' sends a share, so few servers need a second round. */
#define TLS13_SUITES "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"
#define TLS12_SUITES "ECDHE+AES128+AESGCM:ECDHE+AES256+AESGCM:ECDHE+CHACHA20"
#define GROUPS       "*X25519MLKEM768:*X25519:P-256:P-384"

struct tls_client {
    struct tls_core *core;
    SSL_CTX *context;
    BIO_METHOD *transport;
    bool ignores_dates;
    bool name_is_address;
    char name[NAME_MAX_SIZE + 1];
};

struct tls_core *tls_core_create_for_clients(struct env *env)
{
    struct tls_core *core = HEAP_NEW(env->heap, struct tls_core);

    if (!core)
        return NULL;
    core->env = env;
    if (crypto_library_open(&core->library, env->random) && tls_keys_open(&core->keys, core->library.context))
        return core;
    tls_core_destroy(core);
    ERR_clear_error();
    return NULL;
}

static void write_name(struct writer *out, const GENERAL_NAME *name)
{
    struct bytes text = tls_string_bytes(name->d.ia5);
    struct address address;

    if (name->type == GEN_DNS) {
        write_format(out, "%.*s", BYTES_ARG(text));
        return;
    }
    if (text.size == IPV4_SIZE) {
        address = address_from_ipv4(load_be32(text.data));
    } else {
        struct reader in = reader_of(text);

        read_copy(&in, address.bytes, sizeof address.bytes);
    }
    write_format(out, "%s", address_text(&address).text);
}

static void explain_name(struct tls_handshake *handshake, const struct tls_client *client, X509 *certificate)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    char label[TLS_LABEL_SIZE];
    int count = 0;

    tls_handshake_fail(handshake, TLS_FAILURE_BAD_NAME, "the server's certificate is not for %s, but for ",
                       client->name);
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);

        if (name->type == GEN_DNS || name->type == GEN_IPADD) {
            write_format(&handshake->description, "%s", count++ > 0 ? ", " : "");
            write_name(&handshake->description, name);
        }
    }
    if (count == 0)
        write_format(&handshake->description, "%s", tls_label(label, X509_get_subject_name(certificate)));
    GENERAL_NAMES_free(names);
}

static void explain_path(struct tls_handshake *handshake, const struct tls_client *client, X509_STORE_CTX *path)
{
    X509 *leaf = X509_STORE_CTX_get0_cert(path);
    X509 *culprit = X509_STORE_CTX_get_current_cert(path) ?: leaf;
    int error = X509_STORE_CTX_get_error(path);
    bool is_over = error == X509_V_ERR_CERT_HAS_EXPIRED;
    char label[TLS_LABEL_SIZE];

    if (error == X509_V_ERR_HOSTNAME_MISMATCH || error == X509_V_ERR_IP_ADDRESS_MISMATCH) {
        explain_name(handshake, client, leaf);
    } else if (is_over || error == X509_V_ERR_CERT_NOT_YET_VALID) {
        tls_handshake_fail(handshake, TLS_FAILURE_EXPIRED, "the certificate \"%s\" of the server's chain %s ",
                           tls_label(label, X509_get_subject_name(culprit)),
                           is_over ? "expired on" : "is valid only from");
        write_date(&handshake->description,
                   tls_unix_time(is_over ? X509_get0_notAfter(culprit) : X509_get0_notBefore(culprit)));
    } else {
        tls_handshake_fail(handshake, TLS_FAILURE_UNTRUSTED,
                           "the server's certificate, issued by \"%s\", is not trusted: %s",
                           tls_label(label, X509_get_issuer_name(leaf)), X509_verify_cert_error_string(error));
    }
}

static int on_certificate(X509_STORE_CTX *path, void *argument)
{
    const struct tls_client *client = argument;
    const SSL *ssl = X509_STORE_CTX_get_ex_data(path, SSL_get_ex_data_X509_STORE_CTX_idx());

    if (!client->ignores_dates)
        X509_STORE_CTX_set_time(path, 0, (time_t)client->core->env->unix_time_s);
    else
        X509_STORE_CTX_set_flags(path, X509_V_FLAG_NO_CHECK_TIME);
    if (X509_verify_cert(path) == 1)
        return 1;
    explain_path(tls_handshake_of(ssl), client, path);
    return 0;
}

static bool set_policy(struct tls_client *client, const struct tls_client_settings *settings)
{
    SSL_CTX *context = client->context;
    bool has_tls12 = settings->allow_tls12 || settings->refuse_tls13;

    SSL_CTX_set_security_level(context, SECURITY_LEVEL);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN | SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(context, on_certificate, client);
    return SSL_CTX_set_min_proto_version(context, has_tls12 ? TLS1_2_VERSION : TLS1_3_VERSION) &&
           SSL_CTX_set_max_proto_version(context, settings->refuse_tls13 ? TLS1_2_VERSION : TLS1_3_VERSION) &&
           SSL_CTX_set_ciphersuites(context, TLS13_SUITES) && SSL_CTX_set_cipher_list(context, TLS12_SUITES) &&
           SSL_CTX_set1_groups_list(context, settings->groups ?: GROUPS);
}

static bool expect_name(struct tls_client *client, struct bytes name)
{
    X509_VERIFY_PARAM *rules = SSL_CTX_get0_param(client->context);
    struct address address;
    size_t skipped;

    if (name.size == 0 || name.size > NAME_MAX_SIZE || bytes_contain(name, '\0'))
        return false;
    bytes_copy(client->name, name);
    client->name_is_address = address_parse(name, &address);
    X509_VERIFY_PARAM_set_hostflags(rules, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (!client->name_is_address)
        return X509_VERIFY_PARAM_set1_host(rules, client->name, name.size) == 1;
    skipped = address_is_ipv4(&address) ? sizeof address.bytes - IPV4_SIZE : 0;
    return X509_VERIFY_PARAM_set1_ip(rules, address.bytes + skipped, sizeof address.bytes - skipped) == 1;
}

static bool trust(struct tls_client *client, const struct bytes *cas, size_t count)
{
    bool ok = count > 0 && X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(client->context), X509_V_FLAG_PARTIAL_CHAIN);

    for (size_t i = 0; ok && i < count; i++) {
        X509 *authority = tls_read_certificate(client->core->library.context, cas[i]);

        ok = authority && X509_STORE_add_cert(SSL_CTX_get_cert_store(client->context), authority) == 1;
        X509_free(authority);
    }
    return ok;
}

bool tls_client_present(struct tls_client *client, const struct tls_credential *credential)
{
    OSSL_LIB_CTX *library = client->core->library.context;
    struct bytes der = credential->key;
    EVP_PKEY *key = d2i_AutoPrivateKey_ex(NULL, &der.data, (long)der.size, library, NULL);
    bool ok = key != NULL;

    for (size_t i = 0; ok && i < credential->chain_length; i++) {
        X509 *certificate = tls_read_certificate(library, credential->chain[i]);

        ok = certificate && (i == 0 ? SSL_CTX_use_cert_and_key(client->context, certificate, key, NULL, true)
                                    : SSL_CTX_add1_chain_cert(client->context, certificate)) == 1;
        X509_free(certificate);
    }
    EVP_PKEY_free(key);
    return ok;
}

/* Returns what could not be set up, or NULL. */
static const char *set_up(struct tls_client *client, const struct tls_client_settings *settings)
{
    client->context = SSL_CTX_new_ex(client->core->library.context, NULL, TLS_client_method());
    client->transport = client->context ? tls_handshakes_watch(client->context) : NULL;
    if (!client->transport || !set_policy(client, settings))
        return "TLS";
    if (!expect_name(client, settings->server_name))
        return "the server's name";
    if (!trust(client, settings->cas, settings->ca_count))
        return "the CAs to trust";
    if (settings->credential.chain_length > 0 && !tls_client_present(client, &settings->credential))
        return "the client's certificate and key";
    return NULL;
}

struct tls_client *tls_client_create(struct tls_core *core, const struct tls_client_settings *settings,
                                     struct writer *error)
{
    struct tls_client *client = HEAP_NEW(core->env->heap, struct tls_client);
    const char *failed;

    if (!client) {
        write_format(error, "out of memory for TLS");
        return NULL;
    }
    client->core = core;
    client->ignores_dates = settings->ignores_dates;
    ERR_clear_error();
    failed = set_up(client, settings);
    if (!failed)
        return client;
    write_format(error, "cannot set up %s: %s", failed,
                 ERR_reason_error_string(ERR_peek_error()) ?: "missing or unusable");
    ERR_clear_error();
    tls_client_destroy(client);
    return NULL;
}

void tls_client_destroy(struct tls_client *client)
{
    if (!client)
        return;
    SSL_CTX_free(client->context);
    BIO_meth_free(client->transport);
    heap_free(client->core->env->heap, client);
}

const char *tls_alert_text(uint8_t alert)
{
    return alert == TLS_ALERT_CERTIFICATE_REQUIRED ? "certificate required" : SSL_alert_desc_string_long(alert);
}

static void explain(struct tls_handshake *handshake, unsigned long error)
{
    int reason = ERR_GET_REASON(error);
    int alert = reason - SSL_AD_REASON_OFFSET;

    if (alert >= 0 && alert <= UINT8_MAX)
        tls_handshake_fail(handshake, TLS_FAILURE_PEER_ALERT, "the server gave up with the alert \"%s\"",
                           tls_alert_text((uint8_t)alert));
    else if (reason == SSL_R_UNSUPPORTED_PROTOCOL)
        tls_handshake_fail(handshake, TLS_FAILURE_MISMATCH, "the server has no TLS version that is allowed here");
    else if (reason == SSL_R_WRONG_VERSION_NUMBER)
        tls_handshake_fail(handshake, TLS_FAILURE_MALFORMED, "the server's answer is not TLS");
    else
        tls_handshake_fail(handshake, TLS_FAILURE_MALFORMED, "bad handshake: %s",
                           ERR_reason_error_string(error) ?: "no reason given");
}

/* A connection gets a copy: OpenSSL spoils the session of one that it did not see shut down. */
static bool offer_ticket(SSL *ssl, const struct tls_ticket *ticket)
{
    SSL_SESSION *copy = SSL_SESSION_dup((const SSL_SESSION *)ticket);
    bool ok = copy && SSL_set_session(ssl, copy) == 1;

    SSL_SESSION_free(copy);
    return ok;
}

static bool say_hello(struct tls_handshake *handshake, struct tls_sink *sink)
{
    struct bytes nothing = NO_BYTES;
    int result;

    handshake->input = &nothing;
    handshake->sink = sink;
    result = SSL_connect(handshake->ssl);
    handshake->input = NULL;
    handshake->sink = NULL;
    return SSL_get_error(handshake->ssl, result) == SSL_ERROR_WANT_READ;
}

struct tls_handshake *tls_client_connect(struct tls_client *client, const struct tls_ticket *ticket,
                                         struct tls_sink *sink)
{
    struct tls_handshake *handshake = tls_handshake_create(client->core, client->context, client->transport);

    if (!handshake)
        return NULL;
    handshake->explain = explain;

    /* RFC 6066 section 3: an address is never sent as the server's name. */
    if ((client->name_is_address || SSL_set_tlsext_host_name(handshake->ssl, client->name) == 1) &&
        (!ticket || offer_ticket(handshake->ssl, ticket)) && say_hello(handshake, sink))
        return handshake;
    tls_handshake_free(handshake);
    ERR_clear_error();
    return NULL;
}

bool tls_client_has_resumed(const struct tls_handshake *handshake)
{
    return SSL_session_reused(handshake->ssl) == 1;
}

void tls_client_await_ticket(struct tls_handshake *handshake)
{
    handshake->awaits_ticket = true;
}

/* The record layer has the keys now, so whatever the library still seals must never leave. */
static uint8_t *refuse_output(struct tls_sink *sink, size_t size)
{
    (void)sink;
    (void)size;
    return NULL;
}

struct tls_ticket *tls_client_find_ticket(struct tls_handshake *handshake, struct bytes input)
{
    struct tls_sink nowhere = {refuse_output};
    const SSL_SESSION *session;
    uint8_t first_of_data;

    ASSERT(handshake->awaits_ticket && handshake->is_spent);
    handshake->input = &input;
    handshake->sink = &nowhere;
    SSL_peek(handshake->ssl, &first_of_data, sizeof first_of_data);
    handshake->input = NULL;
    handshake->sink = NULL;
    ERR_clear_error();

    session = SSL_get_session(handshake->ssl);
    return SSL_SESSION_is_resumable(session) ? (struct tls_ticket *)SSL_SESSION_dup(session) : NULL;
}

void tls_ticket_free(struct tls_ticket *ticket)
{
    SSL_SESSION_free((SSL_SESSION *)ticket);
}
