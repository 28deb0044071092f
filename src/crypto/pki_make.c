#include <openssl/bn.h>
#include <openssl/x509v3.h>

#include "base/address.h"
#include "base/date.h"
#include "crypto/pki_object.h"

#define SERIAL_BITS 127 /* positive in 16 bytes; RFC 5280 4.1.2.2 allows 20 */

/* From a fixed origin, since time_t may be too narrow for the date itself. */
static ASN1_TIME *set_time(ASN1_TIME *time, int64_t unix_time_s)
{
    return ASN1_TIME_adj(time, 0, (int)(unix_time_s / SECONDS_PER_DAY), (long)(unix_time_s % SECONDS_PER_DAY));
}

static bool set_random_serial(struct pki *pki, X509 *certificate)
{
    BN_CTX *context = BN_CTX_new_ex(pki->library.context);
    BIGNUM *serial = BN_new();
    bool done = context && serial && BN_rand_ex(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY, 0, context) &&
                BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));

    BN_free(serial);
    BN_CTX_free(context);
    return done;
}

static bool add_extension(X509 *certificate, X509V3_CTX *context, int id, const char *value)
{
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, context, id, value);
    bool added = extension && X509_add_ext(certificate, extension, -1) == 1;

    X509_EXTENSION_free(extension);
    return added;
}

static bool add_host(GENERAL_NAMES *names, const char *host)
{
    struct address address;
    int type = address_parse(bytes_from_string(host), &address) ? GEN_IPADD : GEN_DNS;
    GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, type, host, 0);

    if (name && sk_GENERAL_NAME_push(names, name) > 0)
        return true;
    GENERAL_NAME_free(name);
    return false;
}

static bool add_hosts(X509 *certificate, const struct pki_request *request)
{
    GENERAL_NAMES *names = GENERAL_NAMES_new();
    bool added = names != NULL;

    for (size_t i = 0; i < request->host_count && added; i++)
        added = add_host(names, request->hosts[i]);
    added = added && X509_add1_ext_i2d(certificate, NID_subject_alt_name, names, 0, X509V3_ADD_DEFAULT) == 1;
    GENERAL_NAMES_free(names);
    return added;
}

bool pki_is_servers(const struct pki_item *certificate)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(pki_object_of(certificate)->certificate, NID_subject_alt_name, NULL, NULL);
    bool has_host = false;

    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        int type = sk_GENERAL_NAME_value(names, i)->type;

        has_host |= type == GEN_DNS || type == GEN_IPADD;
    }
    GENERAL_NAMES_free(names);
    return has_host && certificate->serves_tls;
}

static bool inherit_alternative_names(X509 *certificate, const struct pki_request *request)
{
    const X509 *old = request->predecessor ? pki_object_of(request->predecessor)->certificate : NULL;
    int index = old ? X509_get_ext_by_NID(old, NID_subject_alt_name, -1) : -1;

    return index < 0 || X509_add_ext(certificate, X509_get_ext(old, index), -1) == 1;
}

static bool set_subject(X509 *certificate, const struct pki_request *request)
{
    if (request->predecessor)
        return X509_set_subject_name(certificate,
                                     X509_get_subject_name(pki_object_of(request->predecessor)->certificate));
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_UTF8,
                                      request->common_name.data, (int)request->common_name.size, -1, 0);
}

/* What RFC 5280 4.2.1 asks for, and strict verifiers insist on. */
static bool add_extensions(X509 *certificate, X509 *issuer, const struct pki_request *request)
{
    X509V3_CTX context;

    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    if (!add_extension(certificate, &context, NID_subject_key_identifier, "hash"))
        return false;
    if (request->issuer && !add_extension(certificate, &context, NID_authority_key_identifier, "keyid,issuer"))
        return false;
    if (request->purpose == PKI_FOR_AUTHORITY)
        return add_extension(certificate, &context, NID_basic_constraints, "critical,CA:TRUE") &&
               add_extension(certificate, &context, NID_key_usage, "critical,keyCertSign,cRLSign");
    return add_extension(certificate, &context, NID_basic_constraints, "critical,CA:FALSE") &&
           add_extension(certificate, &context, NID_key_usage, "critical,digitalSignature") &&
           add_extension(certificate, &context, NID_ext_key_usage,
                         request->purpose == PKI_FOR_SERVER ? "serverAuth" : "clientAuth") &&
           (request->host_count > 0 ? add_hosts(certificate, request)
                                    : inherit_alternative_names(certificate, request));
}

static const EVP_MD *digest_for(const EVP_PKEY *key)
{
    return EVP_PKEY_is_a(key, "ED25519") || EVP_PKEY_is_a(key, "ED448") ? NULL : EVP_sha256();
}

static bool fill_certificate(struct pki *pki, X509 *certificate, EVP_PKEY *key, const struct pki_request *request)
{
    X509 *issuer = request->issuer ? pki_object_of(request->issuer->certificate)->certificate : certificate;
    EVP_PKEY *signer = request->issuer ? pki_object_of(request->issuer->key)->key : key;

    return X509_set_version(certificate, X509_VERSION_3) && set_random_serial(pki, certificate) &&
           set_subject(certificate, request) && X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
           set_time(X509_getm_notBefore(certificate), request->not_before_s) &&
           set_time(X509_getm_notAfter(certificate), request->not_after_s) && X509_set_pubkey(certificate, key) &&
           add_extensions(certificate, issuer, request) && X509_sign(certificate, signer, digest_for(signer)) > 0;
}

bool pki_make_credential(struct pki *pki, const struct pki_request *request, struct pki_credential *out)
{
    const struct pki_item *key = pki_adopt_key(pki, EVP_PKEY_Q_keygen(pki->library.context, NULL, "EC", "P-256"));
    X509 *certificate = key ? X509_new_ex(pki->library.context, NULL) : NULL;

    if (!certificate || !fill_certificate(pki, certificate, pki_object_of(key)->key, request)) {
        X509_free(certificate);
        return false;
    }
    out->key = key;
    out->certificate = pki_adopt_certificate(pki, certificate);
    return out->certificate != NULL;
}

static bool add_revoked(X509_CRL *crl, X509 *certificate, ASN1_TIME *now)
{
    X509_REVOKED *entry = X509_REVOKED_new();

    if (entry && X509_REVOKED_set_serialNumber(entry, X509_get_serialNumber(certificate)) &&
        X509_REVOKED_set_revocationDate(entry, now) && X509_CRL_add0_revoked(crl, entry))
        return true;
    X509_REVOKED_free(entry);
    return false;
}

/* RFC 5280 5.2.1 and 5.2.3. The time serves as the number, which has only to grow. */
static bool add_crl_extensions(X509_CRL *crl, X509 *issuer, int64_t now_s)
{
    ASN1_INTEGER *number = ASN1_INTEGER_new();
    X509_EXTENSION *key_id;
    X509V3_CTX context;
    bool added;

    X509V3_set_ctx(&context, issuer, NULL, NULL, crl, 0);
    key_id = X509V3_EXT_nconf_nid(NULL, &context, NID_authority_key_identifier, "keyid,issuer");
    added = number && key_id && X509_CRL_add_ext(crl, key_id, -1) && ASN1_INTEGER_set_int64(number, now_s) &&
            X509_CRL_add1_ext_i2d(crl, NID_crl_number, number, 0, X509V3_ADD_DEFAULT) == 1;
    X509_EXTENSION_free(key_id);
    ASN1_INTEGER_free(number);
    return added;
}

const struct pki_item *pki_make_crl(struct pki *pki, const struct pki_credential *issuer,
                                    const struct pki_item *revoked, int64_t now_s, int64_t next_update_s)
{
    X509 *authority = pki_object_of(issuer->certificate)->certificate;
    EVP_PKEY *signer = pki_object_of(issuer->key)->key;
    X509_CRL *crl = X509_CRL_new_ex(pki->library.context, NULL);
    ASN1_TIME *now = set_time(NULL, now_s);
    ASN1_TIME *next_update = set_time(NULL, next_update_s);
    bool made = crl && now && next_update && X509_CRL_set_version(crl, X509_CRL_VERSION_2) &&
                X509_CRL_set_issuer_name(crl, X509_get_subject_name(authority)) && X509_CRL_set1_lastUpdate(crl, now) &&
                X509_CRL_set1_nextUpdate(crl, next_update) && add_crl_extensions(crl, authority, now_s);

    for (; revoked && made; revoked = revoked->next)
        made = !pki_issued(issuer->certificate, revoked) || add_revoked(crl, pki_object_of(revoked)->certificate, now);
    made = made && X509_CRL_sort(crl) && X509_CRL_sign(crl, signer, digest_for(signer)) > 0;
    ASN1_TIME_free(now);
    ASN1_TIME_free(next_update);
    if (!made) {
        X509_CRL_free(crl);
        return NULL;
    }
    return pki_adopt_crl(pki, crl);
}
