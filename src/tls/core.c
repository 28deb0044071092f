/* Turns the settings into the shared server, and into each core's OpenSSL context. */
#include "tls/core.h"

#include <openssl/decoder.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "tls/handshake.h"

/* 112 bits: RSA keys have at least 2,048 bits, and nothing is signed with SHA-1. */
#define SECURITY_LEVEL 2

#define SETUP_MEMORY     (512 * KIB)
#define AUTHORITY_MEMORY (16 * KIB)

/* AES-128 comes first for its short secrets. A client that puts ChaCha20 first has no AES in hardware. */
#define TLS13_SUITES "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_256_GCM_SHA384"
#define TLS12_SUITES                                                                             \
    "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-ECDSA-AES256-GCM-SHA384:" \
    "ECDHE-RSA-AES128-GCM-SHA256:ECDHE-RSA-CHACHA20-POLY1305:ECDHE-RSA-AES256-GCM-SHA384"

/* With no '/' between them, any group that the client sent a share for is taken without a second round. */
#define GROUPS "X25519MLKEM768:X25519:P-256:P-384"

/* RSA comes last, as it costs the most to sign with. */
#define SIGNATURES                                                                  \
    "ecdsa_secp256r1_sha256:ed25519:ecdsa_secp384r1_sha384:ecdsa_secp521r1_sha512:" \
    "rsa_pss_rsae_sha256:rsa_pss_rsae_sha384:rsa_pss_rsae_sha512:"                  \
    "rsa_pss_pss_sha256:rsa_pss_pss_sha384:rsa_pss_pss_sha512:rsa_pkcs1_sha256:rsa_pkcs1_sha384:rsa_pkcs1_sha512"

struct tls_server *tls_server_create(struct env *env, const struct tls_settings *settings, struct writer *error)
{
    return tls_server_create_after(env, NULL, settings, error);
}

struct tls_server *tls_server_create_after(struct env *env, struct tls_server *before,
                                           const struct tls_settings *settings, struct writer *error)
{
    struct tls_server *server = HEAP_NEW(env->heap, struct tls_server);

    if (!server) {
        write_format(error, "out of memory for TLS");
        return NULL;
    }
    server->settings = *settings;
    if (before) {
        server->key = before->key;
        tls_ticket_keys_inherit(&server->ticket_keys, &before->ticket_keys);
    } else {
        tls_ticket_keys_rotate(&server->ticket_keys, env->random);
        random_fill(env->random, &server->key, sizeof server->key);
    }
    if (tls_revocations_load(&server->revocations, env->heap, settings->crls, settings->crl_count, error))
        return server;
    ERR_clear_error();
    tls_server_destroy(env, server);
    return NULL;
}

void tls_server_destroy(struct env *env, struct tls_server *server)
{
    if (!server)
        return;
    tls_revocations_free(&server->revocations, env->heap);
    wipe(&server->ticket_keys, sizeof server->ticket_keys);
    heap_free(env->heap, server);
}

static bool set_policy(struct tls_core *core)
{
    SSL_CTX *context = core->setup.context;

    SSL_CTX_set_security_level(context, SECURITY_LEVEL);
    SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN | SSL_MODE_RELEASE_BUFFERS);
    return SSL_CTX_set_min_proto_version(context,
                                         core->server->settings.allow_tls12 ? TLS1_2_VERSION : TLS1_3_VERSION) &&
           SSL_CTX_set_ciphersuites(context, TLS13_SUITES) && SSL_CTX_set_cipher_list(context, TLS12_SUITES) &&
           SSL_CTX_set1_groups_list(context, GROUPS) && SSL_CTX_set1_sigalgs_list(context, SIGNATURES);
}

/* OpenSSL builds its table for each kind of algorithm on first use, and keeps it even if memory ran out
 * halfway. Making the context and reading the keys use the other kinds; these would wait for a client. */
static bool build_algorithm_tables(OSSL_LIB_CTX *library)
{
    EVP_KEM *encapsulation = EVP_KEM_fetch(library, "ML-KEM-768", NULL);
    EVP_KEYEXCH *exchange = EVP_KEYEXCH_fetch(library, "X25519", NULL);
    EVP_SIGNATURE *signature = EVP_SIGNATURE_fetch(library, "ECDSA", NULL);
    bool built = encapsulation && exchange && signature;

    EVP_KEM_free(encapsulation);
    EVP_KEYEXCH_free(exchange);
    EVP_SIGNATURE_free(signature);
    return built;
}

/* The same goes for the decoder of each type of key that a client's certificate may hold. */
static bool build_key_decoders(OSSL_LIB_CTX *library)
{
    static const char *const types[] = {SN_X9_62_id_ecPublicKey, SN_ED25519, LN_rsaEncryption, LN_rsassaPss};

    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        EVP_PKEY *key = NULL;
        OSSL_DECODER_CTX *decoder = OSSL_DECODER_CTX_new_for_pkey(&key, "DER", "SubjectPublicKeyInfo", types[i],
                                                                  EVP_PKEY_PUBLIC_KEY, library, NULL);

        if (!decoder)
            return false;
        OSSL_DECODER_CTX_free(decoder);
    }
    return true;
}

static bool open_library(struct tls_core *core)
{
    if (!crypto_library_open(&core->library, core->env->random))
        return false;
    core->signed_chains = tls_signed_chains_create(core->library.context, core->env->random);
    return core->signed_chains && build_algorithm_tables(core->library.context) &&
           build_key_decoders(core->library.context) && tls_keys_open(&core->keys, core->library.context);
}

static bool open_context(struct tls_core *core)
{
    core->setup.context = SSL_CTX_new_ex(core->library.context, NULL, TLS_server_method());
    core->setup.served = sk_X509_new_null();
    core->setup.authorities = sk_X509_new_null();
    return core->setup.context && core->setup.served && core->setup.authorities && set_policy(core) &&
           tls_handshakes_configure(core) && tls_tickets_configure(core);
}

/* The list owns the result. OpenSSL would decode the extensions on first use, and mark the certificate
 * as bad for ever if memory were short at that moment; so it is made to decode them now. */
static X509 *add_certificate(struct tls_core *core, STACK_OF(X509) * list, struct bytes der)
{
    X509 *certificate = tls_read_certificate(core->library.context, der);

    if (certificate && X509_check_purpose(certificate, -1, 0) == 1 && sk_X509_push(list, certificate) > 0)
        return certificate;
    X509_free(certificate);
    return NULL;
}

static bool load_credential(struct tls_core *core, const struct tls_credential *credential)
{
    struct bytes der = credential->key;
    EVP_PKEY *key = d2i_AutoPrivateKey_ex(NULL, &der.data, (long)der.size, core->library.context, NULL);
    X509 *leaf = key ? add_certificate(core, core->setup.served, credential->chain[0]) : NULL;
    bool ok = leaf && SSL_CTX_use_cert_and_key(core->setup.context, leaf, key, NULL, false) == 1;

    for (size_t i = 1; ok && i < credential->chain_length; i++) {
        X509 *intermediate = add_certificate(core, core->setup.served, credential->chain[i]);

        ok = intermediate && SSL_CTX_add1_chain_cert(core->setup.context, intermediate) == 1;
    }
    if (ok && (EVP_PKEY_is_a(key, "RSA") || EVP_PKEY_is_a(key, "RSA-PSS")))
        core->setup.has_rsa_key = true;
    else if (ok)
        core->setup.has_other_key = true;
    EVP_PKEY_free(key);
    return ok;
}

static bool has_issuer_among(const STACK_OF(X509) * authorities, X509 *certificate)
{
    for (int i = 0; i < sk_X509_num(authorities); i++) {
        if (X509_check_issued(sk_X509_value(authorities, i), certificate) == X509_V_OK)
            return true;
    }
    return false;
}

/* A path ends at a root, or at an intermediate whose own issuer is not configured. */
static bool load_authorities(struct tls_core *core)
{
    const struct tls_settings *settings = &core->server->settings;

    core->setup.authority_keys = OPENSSL_malloc((settings->client_ca_count + 1) * sizeof(uint64_t));
    if (!core->setup.authority_keys)
        return false;
    for (size_t i = 0; i < settings->client_ca_count; i++) {
        const X509 *authority = add_certificate(core, core->setup.authorities, settings->client_cas[i]);

        if (!authority)
            return false;
        core->setup.authority_keys[i] = tls_key_digest(core, authority);
    }
    for (int i = 0; i < sk_X509_num(core->setup.authorities); i++) {
        X509 *authority = sk_X509_value(core->setup.authorities, i);

        if (!has_issuer_among(core->setup.authorities, authority) &&
            X509_add1_trust_object(authority, OBJ_nid2obj(NID_client_auth)) != 1)
            return false;
        if (X509_STORE_add_cert(SSL_CTX_get_cert_store(core->setup.context), authority) != 1)
            return false;
    }
    return true;
}

/* Returns what could not be set up, or NULL. */
static const char *set_up(struct tls_core *core)
{
    static const char *const names[] = {"tls.cert and tls.key", "tls.second_cert and tls.second_key"};
    const struct tls_credential *credentials = core->server->settings.credentials;

    if (!open_context(core))
        return "TLS";
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (credentials[i].chain_length > 0 && !load_credential(core, &credentials[i]))
            return names[i];
    }
    if (sk_X509_num(core->setup.served) == 0)
        return names[0];
    return load_authorities(core) ? NULL : "tls.client_ca";
}

static bool succeeded(const char *failed, struct writer *error)
{
    if (failed)
        write_format(error, "cannot set up %s: %s", failed,
                     ERR_reason_error_string(ERR_peek_error()) ?: "missing or unreadable");
    ERR_clear_error();
    return !failed;
}

struct tls_core *tls_core_create(struct env *env, struct tls_server *server, struct writer *error)
{
    struct tls_core *core = HEAP_NEW(env->heap, struct tls_core);

    if (!core) {
        write_format(error, "out of memory for TLS");
        return NULL;
    }
    core->env = env;
    core->server = server;
    core->next_rotation = instant_plus_s(env->now, server->settings.ticket_lifetime_s);
    ERR_clear_error();
    if (succeeded(open_library(core) ? set_up(core) : "TLS", error))
        return core;
    tls_core_destroy(core);
    return NULL;
}

static void swap(struct tls_core *core)
{
    struct tls_server *server = core->server;
    struct tls_setup setup = core->setup;

    core->server = core->spare_server;
    core->setup = core->spare_setup;
    core->spare_server = server;
    core->spare_setup = setup;
}

bool tls_core_prepare_spare(struct tls_core *core, struct tls_server *server, struct writer *error)
{
    bool done;

    /* OpenSSL may not recover from running out of memory, and this core has to serve on. */
    if (!heap_can_spare(core->env->heap, SETUP_MEMORY + server->settings.client_ca_count * AUTHORITY_MEMORY)) {
        write_format(error, "out of memory for TLS");
        return false;
    }
    ASSERT(!core->spare_server);
    core->spare_server = server;
    swap(core);
    ERR_clear_error();
    done = succeeded(set_up(core), error);
    swap(core);
    if (!done)
        tls_core_drop_spare(core);
    return done;
}

void tls_core_swap_with_spare(struct tls_core *core)
{
    struct instant now = core->env->now;

    ASSERT(core->spare_server);
    swap(core);
    core->trust_generation++;
    core->next_review = now;
    core->next_rotation =
        instant_earlier(core->next_rotation, instant_plus_s(now, core->server->settings.ticket_lifetime_s));
}

static void clear_setup(struct tls_setup *setup)
{
    SSL_CTX_free(setup->context);
    OSSL_STACK_OF_X509_free(setup->served);
    OSSL_STACK_OF_X509_free(setup->authorities);
    OPENSSL_free(setup->authority_keys);
    *setup = (struct tls_setup){0};
}

void tls_core_drop_spare(struct tls_core *core)
{
    clear_setup(&core->spare_setup);
    core->spare_server = NULL;
}

void tls_core_set_revoked(struct tls_core *core, struct digests certificates)
{
    core->trust_generation += !bytes_equal(core->revoked.bytes, certificates.bytes);
    core->revoked = certificates;
}

void tls_core_destroy(struct tls_core *core)
{
    if (!core)
        return;
    tls_keys_close(&core->keys);
    clear_setup(&core->setup);
    clear_setup(&core->spare_setup);
    buffer_clear(&core->lineages, core->env->heap);
    tls_signed_chains_destroy(core->signed_chains);
    BIO_meth_free(core->transport);
    EVP_CIPHER_free(core->ticket_cipher);
    crypto_library_close(&core->library);
    heap_free(core->env->heap, core);
}
