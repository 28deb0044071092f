/* An MQTT client with a persistent session. It publishes numbered messages, subscribes to everyone's,
 * comes back when its connection breaks, and checks what it is given:
 *
 *   - every payload is whole, and each publisher's messages are first seen in order;
 *   - no QoS 2 message is delivered twice;
 *   - in the end, none that the broker acknowledged is missing.
 *
 * What a disk could cause is noted as the world's `broken_promise`, and anything else fails the test.
 */
#pragma once

#include "mqtt/packet.h"
#include "tests/sim/socket.h"

#define SIM_MAX_CLIENTS     6
#define SIM_MAX_MESSAGES    120
#define SIM_PING_INTERVAL_S 20

/* With a disk, one message in so many is retained, on a topic of its own. */
#define SIM_RETAINED_EVERY 5

enum sim_step {
    SIM_UNSENT,
    SIM_PUBLISHED,
    SIM_RELEASED,
    SIM_ACKNOWLEDGED,
    SIM_NOT_PROMISED, /* sent at QoS 0, or refused */
};

struct sim_client {
    struct sim_socket socket;
    unsigned index;
    enum mqtt_version version;
    uint8_t qos;
    bool is_accepted;
    bool is_subscribed;
    unsigned connections;
    struct instant reads_again_at;
    struct instant ping_at;

    uint32_t message_count; /* how many it may publish */
    uint32_t in_flight;     /* and how many at a time */
    uint32_t sent_count;
    enum sim_step steps[SIM_MAX_MESSAGES];

    bool awaits_release[UINT16_MAX + 1];
    uint32_t next_expected[SIM_MAX_CLIENTS];
    bool was_given[SIM_MAX_CLIENTS][SIM_MAX_MESSAGES];
};

void sim_client_init(struct sim_client *client, struct world *world, unsigned index);
void sim_client_destroy(struct sim_client *client);

/* Reads, answers, publishes and sends. */
void sim_client_run(struct sim_client *client);
struct instant sim_client_deadline(const struct sim_client *client);

/* Whether a subscriber that came last has every retained message for which `publisher` was acknowledged. */
bool sim_client_has_retained_of(const struct sim_client *subscriber, const struct sim_client *publisher);

/* Whether `publisher` is done, and `subscriber` has all that it was promised (with `everything`: QoS 0 too). */
bool sim_client_has_all_of(const struct sim_client *subscriber, const struct sim_client *publisher, bool everything);
