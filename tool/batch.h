/* What the commands that make certificates share. Whatever returns false or NULL has said why. */
#pragma once

#include "crypto/pki.h"
#include "tool/files.h"

#define BATCH_FILES_MAX 11

/* The files of one command, gathered so that all are written or none. */
struct batch {
    struct tool *tool;
    struct pki *pki;
    const char *folder;
    struct new_file files[BATCH_FILES_MAX];
    size_t count;
};

void batch_add_file(struct batch *batch, const char *name, struct bytes contents, unsigned mode);

/* Adds STEM.pem and STEM.key. */
MUST_USE bool batch_add_credential(struct batch *batch, const char *stem, const struct pki_request *request,
                                   struct pki_credential *made);

/* A file of the folder, or any file. */
struct pki_item *batch_read(struct batch *batch, const char *name, enum pki_kind kind);
struct pki_item *batch_read_path(struct batch *batch, const char *path, enum pki_kind kind);

/* The CA in ca.pem whose key is ca.key. */
MUST_USE bool batch_read_authority(struct batch *batch, struct pki_credential *out);

struct pki_request certificates_request(struct tool *tool, enum pki_purpose purpose, const char *name,
                                        const struct pki_credential *issuer);
struct pki_request certificates_request_authority(struct tool *tool);

/* For the values of --host, and a certificate's NAME. */
enum exit_code certificates_check_hosts(struct tool *tool, struct words hosts);
enum exit_code certificates_check_name(struct tool *tool, const char *name);
