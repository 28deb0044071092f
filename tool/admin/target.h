/* Which broker `keelmq admin` talks to, and as whom: from the flags, and else from the folder. */
#pragma once

#include "tls/client.h"
#include "tool/tool.h"

struct target {
    const char *folder;
    const char *host;
    uint16_t port;
    const char *text; /* host and port, for messages */
    const char *authority_path;
    const char *certificate_path;
    struct tls_client_settings tls;
};

/* On failure it has said why. */
enum exit_code target_load(struct tool *tool, struct target *out);
