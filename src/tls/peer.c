#include "tls/peer.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "base/date.h"
#include "base/utf8.h"

#define FIRST_PRINTABLE 0x20
#define DELETE          0x7f
#define LAST_C1_CONTROL 0x9f

static void write_certificate(struct writer *out, X509_STORE_CTX *path, const X509 *certificate)
{
    const X509 *leaf = X509_STORE_CTX_get0_cert(path);
    char label[TLS_LABEL_SIZE];

    if (certificate != leaf)
        write_format(out, "CA %s above ", tls_label(label, X509_get_subject_name(certificate)));
    write_format(out, "certificate %s ", tls_label(label, X509_get_subject_name(leaf)));
}

static enum tls_failure explain_path(const struct tls_core *core, X509_STORE_CTX *path, struct writer *out)
{
    const X509 *current = X509_STORE_CTX_get_current_cert(path);
    const X509 *culprit = current ? current : X509_STORE_CTX_get0_cert(path);
    int error = X509_STORE_CTX_get_error(path);
    char label[TLS_LABEL_SIZE];

    write_certificate(out, path, culprit);
    switch (error) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
        write_format(out, "expired on ");
        write_date(out, tls_unix_time(X509_get0_notAfter(culprit)));
        return TLS_FAILURE_EXPIRED;
    case X509_V_ERR_CERT_NOT_YET_VALID:
        write_format(out, "is not valid before ");
        write_date(out, tls_unix_time(X509_get0_notBefore(culprit)));
        write_format(out, ", and the broker's clock says ");
        write_date(out, core->env->unix_time_s);
        return TLS_FAILURE_EXPIRED;
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
        write_format(out, "is signed by a CA called %s that is not in tls.client_ca",
                     tls_label(label, X509_get_issuer_name(culprit)));
        return TLS_FAILURE_UNTRUSTED;
    case X509_V_ERR_INVALID_PURPOSE:
        write_format(out, "is not valid for client use");
        return TLS_FAILURE_UNTRUSTED;
    default:
        write_format(out, "is refused: %s", X509_verify_cert_error_string(error));
        return error == X509_V_ERR_OUT_OF_MEM ? TLS_FAILURE_NO_MEMORY : TLS_FAILURE_UNTRUSTED;
    }
}

/* A date that is only a floor can show that a certificate has expired, but not that its time is yet to come. */
static bool has_come(const struct tls_core *core, int64_t unix_time_s)
{
    return unix_time_s <= core->env->unix_time_s || core->env->date_is_floor;
}

static int forgive_the_future(int is_good, X509_STORE_CTX *path)
{
    if (is_good || X509_STORE_CTX_get_error(path) != X509_V_ERR_CERT_NOT_YET_VALID)
        return is_good;
    X509_STORE_CTX_set_error(path, X509_V_OK);
    return 1;
}

/* OpenSSL looks at neither the dates nor the uses of an intermediate that ends a path. */
static bool check_last_ca(const struct tls_core *core, X509_STORE_CTX *path)
{
    const STACK_OF(X509) *chain = X509_STORE_CTX_get0_chain(path);
    X509 *last = sk_X509_value(chain, sk_X509_num(chain) - 1);

    if (!has_come(core, tls_unix_time(X509_get0_notBefore(last))))
        X509_STORE_CTX_set_error(path, X509_V_ERR_CERT_NOT_YET_VALID);
    else if (core->env->unix_time_s >= tls_unix_time(X509_get0_notAfter(last)))
        X509_STORE_CTX_set_error(path, X509_V_ERR_CERT_HAS_EXPIRED);
    else if (X509_check_purpose(last, X509_PURPOSE_SSL_CLIENT, sk_X509_num(chain) > 1) <= 0)
        X509_STORE_CTX_set_error(path, X509_V_ERR_INVALID_PURPOSE);
    else
        return true;
    X509_STORE_CTX_set_current_cert(path, last);
    return false;
}

static bool is_printable(struct bytes name)
{
    for (struct reader in = reader_of(name); in.left > 0;) {
        uint32_t point = utf8_read(&in);

        if (point == UTF8_INVALID || point < FIRST_PRINTABLE || (point >= DELETE && point <= LAST_C1_CONTROL))
            return false;
    }
    return true;
}

/* This and the next three return what is wrong with the certificate, or NULL. */
static const char *keep_name(struct tls_peer *peer, struct bytes name)
{
    if (name.size == 0 || name.size > IDENTITY_NAME_MAX)
        return "has a name that is empty or longer than 255 bytes";
    if (!is_printable(name))
        return "has a name that is not printable UTF-8";
    bytes_copy(peer->name, name);
    peer->name_size = (uint8_t)name.size;
    return NULL;
}

static const char *take_common_name(struct tls_peer *peer, const X509_NAME_ENTRY *entry)
{
    uint8_t *utf8 = NULL;
    int size = ASN1_STRING_to_UTF8(&utf8, X509_NAME_ENTRY_get_data(entry));
    const char *problem = size < 0 ? "has a CN that is not text" : keep_name(peer, BYTES(utf8, (size_t)size));

    OPENSSL_free(utf8);
    return problem;
}

static const char *take_uri(struct tls_peer *peer, const X509 *leaf)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(leaf, NID_subject_alt_name, NULL, NULL);
    const char *problem = "has no SAN URI";
    unsigned found = 0;

    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);

        if (name->type != GEN_URI)
            continue;
        found++;
        problem = keep_name(peer, tls_string_bytes(name->d.uniformResourceIdentifier));
    }
    GENERAL_NAMES_free(names);
    return found > 1 ? "has more than one SAN URI" : problem;
}

static const char *take_name(const struct tls_core *core, struct tls_peer *peer, const X509 *leaf)
{
    const X509_NAME *subject = X509_get_subject_name(leaf);
    int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);

    if (index >= 0 && X509_NAME_get_index_by_NID(subject, NID_commonName, index) >= 0)
        return "has more than one CN";
    if (core->server->settings.identity_from_san_uri)
        return take_uri(peer, leaf);
    return index < 0 ? "has no CN" : take_common_name(peer, X509_NAME_get_entry(subject, index));
}

/* The CRL that is too old to vouch for `id`, if that is a reason to refuse. */
static const struct tls_crl *stale_crl(const struct tls_core *core, struct tls_certificate_id id)
{
    const struct tls_server *server = core->server;
    const struct tls_crl *crl = server->settings.refuse_stale_crl ? tls_crl_of(&server->revocations, id.issuer) : NULL;

    return crl && crl->next_update_s <= core->env->unix_time_s ? crl : NULL;
}

static bool is_revoked(const struct tls_core *core, struct tls_certificate_id id)
{
    return tls_is_revoked(&core->server->revocations, id) || digests_have(core->revoked, tls_certificate_digest(id));
}

uint64_t tls_key_digest(const struct tls_core *core, const X509 *certificate)
{
    return hash_bytes_strong(&core->server->key, tls_string_bytes(X509_get0_pubkey_bitstr(certificate)));
}

static enum tls_failure add_to_chain(struct tls_core *core, X509_STORE_CTX *path, const X509 *certificate,
                                     struct tls_peer *peer, struct writer *description)
{
    struct tls_certificate_id *id = &peer->chain.ids[peer->chain.length];
    const struct tls_crl *stale;

    if (peer->chain.length > 0 || sk_X509_num(X509_STORE_CTX_get0_chain(path)) == 1)
        peer->chain.keys[peer->chain.length] = tls_key_digest(core, certificate);
    peer->chain.length++;
    peer->valid_from_s = MAX(peer->valid_from_s, tls_unix_time(X509_get0_notBefore(certificate)));
    peer->valid_until_s = MIN(peer->valid_until_s, tls_unix_time(X509_get0_notAfter(certificate)));
    if (!tls_certificate_identify(core->library.context, certificate, id)) {
        X509_STORE_CTX_set_error(path, X509_V_ERR_OUT_OF_MEM);
        return TLS_FAILURE_NO_MEMORY;
    }
    if (is_revoked(core, *id)) {
        write_certificate(description, path, certificate);
        write_format(description, "is revoked");
        X509_STORE_CTX_set_error(path, X509_V_ERR_CERT_REVOKED);
        return TLS_FAILURE_REVOKED;
    }
    stale = stale_crl(core, *id);
    if (stale) {
        write_certificate(description, path, certificate);
        write_format(description, "is refused by tls.refuse_stale_crl: the CRL of %s expired on ", stale->label);
        write_date(description, stale->next_update_s);
        X509_STORE_CTX_set_error(path, X509_V_ERR_CRL_HAS_EXPIRED);
        return TLS_FAILURE_EXPIRED;
    }
    return TLS_FAILURE_NONE;
}

/* OpenSSL keeps a decoder for each type of key that it meets: for any type that a client makes up, and
 * even if memory ran out while it was being built. Setting the default properties empties that cache.
 * A chain counts as unreadable until it is verified, since a malformed one never gets that far. */
void tls_peer_expect_chain(struct tls_core *core)
{
    if (core->met_unreadable_key)
        EVP_set_default_properties(core->library.context, "");
    core->met_unreadable_key = true;
}

static bool has_unreadable_key(const STACK_OF(X509) * certificates)
{
    bool found = false;

    ERR_set_mark();
    for (int i = 0; i < sk_X509_num(certificates); i++)
        found |= !X509_get0_pubkey(sk_X509_value(certificates, i));
    ERR_pop_to_mark();
    return found;
}

enum tls_failure tls_peer_verify(struct tls_core *core, X509_STORE_CTX *path, struct tls_peer *out,
                                 struct writer *description)
{
    const X509 *leaf = X509_STORE_CTX_get0_cert(path);
    const STACK_OF(X509) * chain;
    const char *problem;

    core->met_unreadable_key = has_unreadable_key(X509_STORE_CTX_get0_untrusted(path));
    X509_STORE_CTX_set_time(path, 0, (time_t)core->env->unix_time_s);
    if (core->env->date_is_floor)
        X509_STORE_CTX_set_verify_cb(path, forgive_the_future);
    X509_STORE_CTX_set_depth(path, TLS_MAX_CHAIN_LENGTH - 2); /* which counts neither end */
    if (!tls_verify_path(core->signed_chains, path) || !check_last_ca(core, path))
        return explain_path(core, path, description);

    chain = X509_STORE_CTX_get0_chain(path);
    ASSERT(sk_X509_num(chain) <= TLS_MAX_CHAIN_LENGTH);
    *out = (struct tls_peer){
        .valid_until_s = INT64_MAX,
        .chain.is_named_by_uri = core->server->settings.identity_from_san_uri,
    };
    for (int i = 0; i < sk_X509_num(chain); i++) {
        enum tls_failure failure = add_to_chain(core, path, sk_X509_value(chain, i), out, description);

        if (failure != TLS_FAILURE_NONE)
            return failure;
    }

    problem = take_name(core, out, leaf);
    if (!problem)
        return TLS_FAILURE_NONE;
    write_certificate(description, path, leaf);
    write_format(description, "%s", problem);
    X509_STORE_CTX_set_error(path, X509_V_ERR_CERT_REJECTED);
    return TLS_FAILURE_BAD_NAME;
}

const char *tls_read_subject(struct tls_core *core, struct bytes der, struct tls_subject *out)
{
    X509 *certificate = tls_read_certificate(core->library.context, der);
    struct tls_certificate_id id = {0};
    struct tls_peer peer = {0};
    const char *problem;

    if (!certificate || !tls_certificate_identify(core->library.context, certificate, &id))
        problem = "cannot be read";
    else if (X509_check_ca(certificate) == 1 && X509_self_signed(certificate, false) != 1)
        problem = "is that of an intermediate CA, which a CRL revokes";
    else if (X509_check_ca(certificate) == 1)
        problem = "is that of a CA, which is distrusted by taking it out of tls.client_ca";
    else
        problem = take_name(core, &peer, certificate);
    X509_free(certificate);
    ERR_clear_error();

    out->digest = tls_certificate_digest(id);
    out->name_size = peer.name_size;
    memcpy(out->name, peer.name, peer.name_size);
    return problem;
}

/* By its key, so that a CA whose certificate is renewed keeps its clients. */
static bool is_authority(const struct tls_core *core, uint64_t key)
{
    for (size_t i = 0; i < core->server->settings.client_ca_count; i++) {
        if (core->setup.authority_keys[i] == key)
            return true;
    }
    return false;
}

const char *tls_chain_objection(const struct tls_core *core, const struct tls_chain *chain)
{
    const struct tls_settings *settings = &core->server->settings;
    bool has_authority = false;

    if (chain->length == 0)
        return settings->certificate_optional ? NULL : "it has no certificate, and tls.password_login is off";
    if (chain->is_named_by_uri != settings->identity_from_san_uri)
        return "tls.identity has changed";
    for (size_t i = 0; i < chain->length; i++) {
        if (is_revoked(core, chain->ids[i]))
            return i == 0 ? "its certificate is revoked" : "its CA is revoked";
        has_authority |= is_authority(core, chain->keys[i]);
    }
    return has_authority ? NULL : "its CA is no longer in tls.client_ca";
}

bool tls_peer_is_still_good(const struct tls_core *core, const struct tls_peer *peer)
{
    int64_t now_s = core->env->unix_time_s;

    for (size_t i = 0; i < peer->chain.length; i++) {
        if (stale_crl(core, peer->chain.ids[i]))
            return false;
    }
    return !tls_chain_objection(core, &peer->chain) &&
           (peer->chain.length == 0 || (has_come(core, peer->valid_from_s) && now_s < peer->valid_until_s));
}
