/* A keyed hash for tables that peers can fill, and for cookies: SipHash. */
#pragma once

#include "base/bytes.h"

struct hash_key {
    uint64_t words[2];
};

/* SipHash-1-3: enough to keep a peer from choosing collisions. */
uint64_t hash_bytes(const struct hash_key *key, struct bytes bytes);

/* SipHash-2-4: for values that a peer gets to see. */
uint64_t hash_bytes_strong(const struct hash_key *key, struct bytes bytes);
