/* The state of administration, for the files of this folder.
 *
 *     intake      a PUBLISH becomes a request, or is refused
 *     guard       the signature of a change
 *     audit       every command is written down
 *     request     a request's life, and its result
 *     commands    the table; each family of commands has a file
 *
 *     adoption    revocations from a backbone
 *     census      the counters of all cores; figures names them for sys, status and the exporters
 *     console     the log, and results as text
 */
#pragma once

#include "admin/admin.h"
#include "admin/amendment.h"
#include "admin/audit.h"
#include "admin/boot_trial.h"
#include "admin/metrics.h"
#include "admin/retained_commands.h"
#include "admin/signature.h"
#include "broker/desk.h"

#define ALLOWANCE_COUNT 32
#define REPLAYS_MAX     16

struct admin {
    struct desk desk;
    struct env *env;
    struct broker *broker;
    struct admin_host *host;
    struct instant started;

    struct list requests; /* all, the oldest first */
    size_t request_count;
    struct instant allowances[ALLOWANCE_COUNT]; /* see intake.c */
    struct log_limit log_limit;
    uint64_t commands_done;
    uint64_t commands_failed;

    struct command_lock lock;
    struct audit_office audit;
    struct amendments amendments;
    struct registrar registrar;
    struct boot_trial boot_trial;
    struct census_office census;
    struct metrics metrics;
    struct parked_scans parked_scans;

    struct {
        struct census_wait wait;
        struct list greetings; /* see sys.c */
        size_t greeting_count;
        struct instant next_refresh; /* NEVER while nobody listens */
    } sys;

    struct {
        uint64_t next_line;
        size_t replay_count;
        struct replay {
            struct caller caller;
            size_t filter_size;
            uint8_t filter[sizeof "$SYS/console/out/#"]; /* the longest that matches */
        } replays[REPLAYS_MAX];
    } console;
};
