/* A world and its clients, run together. There is one at a time. */
#pragma once

#include "tests/sim/client.h"

#define FLEET_MAX_GUESTS 10

struct fleet {
    struct world world;
    struct sim_client clients[SIM_MAX_CLIENTS];
    unsigned client_count;
    bool owes_everything; /* QoS 0 too */

    /* The test's own: sockets that are kept going, a function that sees every frame from the node, and one that runs at
     * each instant and returns when it must next. */
    struct sim_socket *guests[FLEET_MAX_GUESTS];
    unsigned guest_count;
    void (*overhear)(const struct wire_frame *frame);
    struct instant (*run_hosts)(void);
};

extern struct fleet fleet;

/* With no client yet. The seed chooses the number of cores. `disk` may be NULL. */
void fleet_start(uint64_t seed, struct sim_disk *disk);
void fleet_add_client(void);

/* Returns a hash of every frame that the broker sent. */
uint64_t fleet_stop(void);

/* Until it is done, a client has seen a promise broken, or the time is up. True in the first case only. */
bool fleet_run_until(bool (*is_done)(void), uint32_t limit_s);
void fleet_run_to(struct instant end);

bool fleet_is_subscribed(void);
bool fleet_has_delivered_all(void);

/* Whether the client that came last has every retained message for which the others were acknowledged. */
bool fleet_last_has_all_retained(void);

/* Each kind of fault is absent from some seeds, so that the others are seen alone. */
void fleet_choose_faults(void);

/* A number from the environment. */
uint64_t fleet_setting(const char *name, uint64_t otherwise);
