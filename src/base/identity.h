/* Who a client is. An edge establishes it; the broker keys sessions and applies the ACL by it. */
#pragma once

#include "base/bytes.h"

#define IDENTITY_NAME_MAX 255

/* Names in different realms are unrelated, even when they are spelled alike. */
enum realm {
    REALM_CERTIFICATE,
    REALM_LOGIN,
    REALM_ADDRESS,   /* the name is the address, as text */
    REALM_ANONYMOUS, /* the name is "anonymous" */
    REALM_BRIDGE,    /* a [[bridge]] of this broker, by its name. No edge gives it to a client. */
    REALM_LAST = REALM_BRIDGE,
};

enum role {
    ROLE_DEVICE,
    ROLE_SERVICE,
    ROLE_OPERATOR,
    ROLE_PLAIN, /* every client without TLS. Its sessions are apart from those of the same login over TLS. */
    ROLE_COUNT,
};

struct identity {
    enum realm realm;
    enum role role;
    struct bytes name; /* UTF-8, not empty, with no NUL */
};

static inline const char *role_name(enum role role)
{
    static const char *const names[ROLE_COUNT] = {"device", "service", "operator", "plain"};

    return names[role];
}

/* What precedes a name in ACL rules and in the log. */
static inline const char *realm_prefix(enum realm realm)
{
    static const char *const prefixes[] = {"cert:", "user:", "ip:", "", "bridge:"};

    return prefixes[realm];
}
