/* The rules in force, and the memory behind them. The node owns the rulebook. Once the cores run, only the broker's
 * touches it, and amendment.h is how it changes.
 *
 *     edition     a configuration, with the TLS server that is made of it
 *     revision    an edition and an access state, with the policy that is made of both
 */
#pragma once

#include "config/policy.h"
#include "edge/gate.h"
#include "store/store.h"
#include "tls/tls.h"

struct edition {
    unsigned users;
    const struct config *config;
    struct tls_server *tls;

    /* The image's has neither. */
    struct config *decoded;
    struct bytes blob;
    struct arena memory;
};

struct revision {
    struct edition *edition;
    struct bytes encoded; /* the state, as the disk is to have it */
    struct access_state state;
    struct policy policy;
    struct arena memory;
};

struct rulebook {
    /* The owner sets these. They outlive the rulebook. */
    const struct config *image;
    struct bytes signer; /* whose signature an applied configuration must bear; empty if it needs none */
    bool (*accepts)(const struct config *config, struct writer *reason); /* may be NULL */

    struct config booted; /* what was in force when the cores started, and still is for keys that need a boot */
    struct edition *booted_edition;
    bool is_on_boot_trial; /* see boot_trial.h */
    struct revision *current;
    struct gate *gate;
};

/* Starts with the image's configuration. It must not move, and must be closed even after a failure. */
MUST_USE bool rulebook_open(struct rulebook *book, struct env *env, struct writer *error);
void rulebook_close(struct rulebook *book, struct env *env);

/* Before any core runs, and on the store's heap: takes up the disk's access state. If it cannot, it admits only
 * operators. */
void rulebook_load(struct rulebook *book, struct store *store);

/* The line that scripts and the screen look for. */
void rulebook_announce(struct log *log, const struct config *config);

/* Copies and checks a blob. NULL on failure. The caller is its first user. */
struct edition *edition_create(const struct rulebook *book, struct env *env, struct bytes blob, struct writer *error);
void edition_release(struct edition *edition, struct env *env);

/* Copies the state, of which the blob becomes the edition's. NULL without memory. */
struct revision *revision_create(const struct rulebook *book, struct env *env, struct edition *edition,
                                 struct access_state state);

/* Accepts NULL. */
void revision_free(struct revision *revision, struct env *env);

static inline struct bytes fingerprint_of(const struct config *config)
{
    return BYTES(config->fingerprint, sizeof config->fingerprint);
}

struct fingerprint_text {
    char text[2 * CONFIG_FINGERPRINT_SIZE + 1];
};

struct fingerprint_text fingerprint_text(const struct config *config);
