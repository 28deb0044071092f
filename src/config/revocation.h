/* A revocation, or the lifting of one, as the nodes of a backbone tell each other of it. */
#pragma once

#include "base/reader.h"
#include "base/writer.h"
#include "config/access_state.h"

#define REVOCATION_SIZE_MAX (20 + IDENTITY_NAME_MAX)

struct revocation {
    enum access_kind kind; /* of a name or of a certificate */
    bool is_lifted;
    uint64_t certificate; /* its digest, or 0 */
    int64_t unix_time_s;
    enum realm realm;
    uint8_t name_size;
    uint8_t name[IDENTITY_NAME_MAX];
};

/* Whoever keeps the access state. */
struct registrar {
    /* The state in force, borrowed for the turn. */
    const struct access_state *(*state)(struct registrar *registrar);

    /* Brings the state in line with a list, in which the later of two wins. It is called again, with that list or a
     * longer one, until it is true: the result is then in force and saved, or has been refused in the log. */
    bool (*adopt)(struct registrar *registrar, const struct revocation *list, size_t count);
};

struct revocation revocation_of(const struct access_entry *entry, bool is_lifted);

/* As that state would hold it. It borrows the name. */
struct access_entry revocation_entry(const struct revocation *revocation, const struct access_state *state);

void revocation_write(struct writer *out, const struct revocation *revocation);
MUST_USE bool revocation_parse(struct bytes encoded, struct revocation *out);

/* What is the same for a revocation and its lifting, and for no other. It is at most REVOCATION_SIZE_MAX. */
void revocation_write_key(struct writer *out, const struct revocation *revocation);

/* False if the list changes nothing. Without memory, the arena has `failed`. The state borrows from the list. */
bool revocations_apply(struct arena *arena, struct access_state *state, const struct revocation *list, size_t count);
