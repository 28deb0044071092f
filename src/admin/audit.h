/* Writes every command into the store's audit log.
 *
 * A change is entered as begun before it runs, and the store takes its calls in order. So nothing that a command
 * changes is on the disk before its entry is. Other entries gather while the store is busy with the last of them, and
 * never make anything wait.
 */
#pragma once

#include "base/address.h"
#include "base/buffer.h"
#include "base/identity.h"
#include "base/store_call.h"

#define AUDIT_RECENT_COUNT 8

struct admin;
struct command;
struct request;

/* Zeroed, it is ready. */
struct audit_office {
    struct store_call call;
    struct buffer gathered;
    uint64_t left_out;
    uint64_t last_ticket;

    /* The last entry of each of a few connections, so that paging and polling are only counted. */
    struct audit_recent {
        uint64_t connection;
        uint64_t line;
        struct instant until;
        uint64_t repeats; /* that are in no entry yet */

        const struct command *command; /* NULL for a flood */
        bool is_from_console;
        struct endpoint peer;
        uint8_t name_size;
        uint8_t name[IDENTITY_NAME_MAX];
    } recent[AUDIT_RECENT_COUNT];
    unsigned next_recent;
    bool has_repeats;
    struct instant repeats_due;
};

void audit_clear(struct admin *admin);

/* Enters the counts of repeats that have waited long enough. */
void audit_run(struct admin *admin);
struct instant audit_deadline(const struct admin *admin);

/* Hands the store all that is counted or gathered. */
void audit_flush(struct admin *admin);

/* For a change that is let through. False without memory. */
MUST_USE bool audit_begin(struct request *request);

/* For a change that has succeeded, on a broker with a disk. The request's call is done when its entry is durable.
 * False without memory. */
MUST_USE bool audit_conclude(struct request *request, struct bytes message);

/* For any other request as it ends, even one that names no command. `outcome` is "ok", or the code of its error. */
void audit_record(const struct request *request, const char *outcome, const char *message);
