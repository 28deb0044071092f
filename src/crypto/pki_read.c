/* Nothing in DER says what it is, so each form is tried in turn. */
#include <limits.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include "base/writer.h"
#include "crypto/pki_object.h"

#define PEM_HEADER_MAX 160

static enum pki_result add(struct pki_item **items, struct pki_item *item)
{
    if (!item)
        return PKI_UNREADABLE;
    item->next = *items;
    *items = item;
    return PKI_READ;
}

static void *parse(struct pki *pki, struct bytes der, const ASN1_ITEM *type)
{
    return ASN1_item_d2i_ex(NULL, &der.data, (long)der.size, type, pki->library.context, NULL);
}

static enum pki_result add_certificates(struct pki *pki, STACK_OF(X509) * certificates, struct pki_item **items)
{
    for (int i = 0; i < sk_X509_num(certificates); i++) {
        if (add(items, pki_adopt_certificate(pki, X509_dup(sk_X509_value(certificates, i)))) != PKI_READ)
            return PKI_UNREADABLE;
    }
    return PKI_READ;
}

static enum pki_result read_key(struct pki *pki, struct bytes der, struct pki_item **items)
{
    EVP_PKEY *key = d2i_AutoPrivateKey_ex(NULL, &der.data, (long)der.size, pki->library.context, NULL);

    return add(items, pki_adopt_key(pki, key));
}

static enum pki_result read_encrypted_key(struct pki *pki, X509_SIG *sealed, const char *passphrase,
                                          struct pki_item **items)
{
    OSSL_LIB_CTX *context = pki->library.context;
    PKCS8_PRIV_KEY_INFO *info = passphrase ? PKCS8_decrypt_ex(sealed, passphrase, -1, context, NULL) : NULL;
    enum pki_result result = info ? add(items, pki_adopt_key(pki, EVP_PKCS82PKEY_ex(info, context, NULL))) : PKI_LOCKED;

    PKCS8_PRIV_KEY_INFO_free(info);
    X509_SIG_free(sealed);
    return result;
}

static enum pki_result read_pkcs7(struct pki *pki, PKCS7 *bundle, struct pki_item **items)
{
    bool has_certificates = PKCS7_type_is_signed(bundle) && bundle->d.sign;
    enum pki_result result = has_certificates ? add_certificates(pki, bundle->d.sign->cert, items) : PKI_UNREADABLE;

    PKCS7_free(bundle);
    return result;
}

static enum pki_result read_pkcs12(struct pki *pki, PKCS12 *bundle, const char *passphrase, struct pki_item **items)
{
    EVP_PKEY *key = NULL;
    X509 *certificate = NULL;
    STACK_OF(X509) *others = NULL;
    enum pki_result result = PKI_LOCKED;

    if (PKCS12_parse(bundle, passphrase, &key, &certificate, &others) == 1) {
        result = add_certificates(pki, others, items);
        if (key && add(items, pki_adopt_key(pki, key)) != PKI_READ)
            result = PKI_UNREADABLE;
        if (certificate && add(items, pki_adopt_certificate(pki, certificate)) != PKI_READ)
            result = PKI_UNREADABLE;
    }
    sk_X509_pop_free(others, X509_free);
    PKCS12_free(bundle);
    return result;
}

/* Only a bundle that was made beforehand decrypts with our library's ciphers. */
static PKCS12 *parse_pkcs12(struct pki *pki, struct bytes der)
{
    PKCS12 *bundle = PKCS12_init_ex(NID_pkcs7_data, pki->library.context, NULL);

    return bundle ? d2i_PKCS12(&bundle, &der.data, (long)der.size) : NULL;
}

enum pki_result pki_read(struct pki *pki, struct bytes der, const char *passphrase, struct pki_item **items)
{
    void *parsed;

    if (der.size == 0 || der.size > INT_MAX)
        return PKI_UNREADABLE;
    parsed = parse(pki, der, ASN1_ITEM_rptr(X509));
    if (parsed)
        return add(items, pki_adopt_certificate(pki, parsed));
    parsed = parse(pki, der, ASN1_ITEM_rptr(X509_CRL));
    if (parsed)
        return add(items, pki_adopt_crl(pki, parsed));
    parsed = parse(pki, der, ASN1_ITEM_rptr(X509_SIG));
    if (parsed)
        return read_encrypted_key(pki, parsed, passphrase, items);
    parsed = parse(pki, der, ASN1_ITEM_rptr(PKCS7));
    if (parsed)
        return read_pkcs7(pki, parsed, items);
    parsed = parse_pkcs12(pki, der);
    if (parsed)
        return read_pkcs12(pki, parsed, passphrase, items);
    return read_key(pki, der, items);
}

static int give_passphrase(char *to, int capacity, int writing, void *passphrase)
{
    struct writer out = writer_of(to, (size_t)capacity);

    (void)writing;
    write_bytes(&out, bytes_from_string(passphrase));
    return out.failed ? -1 : (int)out.size;
}

enum pki_result pki_read_traditional(struct pki *pki, struct bytes body, struct bytes dek_info, const char *passphrase,
                                     struct pki_item **items)
{
    char memory[PEM_HEADER_MAX];
    struct writer header = writer_of(memory, sizeof memory);
    uint8_t *data = (uint8_t *)arena_copy(pki->arena, body).data;
    long size = (long)body.size;
    EVP_CIPHER_INFO cipher;

    write_format(&header, "Proc-Type: 4,ENCRYPTED\nDEK-Info: %.*s\n", BYTES_ARG(dek_info));
    if (!data || PEM_get_EVP_CIPHER_INFO((char *)writer_string(&header), &cipher) != 1)
        return PKI_UNREADABLE;
    if (!passphrase || PEM_do_header(&cipher, data, &size, give_passphrase, (void *)passphrase) != 1)
        return PKI_LOCKED;
    /* Now and then a wrong passphrase gives valid padding. */
    return read_key(pki, BYTES(data, (size_t)size), items) == PKI_READ ? PKI_READ : PKI_LOCKED;
}
