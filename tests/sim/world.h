/* The third platform: a whole node, its link and its clients, run from a seed.
 *
 * A core runs only when a real one would: while it has work, at its deadline, on a frame or when it
 * is woken. So a forgotten deadline or wake-up shows as a run that makes no progress.
 */
#pragma once

#include "node/node.h"
#include "tests/sim/disk.h"
#include "tests/sim/link.h"
#include "tests/unit/tls/client.h"

#define WORLD_MAX_CORES   4
#define WORLD_SERVER_NAME "broker.test"

/* Chances are in thousandths. Zeroed, nothing goes wrong. */
struct world_faults {
    struct link_faults inward;
    struct link_faults outward; /* never damaged, since clients check that the broker's frames are sound */
    uint32_t device_full;       /* for each frame sent */
    uint32_t allocation_fails;  /* for each turn */
    uint32_t core_stalls;       /* for each turn */
    uint32_t connection_breaks; /* for each write by a client */
};

struct world_core {
    struct world *world;
    struct env env;
    struct nic nic;
    struct node_core *core;
    struct instant runs_at;
    struct instant stalled_until;
};

struct world {
    struct fake_env dice; /* the simulator's own randomness and clock */
    struct fake_env host; /* the node's heap, log and randomness */
    struct world_faults faults;
    struct link_queue to_node;
    struct link_queue to_clients;
    struct wire_frame receiving;

    bool may_refuse_to_serve; /* for lack of memory; it is then started again */
    bool is_booting;
    bool is_ready;
    int64_t date_offset_us;
    struct instant ends_at; /* of an orderly stop */
    struct log_tail log_tail;

    struct sim_disk *disk;      /* or NULL */
    const char *broken_promise; /* the first that a client has seen, or NULL */

    struct test_pki *pki;
    const struct test_certificate *ca;
    struct test_client *first_client; /* only lends its context */
    struct config config;
    struct node_platform platform;
    struct node *node;
    unsigned core_count;
    struct world_core cores[WORLD_MAX_CORES];
};

/* A broker at 10.0.0.1 with TLS and anonymous plain MQTT, where everyone may use every topic. It boots when it
 * is first run, so `config` may be changed until then. With a `disk`, which this makes blank, it boots again after
 * each power cut. */
void world_start(struct world *world, uint64_t seed, unsigned core_count, struct sim_disk *disk);

/* Adds what a platform may leave out: a date that can be set, the log's tail, and an orderly stop, after which a node
 * with a disk boots again. */
void world_equip(struct world *world);

/* Fails the test if the node leaves memory behind. */
void world_stop(struct world *world);

int64_t world_date_us(const struct world *world);
void world_set_clocks(const struct world *world, struct env *env);

/* Gives one turn to the store or one of the cores that could run now. False if none could. */
bool world_run_a_core(struct world *world);

/* When a core can next run, or a frame next arrives. */
struct instant world_next_event(const struct world *world);

static inline struct instant world_now(const struct world *world)
{
    return world->dice.env.now;
}

static inline uint32_t world_pick(struct world *world, uint32_t bound)
{
    return fake_env_pick(&world->dice, bound);
}

static inline bool world_chance(struct world *world, uint32_t thousandths)
{
    return world_pick(world, 1000) < thousandths;
}
