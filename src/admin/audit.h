/* Writes every command into the store's audit log.
 *
 * A change is entered as begun before it runs, and the store takes its calls in order. So nothing that a command
 * changes is on the disk before its entry is. Other entries gather while the store is busy with the last of them, and
 * never make anything wait.
 */
#pragma once

#include "base/buffer.h"
#include "base/store_call.h"

#define AUDIT_RECENT_COUNT 8

struct admin;
struct request;

/* Zeroed, it is ready. */
struct audit_office {
    struct store_call call;
    struct buffer gathered;
    uint64_t left_out;
    uint64_t last_ticket;

    /* The last entry of each of a few connections, so that paging and polling do not fill the log. */
    struct audit_recent {
        uint64_t connection;
        uint64_t command;
        struct instant until;
    } recent[AUDIT_RECENT_COUNT];
    unsigned next_recent;
};

void audit_clear(struct admin *admin);

/* For a change that is let through. False without memory. */
MUST_USE bool audit_begin(struct request *request);

/* For a change that has succeeded, on a broker with a disk. The request's call is done when its entry is durable.
 * False without memory. */
MUST_USE bool audit_conclude(struct request *request, struct bytes message);

/* For any other request as it ends, even one that names no command. `outcome` is "ok", or the code of its error. */
void audit_record(const struct request *request, const char *outcome, const char *message);
