/* A link's session with our own broker. It knows nothing of what the link's other side speaks.
 *
 * It is an MQTT 5 client in REALM_BRIDGE that talks in notes, as an edge does. Its session is persistent, so the broker
 * keeps its queue, on the disk if there is one. It is open only while the other side can take messages.
 *
 *     new ─▶ enrolling ─▶ closed ◀─▶ open
 *
 * Enrolling connects at boot, only to subscribe: messages then wait for a remote that has never been reached. If our
 * broker has no room for that, it is tried again whenever the session has been closed for a while.
 */
#pragma once

#include "base/channel.h"
#include "base/env.h"
#include "bridge/framer.h"
#include "mqtt/client.h"

struct local;

/* Called from `local_take_note` and `local_flush` only. */
struct local_handler {
    /* Subscribes to all that it wants, with `local_subscribe`. */
    void (*enrol)(struct local *local);

    /* One of QoS 1 stays in the queue until `local_acknowledge`. */
    void (*delivered)(struct local *local, const struct mqtt_publish *publish);

    /* For each `local_publish` of QoS 1, in order. A success means what any PUBACK of this broker does. */
    void (*answered)(struct local *local, enum mqtt_reason reason);

    /* It was open, and is now closed. */
    void (*lost)(struct local *local, const char *why);
};

enum local_phase {
    LOCAL_NEW,
    LOCAL_ENROLLING,
    LOCAL_CLOSED,
    LOCAL_OPEN,
};

/* The owner sets the first five members, and zeroes the rest. */
struct local {
    struct env *env;
    const struct local_handler *handler;
    struct channel *to_broker;
    struct bytes name;
    struct handle handle;

    enum local_phase phase;
    bool was_created; /* by enrolling: the broker had no such session */
    bool is_enrolled;
    struct instant enrol_at; /* if it is closed and not enrolled */
    bool lacks_room;         /* for a subscription */
    bool lacks_memory;
    bool owes_gone;
    enum mqtt_reason farewell;
    uint32_t subscribing; /* SUBACKs to come */
    size_t sent_bytes;    /* for which the broker has given no credit */
    size_t taken_bytes;   /* for which we have given none */
    struct framer framer;
};

/* At most `window` messages of QoS 1 are delivered and not acknowledged. Those that were before come again. */
void local_open(struct local *local, uint16_t window);
void local_close(struct local *local);

/* Without memory these do nothing, and `lost` follows. A subscription is no-local, and retains as published. */
void local_subscribe(struct local *local, struct bytes filter, uint8_t qos, bool wants_retained);
void local_publish(struct local *local, const struct mqtt_content *content, const struct mqtt_envelope *envelope);
void local_acknowledge(struct local *local, uint16_t packet_id);

/* Then the owner stops reading from the other side. */
static inline bool local_is_congested(const struct local *local)
{
    return local->sent_bytes >= NOTE_WINDOW;
}

void local_take_note(struct local *local, const struct note *note);

/* In every turn. Unless it `wants_more`, the broker soon stops delivering. */
void local_flush(struct local *local, bool wants_more);
struct instant local_deadline(const struct local *local, bool wants_more);

void local_destroy(struct local *local);
