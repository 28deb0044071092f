/* What is checked before there is a node. Each check that fails announces "refusing to serve", with the reason. */
#pragma once

#include "config/config.h"
#include "kernel/randomness.h"

/* Returns false, for the caller to pass on. */
bool preflight_refuse(const char *reason);

/* The key that every configuration must be signed with; empty if none is pinned. */
struct bytes preflight_signer(const struct machine_boot *boot);

/* NULL unless the module is a sound configuration, which this edition accepts and the right key has signed. */
const struct config *preflight_config(struct env *env, const struct machine_boot *boot, struct bytes module);

/* Gathers entropy, after devices_discover, and judges it as the configuration asks. */
MUST_USE bool preflight_entropy(const struct machine *machine, struct env *env, const struct config *config,
                                bool *is_jitter);
