/* A broker on a fake clock, and the edges around it. They speak only notes, and check that the broker
 * keeps its side of base/notes.h. Packets are written as in tests/unit/mqtt/notation.h.
 *
 * There is one rig at a time. Every call that gives the broker something lets it run until it is idle.
 */
#pragma once

#include "base/buffer.h"
#include "broker/broker.h"
#include "tests/unit/mqtt/notation.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

#define RIG_EDGES 2

/* The properties of a CONNACK with the default limits. */
#define RIG_LIMITS "21 0400 27 01000000 22 0040"

struct peer {
    unsigned edge;
    struct handle handle;
    struct buffer unsent; /* as if in the client's socket, behind a closed window */
    struct buffer inbox;  /* received, and not yet taken by the test */
    size_t taken_size;    /* of the packet that rig_take returned last */
    size_t uncredited;    /* of what it sent */
    size_t owed;          /* of what it received */
    bool stalled;         /* it gives credit only through rig_read */
    bool accepted;
    bool closed; /* by either side */
    uint16_t keep_alive_s;
};

struct rig {
    struct fake_env fake;
    struct fake_env outside; /* for the memory of the edges and the test */
    struct config config;    /* may be changed until the first client */
    struct broker *broker;
    struct channel from_edges[RIG_EDGES];
    struct channel to_edges[RIG_EDGES];
    struct peer **peers;
    size_t peer_count;
    size_t empty_size; /* of the heap, with a broker that holds nothing */
    size_t turns;
};

extern struct rig rig;

void rig_start(void);

/* Checks that nothing leaks. */
void rig_stop(void);

/* Drops every connection, lets a while pass, and checks that the broker holds what it did at the start. */
void rig_stop_empty(void);

void rig_settle(void);

/* Follows the broker's deadlines. */
void rig_advance_ms(uint64_t ms);

/* `who` is "ROLE REALM NAME", by their first letters and the name: "d c lamp" is a device's certificate.
 * The realms are c, l (login), i (address) and a. */
struct peer *rig_open(const char *who);

/* A service, with a clean session or one that never expires; its CONNACK is taken. */
struct peer *rig_connect(unsigned version, const char *client_id, bool persistent);

/* Takes the SUBACK too. */
void rig_subscribe(struct peer *peer, unsigned version, const char *filter, unsigned qos);

void rig_send_bytes(struct peer *peer, struct bytes packets);
#define rig_send(peer, ...) rig_send_bytes(peer, mqtt_notation(__VA_ARGS__))

/* The same, but it waits for the next call that runs the broker. */
void rig_write(struct peer *peer, struct bytes packets);

void rig_fault(struct peer *peer, enum mqtt_reason reason);
void rig_drop(struct peer *peer);

/* Gives credit for up to `size` bytes, as the rules allow. */
void rig_read(struct peer *peer, size_t size);

/* The next whole packet, valid until the next call of the rig, or no bytes. */
struct bytes rig_take(struct peer *peer);

#define rig_expect(peer, ...)    assert_bytes_equal(rig_take(peer), mqtt_notation(__VA_ARGS__))
#define rig_expect_nothing(peer) assert_bytes_equal(rig_take(peer), NO_BYTES)

static inline const struct broker_stats *rig_stats(void)
{
    return broker_stats(rig.broker);
}
