/* A folder's certificates and keys, for the commands that connect to a broker. What fails has said why. */
#pragma once

#include "tls/client.h"
#include "tool/tool.h"

/* From STEM.key for a key, and else from STEM.pem. NULL on failure. */
const struct pki_item *credential_read_items(struct tool *tool, struct pki *pki, const char *folder, const char *stem,
                                             enum pki_kind kind);

/* Returns all of STEM.pem, or NULL, and gives out the certificate that STEM.key belongs to. */
const struct pki_item *credential_read(struct tool *tool, struct pki *pki, const char *folder, const char *stem,
                                       struct pki_credential *out);

/* These two give what lasts as long as the tool's arena. Every certificate in ca.pem is trusted. */
MUST_USE bool credential_read_for_tls(struct tool *tool, struct pki *pki, const char *folder, const char *stem,
                                      struct tls_credential *out);
MUST_USE bool credential_read_authorities(struct tool *tool, struct pki *pki, const char *folder,
                                          struct tls_client_settings *out);
