/* The counters of all cores, gathered by one errand. It is taken only when somebody asks.
 *
 * To show one more figure: add a member here, set it in census.c or in the node's `count`, and give it a row in
 * figure_table.c. Each number is a uint64_t or an int64_t.
 */
#pragma once

#include "admin/errand.h"
#include "admin/rates.h"
#include "broker/broker.h"
#include "config/bridges.h"

/* A number that does not apply, and is left out. */
#define FIGURE_ABSENT INT64_MIN

#define CENSUS_TEXT_SIZE 72

struct census_backbone {
    uint64_t is_connected;
    uint64_t nodes;
    uint64_t namesakes;
    uint64_t group_members;
    uint64_t queued;
    uint64_t queued_bytes;
    uint64_t unread;
    uint64_t lag_us;
    uint64_t sent;
    uint64_t received;
    uint64_t duplicates;
    uint64_t dropped;
    uint64_t missed;
    uint64_t takeovers;
    uint64_t failures;
};

struct census {
    char version[CENSUS_TEXT_SIZE];
    char fingerprint[CENSUS_TEXT_SIZE];
    uint64_t uptime_s;
    int64_t unix_time_s;
    uint64_t is_healthy;
    uint64_t entropy_is_jitter;

    struct broker_stats broker;
    uint64_t sessions_offline;
    uint64_t messages_dropped;
    uint64_t packets_sent;
    uint64_t rates[RATE_COUNT][RATE_WINDOWS];
    struct edge_counters edge; /* of all cores together, and so is the next */
    struct net_counters net;
    uint64_t commands_done;
    uint64_t commands_failed;

    uint64_t memory_used_bytes;
    uint64_t memory_capacity_bytes;
    int64_t core_busy_us[MAX_CORES];
    int64_t core_load_percent[MAX_CORES];
    int64_t core_handshakes[MAX_CORES];
    int64_t certificate_left_s[TLS_EXPIRY_KINDS];

    uint64_t overruns;
    uint64_t stalls;
    uint64_t longest_stall_us;

    struct {
        char source[CENSUS_TEXT_SIZE];
        uint64_t is_below_floor;
        int64_t floor_s;
        int64_t synchronized_age_s;
        uint64_t steps;
        uint64_t failed_rounds;
    } clock;

    struct {
        char state[CENSUS_TEXT_SIZE];
        uint64_t is_durable;
        int64_t database_used_bytes;
        int64_t database_capacity_bytes;
        int64_t telemetry_used_bytes;
        int64_t telemetry_capacity_bytes;
        int64_t backup_age_s;
        int64_t damage_found;
        int64_t worker_restarts;
    } disk;

    struct {
        char names[BRIDGES_MAX][CENSUS_TEXT_SIZE]; /* empty where there is no bridge */
        uint64_t is_connected[BRIDGES_MAX];
        uint64_t queued[BRIDGES_MAX];
        uint64_t queued_bytes[BRIDGES_MAX];
        uint64_t lag_us[BRIDGES_MAX];
        uint64_t sent[BRIDGES_MAX];
        uint64_t received[BRIDGES_MAX];
        uint64_t dropped[BRIDGES_MAX];
        uint64_t queue_dropped[BRIDGES_MAX];
        uint64_t failures[BRIDGES_MAX];
    } bridges;

    bool has_backbone;
    struct census_backbone backbone;
};

struct census_wait {
    struct link link;

    /* On the broker's core. The census is valid until this returns. */
    void (*ready)(struct census_wait *wait, const struct census *census);
};

struct census_office {
    struct errand errand;
    struct list waiting; /* for the next one */
    struct list served;  /* by the one under way */
    bool is_under_way;
    struct rates rates;
    struct census census;
};

struct admin;

void census_init(struct admin *admin);

/* Has `ready` called with one that begins after this call. Does nothing if it is waiting already. */
void census_take(struct admin *admin, struct census_wait *wait);
