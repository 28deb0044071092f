#include "crypto/pki_describe.h"

#include <openssl/x509v3.h>

#include "base/address.h"
#include "crypto/pki_object.h"

#define WORD_MAX 128

void pki_write_key_type(struct writer *out, const struct pki_item *item)
{
    const EVP_PKEY *key = pki_object_of(item)->key;
    char curve[WORD_MAX];

    if (!key)
        return;
    if (EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL) == 1)
        write_format(out, "EC on %s", curve);
    else
        write_format(out, "%s of %d bits", EVP_PKEY_get0_type_name(key) ?: "a key", EVP_PKEY_get_bits(key));
}

static void write_name(struct writer *out, const X509_NAME *name)
{
    for (int i = 0; i < X509_NAME_entry_count(name); i++) {
        const X509_NAME_ENTRY *entry = X509_NAME_get_entry(name, i);
        uint8_t *text = NULL;
        int size = ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(entry));

        write_format(out, "/%s=", OBJ_nid2sn(OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry))));
        write_bytes(out, BYTES(text, (size_t)MAX(size, 0)));
        OPENSSL_free(text);
    }
}

void pki_write_subject(struct writer *out, const struct pki_item *certificate)
{
    write_name(out, X509_get_subject_name(pki_object_of(certificate)->certificate));
}

void pki_write_issuer(struct writer *out, const struct pki_item *item)
{
    const struct pki_object *object = pki_object_of(item);

    write_name(out, object->crl ? X509_CRL_get_issuer(object->crl) : X509_get_issuer_name(object->certificate));
}

static struct bytes bytes_of_string(const ASN1_STRING *string)
{
    return BYTES(ASN1_STRING_get0_data(string), (size_t)ASN1_STRING_length(string));
}

static void write_address(struct writer *out, struct bytes octets)
{
    struct address address;

    if (octets.size == sizeof(uint32_t))
        address = address_from_ipv4(load_be32(octets.data));
    else if (octets.size == sizeof address)
        bytes_copy(&address, octets);
    else
        return;
    write_format(out, "%s\n", address_text(&address).text);
}

void pki_write_names(struct writer *out, const struct pki_item *certificate)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(pki_object_of(certificate)->certificate, NID_subject_alt_name, NULL, NULL);

    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);

        if (name->type == GEN_IPADD)
            write_address(out, bytes_of_string(name->d.ip));
        else if (name->type == GEN_DNS || name->type == GEN_URI)
            write_format(out, "%.*s\n", BYTES_ARG(bytes_of_string(name->d.ia5)));
    }
    GENERAL_NAMES_free(names);
}
