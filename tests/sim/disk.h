/* The simulated node's store, with a real worker, on a model disk.
 *
 * The store is blocking code. A flush takes time, and the rest of the world runs meanwhile, as it does
 * on other threads. The power can be cut at any step: after a write, or just before a flush would end.
 */
#pragma once

#include "linux/sandbox.h"
#include "store/offline.h"
#include "tests/unit/store/model_disk.h"

struct world;

struct sim_disk {
    struct world *world;
    struct model_disk model;
    struct disk disk; /* the model, with steps and time */
    struct child_sandbox sandbox;
    struct env env;
    struct store_host host;
    struct store *store;
    struct instant runs_at;
    bool is_busy;

    /* The test's to set. */
    void (*run_others)(struct instant until);
    uint64_t cut_at_step; /* 0: never */
    uint64_t cut_seed;    /* as model_disk_cut_power takes it */

    uint64_t steps;
    bool has_no_power;
    uint64_t database_start; /* where a write shows that the WAL is being copied */
    unsigned checkpoints;
};

/* A blank disk. */
void sim_disk_init(struct sim_disk *disk, struct world *world);
void sim_disk_clear(struct sim_disk *disk);

/* Switches the power on, and opens the store. False if the power is cut meanwhile, or memory is refused. */
bool sim_disk_open(struct sim_disk *disk);
void sim_disk_close(struct sim_disk *disk);

void sim_disk_cut_power(struct sim_disk *disk);
void sim_disk_turn(struct sim_disk *disk);
struct store_description sim_disk_describe(const struct sim_disk *disk);

/* Behind the store's back. */
void sim_disk_damage_database(struct sim_disk *disk);

static inline struct instant sim_disk_next_turn(const struct sim_disk *disk)
{
    return disk->is_busy ? NEVER : disk->runs_at;
}
