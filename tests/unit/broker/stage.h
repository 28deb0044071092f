/* A broker on a fake clock, and the edges around it. They speak only notes, and check that the broker
 * keeps its side of base/notes.h. Packets are written as in tests/unit/mqtt/notation.h.
 *
 * There is one stage at a time. Every call that gives the broker something lets it run until it is idle.
 */
#pragma once

#include "base/buffer.h"
#include "broker/broker.h"
#include "tests/unit/broker/model_store.h"
#include "tests/unit/mqtt/notation.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

#define STAGE_EDGES 2

/* The properties of a CONNACK with the default limits. */
#define STAGE_LIMITS "21 0400 27 01000000 22 0040"

struct peer {
    unsigned edge;
    struct handle handle;
    struct buffer unsent; /* as if in the client's socket, behind a closed window */
    struct buffer inbox;  /* received, and not yet taken by the test */
    size_t taken_size;    /* of the packet that stage_take returned last */
    size_t uncredited;    /* of what it sent */
    size_t owed;          /* of what it received */
    bool stalled;         /* it gives credit only through stage_read */
    bool accepted;
    bool closed; /* by either side */
    uint16_t keep_alive_s;
};

/* What runs beside the broker, for as long as each broker does. */
struct stage_company {
    void (*create)(void);
    void (*destroy)(void);
    bool (*turn)(void); /* before `broker_run`; true if it did something */
    struct instant (*deadline)(void);
    struct channel *from_broker; /* unless NULL, it is one more edge, after the stage's own */
};

struct stage {
    struct fake_env fake;
    struct fake_env outside;             /* for the memory of the edges and the test */
    struct config config;                /* may be changed until the first client */
    const struct policy *policy;         /* for each broker that boots; may be NULL */
    const struct stage_company *company; /* may be NULL */
    struct broker *broker;
    struct channel from_edges[STAGE_EDGES];
    struct channel to_edges[STAGE_EDGES];
    struct peer **peers;
    size_t peer_count;
    size_t empty_size; /* of the heap, with a broker that holds nothing */
    size_t turns;
    bool has_store;
};

extern struct stage stage;

void stage_start(void);

/* With the model store, and a certificate "service" that has that role after a boot too. */
void stage_start_durable(void);

/* Ends the broker and every connection. Another boots so much later, when the stage is next settled. */
void stage_cut_power(unsigned seconds);

/* Checks that nothing leaks. */
void stage_stop(void);

/* Drops every connection, lets a while pass, and checks that the broker holds what it did at the start. */
void stage_stop_empty(void);

void stage_settle(void);

/* Follows the broker's deadlines. */
void stage_advance_ms(uint64_t ms);

/* `who` is "ROLE REALM NAME", by their first letters and the name: "d c lamp" is a device's certificate.
 * The realms are c, l (login), i (address) and a. */
struct peer *stage_open(const char *who);

/* A service, with a clean session or one that never expires, which asks for reason strings; its CONNACK is taken. */
struct peer *stage_connect(unsigned version, const char *client_id, bool persistent);

/* Takes the SUBACK too. */
void stage_subscribe(struct peer *peer, unsigned version, const char *filter, unsigned qos);

void stage_send_bytes(struct peer *peer, struct bytes packets);
#define stage_send(peer, ...) stage_send_bytes(peer, mqtt_notation(__VA_ARGS__))

/* The same, but it waits for the next call that runs the broker. */
void stage_write(struct peer *peer, struct bytes packets);

void stage_fault(struct peer *peer, enum mqtt_reason reason);
void stage_drop(struct peer *peer);

/* Gives credit for up to `size` bytes, as the rules allow. */
void stage_read(struct peer *peer, size_t size);

/* The next whole packet, valid until the next call of the stage, or no bytes. */
struct bytes stage_take(struct peer *peer);

#define stage_expect(peer, ...)    assert_bytes_equal(stage_take(peer), mqtt_notation(__VA_ARGS__))
#define stage_expect_nothing(peer) assert_bytes_equal(stage_take(peer), NO_BYTES)

static inline const struct broker_stats *stage_stats(void)
{
    return broker_stats(stage.broker);
}
