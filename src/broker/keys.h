/* How the broker's tables hash a name that is unique only within something else. */
#pragma once

#include "base/hash.h"
#include "base/identity.h"

static inline uint32_t key_hash(const struct hash_key *key, uint64_t scope, struct bytes name)
{
    struct hash_key scoped = {{key->words[0] ^ scope, key->words[1]}};

    return (uint32_t)hash_bytes(&scoped, name);
}

/* A peer cannot choose addresses, so mixing their bits is enough (Fibonacci hashing). */
static inline uint32_t address_hash(const void *address)
{
    return (uint32_t)((uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

/* Two identities are the same if this and their names are. */
static inline uint8_t identity_namespace(const struct identity *identity)
{
    return (uint8_t)(identity->realm << 1 | (identity->role == ROLE_PLAIN));
}

static inline uint32_t identity_hash(const struct hash_key *key, const struct identity *identity)
{
    return key_hash(key, identity_namespace(identity), identity->name);
}

static inline bool identity_equal(const struct identity *a, const struct identity *b)
{
    return identity_namespace(a) == identity_namespace(b) && bytes_equal(a->name, b->name);
}
