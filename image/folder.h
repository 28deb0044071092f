/* The folder that `keelmq init` and the builder page make: a CA, the certificates that it issues, and keelmq.toml. */
#pragma once

#include "crypto/pki.h"

#define FOLDER_DEFAULT_DAYS 3650
#define FOLDER_FILES_MAX    11

struct folder_maker {
    struct arena *arena; /* holds all that is made */
    struct pki *pki;     /* a request needs none */
    struct random *random;
    int64_t unix_time_s;
    uint32_t days; /* that a certificate lasts, but not past its CA */
};

struct folder_file {
    const char *name;
    struct bytes contents;
    bool is_private; /* for its owner's eyes only */
};

struct folder {
    struct folder_file files[FOLDER_FILES_MAX];
    size_t count;
};

/* The server's DNS names and IP addresses. */
struct folder_hosts {
    const char *const *items;
    size_t count;
};

extern const char folder_first_configuration[];

bool folder_is_host(const char *host);
bool folder_is_certificate_name(const char *name);

/* These, or if there are none, the names of the machine itself. */
struct folder_hosts folder_hosts_or_local(const char *const *hosts, size_t count);

/* False without memory. */
MUST_USE bool folder_make(struct folder *folder, const struct folder_maker *maker, struct folder_hosts hosts,
                          struct bytes configuration);

struct pki_request folder_request(const struct folder_maker *maker, enum pki_purpose purpose, const char *name,
                                  const struct pki_credential *issuer);
struct pki_request folder_request_authority(const struct folder_maker *maker);

/* Adds STEM.pem and STEM.key. False without memory, or if the issuer's key cannot sign. */
MUST_USE bool folder_add_credential(struct folder *folder, const struct folder_maker *maker, const char *stem,
                                    const struct pki_request *request, struct pki_credential *made);
