/* Which of a heap of certificates and keys is the server's, and what the rest are for. Only their contents count. */
#pragma once

#include "crypto/pki.h"

enum part {
    PART_SERVER_CERTIFICATE,
    PART_INTERMEDIATE,
    PART_SERVER_KEY,
    PART_CLIENT_CA,
    PART_CRL,
    PART_SIGNING_KEY,
    PART_CLIENT_CERTIFICATE,
    PART_OTHER_KEY,
    PARTS,
};

/* The keys of [tls] that name files. */
enum use {
    USE_CERT,
    USE_KEY,
    USE_SECOND_CERT,
    USE_SECOND_KEY,
    USE_CLIENT_CA,
    USE_CRL,
    USES,
};

struct pile_file {
    struct pki_item *items;
    unsigned parts; /* a bit for each */
    unsigned uses;  /* likewise */
};

/* Fills in the parts and uses. Of two files that would do as well, the later is used. */
void roles_assign(struct pile_file *files, size_t count);
