/* From Mosquitto's configuration, with its password and ACL files, to a keelmq.toml.
 *
 * The result grants no client more than the original did. Where KeelMQ cannot say the same, it grants less, and a note
 * names the line. It is meant for a folder as `keelmq init` makes it, whose certificates fill in what Mosquitto lacks.
 */
#pragma once

#include "base/address.h"
#include "base/arena.h"

/* How the importer reaches files. The caller fills in the callbacks; all that they return is in the arena. */
struct mosquitto_host {
    /* The path by which keelmq.toml, and the two below, can name what the configuration calls `written`. */
    const char *(*locate)(struct mosquitto_host *host, const char *written);

    /* Each returns NULL, or why it could not. Names are in any order. */
    const char *(*read_file)(struct mosquitto_host *host, const char *path, struct bytes *contents);
    const char *(*list_folder)(struct mosquitto_host *host, const char *path, const char ***names, size_t *count);

    struct arena *arena;
    const struct prefix *allow_from; /* who may use the ports without TLS; with none, a cautious guess */
    size_t allow_from_count;
};

struct mosquitto_place {
    const char *file;
    unsigned line; /* 0: the file as a whole */
};

/* No note quotes a password or its hash. */
struct mosquitto_note {
    struct mosquitto_note *next;
    struct mosquitto_place place;
    bool is_error;
    const char *text; /* may quote a file, control characters and all */
};

struct mosquitto_result {
    struct bytes configuration;   /* no bytes after an error, or without memory */
    struct mosquitto_note *notes; /* by file and line */
    size_t listeners;
    size_t users;
    size_t rules;
};

struct mosquitto_result mosquitto_import(struct mosquitto_host *host, const char *path);
