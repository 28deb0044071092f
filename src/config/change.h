/* When a key of an applied configuration takes effect. */
#pragma once

#include "config/schema.h"

enum config_effect {
    CONFIG_AT_ONCE,
    CONFIG_AT_BOOT,
    CONFIG_WITH_IMAGE, /* it is used before the disk is read */
};

enum config_effect config_effect_of(const struct config_key *key);

bool config_key_differs(const struct config_key *key, const void *a, const void *b);

/* Whether, after a boot, an operator would have to reach the broker in another way. */
bool config_moves_broker(const struct config *a, const struct config *b);

/* Gives `config` the values that `running` has for the keys of this effect. It then borrows from that too. */
void config_keep_keys(struct config *config, const struct config *running, enum config_effect effect);
