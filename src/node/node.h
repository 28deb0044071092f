/* A whole broker: an edge on every core, and the broker on one of them. This is the platform's contract.
 *
 * The platform creates the node, then calls `node_core_create` on each core, and there loops:
 *
 *     set env->now and env->unix_time_s
 *     if (!node_core_turn(core))
 *         sleep until node_core_prepare_sleep(core), a frame, or `wake`
 *
 * A `wake` that comes after node_core_prepare_sleep has begun, even before the sleep, must end it.
 * The node announces the configuration's fingerprint, and then KEELMQ READY when every core serves.
 */
#pragma once

#include "base/env.h"
#include "base/log_tail.h"
#include "config/config.h"
#include "net/datagram.h"
#include "net/nic.h"
#include "net/stream.h"
#include "store/store.h"

enum node_ending {
    NODE_POWER_OFF,
    NODE_REBOOT,
};

struct node_platform {
    /* Called from any core. */
    void (*wake)(struct node_platform *platform, unsigned core);

    /* With a store: ends the `wait` of its host, or the next one. Called from the broker's core. */
    void (*wake_store)(struct node_platform *platform);

    /* Optional. Called once, right after the line KEELMQ READY. */
    void (*ready)(struct node_platform *platform);

    /* For `node_stop`: the clients are gone and the store has been sent all. The platform stops the store, and then
     * ends. Until then it is called again every few milliseconds, on the broker's core. With `is_overdue`, it should
     * wait for the store no longer. */
    void (*end)(struct node_platform *platform, enum node_ending ending, bool is_overdue);

    /* The date that every env is given, and a way to move it. Without them the node keeps no floor, and has no SNTP. */
    int64_t (*date_us)(struct node_platform *platform, struct instant now);
    void (*step_date)(struct node_platform *platform, int64_t step_us);
    int64_t built_unix_time_s;

    /* What an applied configuration must meet: the signature of this key, and the platform's own test. Both are
     * optional. */
    struct bytes signer;
    bool (*accepts)(const struct config *config, struct writer *reason);

    struct address_list name_servers; /* for a platform with its own TCP; they outlive the node */

    /* For operators. Each may be left zero, and is set before the node is created. */
    struct log_tail *log_tail;
    struct bytes diag_report; /* retained at $SYS/diag/report; it outlives the node */
    bool entropy_is_jitter;
};

/* A platform's own TCP, in place of ours. */
struct node_sockets {
    struct transport transport;
    bool (*poll)(struct node_sockets *sockets, struct stream_handler *handler); /* true if it did anything */
    void (*flush)(struct node_sockets *sockets);
    struct datagrams *datagrams; /* may be NULL; `poll` calls its handlers too */
};

/* How a core reaches the network: by one of the two. */
struct node_link {
    struct nic *nic;
    struct node_sockets *sockets;
};

struct node;
struct node_core;

/* `env` is core 0's. Each core runs the known-answer tests.
 * On failure these announce "refusing to serve" with the reason, and return NULL. */
struct node *node_create(struct env *env, const struct config *config, unsigned core_count,
                         struct node_platform *platform);
struct node_core *node_core_create(struct node *node, unsigned index, struct env *env, struct node_link link);

/* The configuration of this boot. Once a store is attached, that may be an applied one in place of the image's. */
const struct config *node_config(const struct node *node);

/* Makes the node durable. Call it before any core is created, and run `store_serve` only afterwards.
 * The store outlives the node, but stops before the node is destroyed. */
void node_attach_store(struct node *node, struct store *store);

/* Begins the orderly stop, and returns at once. Any thread may call it, and the first call counts. `why` is for the
 * log, and lasts for good. What a client was sent in this turn still comes before its DISCONNECT. */
void node_stop(struct node *node, enum node_ending ending, const char *why);

/* On the broker's core, or once no core runs: hands the store the broker's last changes. False while the store has to
 * make room for some, so that it must be called again. */
bool node_finish(struct node *node);

/* For a platform that runs the store on one of the node's cores: the one that has the least else to do. */
unsigned node_store_core(const struct node *node);

/* For a platform whose store has a log of its own. Only from `wake_store`. */
enum log_level node_log_level(const struct node *node);

/* For the `wake_broker` of the store's host. */
void node_wake_broker(struct node *node);

/* Does a bounded amount of work. False if there was none. */
bool node_core_turn(struct node_core *core);

/* Returns when the core must be awake again. That may be now. */
struct instant node_core_prepare_sleep(struct node_core *core);

/* Frees the node and its cores, which must all have stopped. */
void node_destroy(struct node *node);
