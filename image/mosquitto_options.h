/* The options of mosquitto.conf, and what becomes of each. */
#pragma once

#include "image/mosquitto_model.h"

enum option_kind {
    /* These fill their slot. */
    OPTION_TEXT,
    OPTION_NUMBER,
    OPTION_PORT,
    OPTION_SWITCH,
    OPTION_PERIOD,

    OPTION_LISTENER,
    OPTION_INCLUDE,
    OPTION_DROPPED,
};

struct option {
    const char *name; /* one that ends in '_' is a prefix */
    enum option_kind kind;
    enum slot slot;
    const char *reason;   /* why it is not carried over */
    const char *harmless; /* a value with which it asks for what KeelMQ does anyway */
};

/* NULL if Mosquitto has no such option. */
const struct option *option_find(struct bytes name);
const char *option_nearest(struct bytes name);
