/* A host as a configuration names one: "broker.example:8883", "192.0.2.1:1883" or "[2001:db8::1]:1883". */
#pragma once

#include "base/address.h"

struct host {
    struct bytes name;      /* points into the text; no brackets, and no dot at the end */
    struct address address; /* none unless the name is an address */
    uint16_t port;
};

MUST_USE bool host_parse(struct bytes text, struct host *out);

/* Letters, digits, '-' and '_', in labels of 1 to 63, and at most 253 in all. */
bool host_name_is_valid(struct bytes name);
