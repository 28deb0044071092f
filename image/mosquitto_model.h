/* What the parts of the importer share. They run in this order:
 *
 *     mosquitto_conf.c       reads the configuration into listeners and settings
 *     mosquitto_listeners.c  decides which of KeelMQ's ports and identities each listener becomes
 *     mosquitto.c            writes those, and the limits
 *     mosquitto_access.c     writes the logins (mosquitto_users.c) and the rules (mosquitto_acl.c)
 *     mosquitto_bridges.c    writes the bridges
 *
 * Everything is in the arena. Once that has failed, the parts only have to end; the result is thrown away.
 */
#pragma once

#include "base/writer.h"
#include "image/mosquitto.h"

/* A line of the configuration. One that is absent is NULL. */
struct setting {
    const char *name;
    struct bytes value;
    uint64_t number; /* of a number, or of true or false */
    struct mosquitto_place place;
    const char *reason;   /* why it is an obstacle, if it is one */
    struct setting *next; /* of the bridges' lines */
};

enum slot {
    /* Of a listener. */
    SLOT_PORT,
    SLOT_BIND,
    SLOT_PROTOCOL,
    SLOT_CONNECTIONS,
    SLOT_ALIASES,
    SLOT_CERT,
    SLOT_KEY,
    SLOT_CA_FILE,
    SLOT_CA_FOLDER,
    SLOT_CRL,
    SLOT_TLS_VERSION,
    SLOT_REQUIRE_CERT,
    SLOT_USE_IDENTITY,
    SLOT_USE_SUBJECT,
    SLOT_OBSTACLE, /* something that keeps clients out or apart, and that KeelMQ lacks */

    /* Of a listener with per_listener_settings, and otherwise of all. */
    SLOT_ANONYMOUS,
    SLOT_PASSWORDS,
    SLOT_ACL,
    SLOT_GUARD, /* such an obstacle */

    /* Of all. */
    SLOT_PER_LISTENER,
    SLOT_COMMON_GUARD,
    SLOT_PACKET_SIZE,
    SLOT_MESSAGE_SIZE,
    SLOT_KEEP_ALIVE,
    SLOT_IN_FLIGHT,
    SLOT_QUEUED_MESSAGES,
    SLOT_QUEUED_BYTES,
    SLOT_EXPIRATION,
    SLOT_COUNT,

    SLOT_BRIDGE, /* no slot: such lines are kept in order */
};

struct listener {
    struct listener *next;
    const struct setting *slots[SLOT_COUNT];
    struct mosquitto_place place;
    uint16_t port;
    bool is_implied; /* by a configuration that names none */
};

/* From where a listener could be reached. */
enum reach {
    REACH_ALL,
    REACH_ONE_NETWORK,
    REACH_LOOPBACK,
};

enum reach listener_reach(const struct listener *listener);

/* One of KeelMQ's namespaces of clients, with the files of the listener that first needed it. */
struct clientele {
    const struct listener *listener; /* NULL if none does */
    const struct setting *passwords;
    const struct setting *acl;
    bool is_nameless; /* Mosquitto knew these clients by no user name */
};

/* Each WebSocket port follows its MQTT port. */
enum port_kind {
    PORT_TLS,
    PORT_SECURE_WEBSOCKET,
    PORT_PLAIN,
    PORT_WEBSOCKET,
    PORT_KINDS,
};

struct importer {
    struct mosquitto_host *host;
    struct mosquitto_result result;
    size_t errors;
    struct writer toml;

    struct listener *listeners;
    const struct setting *slots[SLOT_COUNT];

    struct setting *bridge_lines;

    const struct listener *ports[PORT_KINDS];
    struct clientele certificates;
    struct clientele logins;
    struct clientele anonymous;
    bool has_tls_logins;
    bool has_wildcard_login; /* a name with + or # */
};

void mosquitto_read_configuration(struct importer *importer, const char *path);
void mosquitto_map_listeners(struct importer *importer);
void mosquitto_write_access(struct importer *importer);
void mosquitto_write_bridges(struct importer *importer);
void mosquitto_write_users(struct importer *importer, const struct setting *file);

static inline bool setting_is_on(const struct setting *setting)
{
    return setting && setting->number != 0;
}

/* Two that are absent are the same too. */
static inline bool settings_agree(const struct setting *a, const struct setting *b)
{
    return a && b ? bytes_equal(a->value, b->value) : a == b;
}

/* mosquitto_text.c has the rest. */

PRINTF(3, 4) void import_note(struct importer *importer, struct mosquitto_place place, const char *format, ...);
PRINTF(3, 4) void import_refuse(struct importer *importer, struct mosquitto_place place, const char *format, ...);
void import_sort_notes(struct importer *importer);

/* Appends to keelmq.toml. */
PRINTF(2, 3) void import_write(struct importer *importer, const char *format, ...);
void import_write_quoted(struct importer *importer, struct bytes text);

/* The path of the file or folder that a setting names. */
const char *import_locate(struct importer *importer, const struct setting *setting);

/* The paths of those of a folder's files whose names are wanted, in Mosquitto's order. The list ends with NULL. */
const char *const *import_list(struct importer *importer, const struct setting *folder,
                               bool (*wants)(struct bytes name));

struct lines {
    struct bytes rest;
    struct mosquitto_place place; /* of the latest */
};

/* None, and an error at `named_at`, if the file cannot be read. */
struct lines import_open(struct importer *importer, const char *path, struct mosquitto_place named_at);

/* The next that is not blank or a comment, trimmed. */
bool lines_next(struct importer *importer, struct lines *lines, struct bytes *line);

/* Takes a word off the front. As in Mosquitto, only spaces part words. */
struct bytes words_take(struct bytes *rest);

static inline bool word_is(struct bytes word, const char *text)
{
    return bytes_equal(word, bytes_from_string(text));
}

#define QUOTED(text) BYTES_ARG(bytes_first(text, 80))
