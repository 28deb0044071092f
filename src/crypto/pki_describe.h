/* What an item says of itself, as text for people. It may hold control characters. */
#pragma once

#include "base/writer.h"
#include "crypto/pki.h"

/* Of a key or a certificate: "EC on prime256v1", "RSA of 2048 bits". */
void pki_write_key_type(struct writer *out, const struct pki_item *item);

/* In UTF-8: "/O=Example/CN=broker". A CRL has an issuer too. */
void pki_write_subject(struct writer *out, const struct pki_item *certificate);
void pki_write_issuer(struct writer *out, const struct pki_item *item);

/* The DNS names, IP addresses and URIs among a certificate's alternative names, each followed by a newline. */
void pki_write_names(struct writer *out, const struct pki_item *certificate);
