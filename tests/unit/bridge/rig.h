/* The bridge "hq" beside the stage's broker, on a transport whose other end is a model of a remote.
 *
 * The remote takes everything, unless the test intercepts a packet. What it says arrives BRIDGE_RIG_DELAY_MS later.
 */
#pragma once

#include "bridge/bridge.h"
#include "bridge/framer.h"
#include "tests/unit/broker/stage.h"

#define BRIDGE_RIG_DELAY_MS 10

struct bridge_rig {
    /* A test may change it before the first wait. `out` is "up/#", and `in` is empty. */
    struct config_bridge config;

    /* True if it has dealt with the packet. May be NULL. */
    bool (*intercept)(const struct frame *packet);

    bool is_down;               /* the remote refuses connections */
    struct instant hangs_up_at; /* NEVER on a new connection */
    unsigned connections;       /* so far */
    uint16_t port;              /* that was dialled last */
    bool is_open;
    struct buffer taken; /* the start of each payload that the remote took, and a space */
};

extern struct bridge_rig bridge_rig;

/* After the stage has been started. The second stops that too. */
void bridge_rig_open(enum bridge_protocol protocol);
void bridge_rig_close(void);

/* It wakes only at deadlines, so one that is missing fails the test. */
void bridge_rig_wait_ms(uint64_t ms);

void bridge_rig_say_bytes(struct bytes bytes);
#define bridge_rig_say(...) bridge_rig_say_bytes(mqtt_notation(__VA_ARGS__))

/* After what it has said. It reads no more. */
void bridge_rig_hang_up(void);

/* The packet is a sound PUBLISH. */
struct mqtt_publish bridge_rig_publish_of(const struct frame *packet);

struct bridge_status bridge_rig_status(void);
uint32_t bridge_rig_queued(void);
