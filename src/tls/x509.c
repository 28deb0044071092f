#include "tls/x509.h"

#include <openssl/x509.h>

#include "base/date.h"

#define TM_FIRST_YEAR   1900
#define UNIX_FIRST_YEAR 1970

X509 *tls_read_certificate(OSSL_LIB_CTX *library, struct bytes der)
{
    X509 *certificate = X509_new_ex(library, NULL);

    if (certificate && d2i_X509(&certificate, &der.data, (long)der.size))
        return certificate;
    X509_free(certificate);
    return NULL;
}

struct bytes tls_string_bytes(const ASN1_STRING *string)
{
    return BYTES(ASN1_STRING_get0_data(string), (size_t)ASN1_STRING_length(string));
}

int64_t tls_unix_time(const ASN1_TIME *time)
{
    struct tm parts;

    if (ASN1_TIME_to_tm(time, &parts) != 1 || parts.tm_year + TM_FIRST_YEAR < UNIX_FIRST_YEAR)
        return 0;
    return date_to_unix(&(struct date){
        .year = parts.tm_year + TM_FIRST_YEAR,
        .month = parts.tm_mon + 1,
        .day = parts.tm_mday,
        .hour = parts.tm_hour,
        .minute = parts.tm_min,
        .second = parts.tm_sec,
    });
}

const char *tls_label(char out[TLS_LABEL_SIZE], const X509_NAME *name)
{
    int index = X509_NAME_get_index_by_NID(name, NID_commonName, -1);
    struct writer text = writer_of(out, TLS_LABEL_SIZE);
    uint8_t *utf8 = NULL;
    int size = index < 0 ? 0 : ASN1_STRING_to_UTF8(&utf8, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, index)));

    if (size > 0)
        write_format(&text, "%.*s", size, (const char *)utf8);
    else if (X509_NAME_oneline(name, out, TLS_LABEL_SIZE))
        text.size = strlen(out);
    OPENSSL_free(utf8);
    if (text.size == 0)
        write_format(&text, "(no name)");
    return writer_string(&text);
}
