/* The fields of certificates and CRLs, in our own types. */
#pragma once

#include <openssl/types.h>

#include "base/bytes.h"

#define TLS_LABEL_SIZE 96

/* NULL if it is malformed, or without memory. */
X509 *tls_read_certificate(OSSL_LIB_CTX *library, struct bytes der);

struct bytes tls_string_bytes(const ASN1_STRING *string);

/* 0 for a time that is malformed or before 1970. */
int64_t tls_unix_time(const ASN1_TIME *time);

/* What a message calls `name`: its first CN, or else all of it; cut to fit. Returns `out`. */
const char *tls_label(char out[TLS_LABEL_SIZE], const X509_NAME *name);
