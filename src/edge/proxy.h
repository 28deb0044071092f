/* The header of HAProxy's PROXY protocol, version 2, by which a load balancer names the real client. */
#pragma once

#include "base/address.h"

enum proxy_result {
    PROXY_NEED_MORE,
    PROXY_DONE,
    PROXY_MALFORMED,
};

/* With PROXY_DONE, `size` is the header's. `client` is left alone if the header names nobody, as
 * that of a health check does. */
MUST_USE enum proxy_result proxy_parse(struct bytes input, struct endpoint *client, size_t *size);
