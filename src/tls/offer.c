#include "tls/offer.h"

#include "base/reader.h"
#include "tls/core.h"

#define GREASE_MASK 0x0f0f
#define GREASE      0x0a0a

#define RENEGOTIATION_SIGNAL 0x00ff /* RFC 5746: in the list of suites, but not one */

struct code_name {
    uint16_t code;
    const char *name; /* NULL ends a list */
};

/* Those that are refused most often. OpenSSL knows no name for what it was built without. */
static const struct code_name suite_names[] = {
    {0x002f, "AES128-SHA"},
    {0x0035, "AES256-SHA"},
    {0x003c, "AES128-SHA256"},
    {0x003d, "AES256-SHA256"},
    {0x009c, "AES128-GCM-SHA256"},
    {0x009d, "AES256-GCM-SHA384"},
    {0x009e, "DHE-RSA-AES128-GCM-SHA256"},
    {0x009f, "DHE-RSA-AES256-GCM-SHA384"},
    {0x1301, "TLS_AES_128_GCM_SHA256"},
    {0x1302, "TLS_AES_256_GCM_SHA384"},
    {0x1303, "TLS_CHACHA20_POLY1305_SHA256"},
    {0x1304, "TLS_AES_128_CCM_SHA256"},
    {0x1305, "TLS_AES_128_CCM_8_SHA256"},
    {0xc009, "ECDHE-ECDSA-AES128-SHA"},
    {0xc00a, "ECDHE-ECDSA-AES256-SHA"},
    {0xc013, "ECDHE-RSA-AES128-SHA"},
    {0xc014, "ECDHE-RSA-AES256-SHA"},
    {0xc023, "ECDHE-ECDSA-AES128-SHA256"},
    {0xc024, "ECDHE-ECDSA-AES256-SHA384"},
    {0xc027, "ECDHE-RSA-AES128-SHA256"},
    {0xc028, "ECDHE-RSA-AES256-SHA384"},
    {0xc02b, "ECDHE-ECDSA-AES128-GCM-SHA256"},
    {0xc02c, "ECDHE-ECDSA-AES256-GCM-SHA384"},
    {0xc02f, "ECDHE-RSA-AES128-GCM-SHA256"},
    {0xc030, "ECDHE-RSA-AES256-GCM-SHA384"},
    {0xcca8, "ECDHE-RSA-CHACHA20-POLY1305"},
    {0xcca9, "ECDHE-ECDSA-CHACHA20-POLY1305"},
    {0, NULL},
};

static const struct code_name group_names[] = {
    {0x0017, "P-256"}, {0x0018, "P-384"},     {0x0019, "P-521"},          {0x001d, "X25519"},
    {0x001e, "X448"},  {0x0100, "ffdhe2048"}, {0x11ec, "X25519MLKEM768"}, {0, NULL},
};

static const struct code_name signature_names[] = {
    {0x0201, "rsa_pkcs1_sha1"},
    {0x0203, "ecdsa_sha1"},
    {0x0401, "rsa_pkcs1_sha256"},
    {0x0403, "ecdsa_secp256r1_sha256"},
    {0x0501, "rsa_pkcs1_sha384"},
    {0x0503, "ecdsa_secp384r1_sha384"},
    {0x0601, "rsa_pkcs1_sha512"},
    {0x0603, "ecdsa_secp521r1_sha512"},
    {0x0804, "rsa_pss_rsae_sha256"},
    {0x0805, "rsa_pss_rsae_sha384"},
    {0x0806, "rsa_pss_rsae_sha512"},
    {0x0807, "ed25519"},
    {0, NULL},
};

static struct reader extension(SSL *ssl, unsigned type)
{
    struct bytes body;

    return reader_of(SSL_client_hello_get0_ext(ssl, type, &body.data, &body.size) == 1 ? body : NO_BYTES);
}

/* RFC 8701: some clients add meaningless values to each list. */
static bool is_meaningful(uint16_t code)
{
    return (code & GREASE_MASK) != GREASE && code != RENEGOTIATION_SIGNAL;
}

static void read_codes(struct tls_codes *codes, struct bytes list)
{
    for (struct reader in = reader_of(list); in.left >= sizeof(uint16_t);) {
        uint16_t code = read_be16(&in);

        if (!is_meaningful(code))
            continue;
        if (codes->count < TLS_OFFER_MAX_CODES)
            codes->first[codes->count] = code;
        codes->count++;
    }
}

static void read_versions(struct tls_offer *offer, SSL *ssl)
{
    struct reader body = extension(ssl, TLSEXT_TYPE_supported_versions);
    uint16_t highest = 0;

    for (struct reader in = reader_of(read_prefixed8(&body)); in.left > 0;) {
        uint16_t version = read_be16(&in);

        if (version <= TLS1_3_VERSION)
            highest = MAX(highest, version);
        if (version >= TLS1_VERSION && version <= TLS1_3_VERSION)
            offer->listed_versions |= 1u << (version - TLS1_VERSION);
    }
    offer->version =
        highest > 0 ? highest : (uint16_t)MIN(SSL_client_hello_get0_legacy_version(ssl), (unsigned)TLS1_2_VERSION);
}

static void note_tls12_suites(struct tls_offer *offer, SSL *ssl, struct bytes list)
{
    const STACK_OF(SSL_CIPHER) *ours = SSL_get_ciphers(ssl);

    for (struct reader in = reader_of(list); in.left > 0;) {
        uint16_t code = read_be16(&in);

        for (int i = 0; i < sk_SSL_CIPHER_num(ours); i++) {
            const SSL_CIPHER *suite = sk_SSL_CIPHER_value(ours, i);

            if (SSL_CIPHER_get_protocol_id(suite) != code)
                continue;
            offer->has_rsa_suite |= SSL_CIPHER_get_auth_nid(suite) == NID_auth_rsa;
            offer->has_ecdsa_suite |= SSL_CIPHER_get_auth_nid(suite) == NID_auth_ecdsa;
        }
    }
}

void tls_offer_read(struct tls_offer *offer, SSL *ssl)
{
    struct reader fragment = extension(ssl, TLSEXT_TYPE_max_fragment_length);
    struct reader groups = extension(ssl, TLSEXT_TYPE_supported_groups);
    struct reader signatures = extension(ssl, TLSEXT_TYPE_signature_algorithms);
    struct bytes suites;

    suites.size = SSL_client_hello_get0_ciphers(ssl, &suites.data);
    *offer = (struct tls_offer){.fragment_code = read_u8(&fragment)};
    read_versions(offer, ssl);
    read_codes(&offer->suites, suites);
    read_codes(&offer->groups, read_prefixed16(&groups));
    read_codes(&offer->signatures, read_prefixed16(&signatures));
    if (offer->version < TLS1_3_VERSION)
        note_tls12_suites(offer, ssl, suites);
}

static void write_code(struct writer *out, uint16_t code, const struct code_name *names)
{
    while (names->name && names->code != code)
        names++;
    if (names->name)
        write_format(out, "%s", names->name);
    else
        write_format(out, "0x%04x", code);
}

static void write_list(struct writer *out, const struct tls_codes *codes, const struct code_name *names)
{
    for (size_t i = 0; i < codes->count && i < TLS_OFFER_MAX_CODES; i++) {
        write_format(out, "%s", i > 0 ? " " : "");
        write_code(out, codes->first[i], names);
    }
    if (codes->count > TLS_OFFER_MAX_CODES)
        write_format(out, " and %d more", codes->count - TLS_OFFER_MAX_CODES);
}

static void write_codes(struct writer *out, const struct tls_codes *codes, const struct code_name *names)
{
    write_format(out, "; client offers %s", codes->count == 0 ? "none" : "");
    write_list(out, codes, names);
}

void tls_offer_write_suites(const struct tls_offer *offer, struct writer *out)
{
    write_list(out, &offer->suites, suite_names);
}

void tls_offer_write_versions(const struct tls_offer *offer, struct writer *out)
{
    const char *separator = "TLS ";

    if (offer->listed_versions == 0 && offer->version >= TLS1_VERSION)
        write_format(out, "up to TLS 1.%d", offer->version - TLS1_VERSION);
    for (int minor = TLS1_3_VERSION - TLS1_VERSION; minor >= 0; minor--) {
        if (offer->listed_versions & 1u << minor) {
            write_format(out, "%s1.%d", separator, minor);
            separator = ", ";
        }
    }
}

static void explain_version(const struct tls_offer *offer, const struct tls_core *core, struct writer *out)
{
    if (offer->version == TLS1_2_VERSION && !core->server->settings.allow_tls12)
        write_format(out, "client offers only TLS 1.2; set tls.allow_tls12");
    else if (offer->version == TLS1_VERSION || offer->version == TLS1_1_VERSION)
        write_format(out, "client offers only TLS 1.%d, which is never accepted", offer->version - TLS1_VERSION);
    else
        write_format(out, "client offers no version of TLS that is accepted");
}

static void explain_suites(const struct tls_offer *offer, const struct tls_core *core, struct writer *out)
{
    if ((offer->has_rsa_suite && core->setup.has_rsa_key) || (offer->has_ecdsa_suite && core->setup.has_other_key)) {
        write_format(out, "no curve or signature in common for the TLS 1.2 suites");
        write_codes(out, &offer->groups, group_names);
        write_codes(out, &offer->signatures, signature_names);
        return;
    }
    if (offer->has_rsa_suite || offer->has_ecdsa_suite)
        write_format(out, "no %s certificate is configured (tls.second_cert)", offer->has_rsa_suite ? "RSA" : "ECDSA");
    else
        write_format(out, "no cipher suite in common (only ECDHE with AES-GCM or ChaCha20-Poly1305 is accepted)");
    write_codes(out, &offer->suites, suite_names);
}

bool tls_offer_explain(const struct tls_offer *offer, const struct tls_core *core, int reason, struct writer *out)
{
    switch (reason) {
    case SSL_R_UNSUPPORTED_PROTOCOL:
    case SSL_R_VERSION_TOO_LOW:
        explain_version(offer, core, out);
        return true;
    case SSL_R_NO_SHARED_CIPHER:
        explain_suites(offer, core, out);
        return true;
    case SSL_R_NO_SHARED_GROUPS:
    case SSL_R_NO_SUITABLE_KEY_SHARE:
        write_format(out, "no key exchange group in common");
        write_codes(out, &offer->groups, group_names);
        return true;
    case SSL_R_NO_SHARED_SIGNATURE_ALGORITHMS:
    case SSL_R_NO_SUITABLE_SIGNATURE_ALGORITHM:
        write_format(out, "no signature algorithm in common%s",
                     core->setup.has_rsa_key ? "" : " (no RSA certificate is configured)");
        write_codes(out, &offer->signatures, signature_names);
        return true;
    default:
        return false;
    }
}
