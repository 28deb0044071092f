/* What operators have changed about who gets in, and its form on the disk. docs/disk-format.md specifies that. */
#pragma once

#include "base/digests.h"
#include "base/hash.h"
#include "config/config.h"

enum access_kind {
    ACCESS_REVOKED_NAME = 1,
    ACCESS_REVOKED_CERTIFICATE,
    ACCESS_ACCOUNT,
};

/* No two have the same kind and digest. */
struct access_entry {
    enum access_kind kind;
    uint64_t digest; /* of the name, or of the certificate's issuer and serial number */
    int64_t unix_time_s;
    enum realm realm;
    struct bytes name;

    /* An account overrides the configuration's [[user]] of its name, for as long as that stays as it was. */
    uint64_t overridden;        /* access_login_digest of that user, or 0 if there was none */
    struct bytes password_hash; /* empty: the account is removed */
    enum role role;
};

struct access_entries CONFIG_LIST(struct access_entry);

/* How far a configuration with another address or port has come. See admin/boot_trial.h. */
enum access_move {
    ACCESS_MOVE_NONE,
    ACCESS_MOVE_UNTRIED,
    ACCESS_MOVE_TRIED, /* a boot began with it, and no operator has come that way */
};

struct access_state {
    bool operators_only; /* an earlier state was lost, and no operator has reopened the broker since */
    struct hash_key key; /* of names' digests, so that nobody can choose a name that passes for another */
    struct bytes image;  /* the fingerprint of the image over which `blob` was applied */
    struct bytes blob;   /* empty if the image's configuration is in force */
    enum access_move move;
    struct bytes blob_before_move; /* empty if that was the image's configuration */
    struct access_entries entries;
    struct digests allowed; /* names */
};

/* A state that changes nothing has no bytes. Without memory, the arena has `failed`. */
struct bytes access_state_encode(struct arena *arena, const struct access_state *state);

/* The result points into `bytes` and the arena. */
MUST_USE bool access_state_decode(struct arena *arena, struct bytes bytes, struct access_state *out);

/* NULL if there is none. */
const struct access_entry *access_state_find(const struct access_state *state, enum access_kind kind, uint64_t digest);

/* These make a new list of entries. Without memory, the arena has `failed`. */
void access_state_put(struct arena *arena, struct access_state *state, const struct access_entry *entry);
void access_state_remove(struct arena *arena, struct access_state *state, enum access_kind kind, uint64_t digest);
void access_state_drop_lapsed_accounts(struct arena *arena, struct access_state *state, const struct config *config);
void access_state_take_accounts(struct arena *arena, struct access_state *state, const struct access_state *from);

uint64_t access_name_digest(const struct hash_key *key, enum realm realm, struct bytes name);

/* Changes with the user's name, password and role. It is 0 for NULL. */
uint64_t access_login_digest(const struct config_user *user);
