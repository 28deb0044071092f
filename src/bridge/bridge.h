/* Bridges to other MQTT brokers. docs/bridge.md has the rules.
 *
 * A bridge is two clients back to back, on the network's core: one of our broker (local.h), and one of the remote,
 * over an uplink. It holds no message. It acknowledges one to the side that sent it only when the other side has.
 *
 * A turn is `bridges_run` before `uplinks_run`, the broker's notes, then `bridges_flush` before `uplinks_flush`.
 */
#pragma once

#include "base/channel.h"
#include "bridge/uplink.h"
#include "config/config.h"

struct bridges;

/* The configuration is borrowed. NULL on failure, with the reason in `error` unless it is memory. Their slots on the
 * channel are their places in the configuration. */
struct bridges *bridges_create(struct env *env, const struct config *config, struct uplinks *uplinks,
                               struct channel *to_broker, struct writer *error);
void bridges_destroy(struct bridges *bridges);

/* Whether every one has its session and subscriptions. The uplinks must not run before. */
bool bridges_are_enrolled(const struct bridges *bridges);

/* With the limits that are in force now, which are not borrowed. */
void bridges_run(struct bridges *bridges, const struct config_limits *limits);
void bridges_take_note(struct bridges *bridges, const struct note *note);
void bridges_flush(struct bridges *bridges);
struct instant bridges_deadline(const struct bridges *bridges);

/* Says goodbye to each remote, before `uplinks_stop`. */
void bridges_stop(struct bridges *bridges);

struct bridge_status {
    bool is_connected;
    uint64_t lag_us; /* if anything waits: for how long the bridge has been behind */
    uint64_t sent;   /* and acknowledged, if at QoS 1; here and below */
    uint64_t received;
    uint64_t dropped;
    uint64_t failures;
};

struct bridge_status bridges_status(const struct bridges *bridges, size_t index);
