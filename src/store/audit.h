/* The audit log: what operators asked for, and what came of it. docs/disk-format.md specifies it.
 *
 * It is two rings, so that no number of reads or refusals can push out the record of a change. Entries are numbered
 * across both, and read back as one log. Nothing is read before the log is first used.
 */
#pragma once

#include "base/address.h"
#include "base/reader.h"
#include "base/store_call.h"

#define AUDIT_TEXT_MAX  1024 /* a longer command or message is cut */
#define AUDIT_ENTRY_MAX (3 * KIB)

/* CALL_AUDIT_READ ends a reply once it has this much. */
#define AUDIT_PAGE_SIZE (16 * KIB)

struct store;

struct audit_entry {
    uint64_t number; /* from 1. The store gives the next to an entry that has none. */
    int64_t unix_time_s;
    bool is_change; /* the command changes something, and was let through */
    bool is_signed;
    bool is_from_console;
    struct endpoint peer;
    struct bytes operator_name;
    struct bytes command;
    struct bytes outcome; /* "ok", "begun", or the code of an error */
    struct bytes message;
};

void audit_entry_write(struct writer *out, const struct audit_entry *entry);
MUST_USE bool audit_entry_read(struct reader *in, struct audit_entry *out);
void audit_entry_json(struct writer *out, const struct audit_entry *entry);

/* CALL_AUDIT_APPEND takes a 64-bit ticket and entries of one ring, and replies once they are durable. A ticket other
 * than 0 goes with one entry. If the ring's newest came with the same, it is replaced: so a command's outcome takes the
 * place of its beginning. */
enum call_result audit_answer_append(struct store *store, struct bytes request, struct writer *reply);

/* CALL_AUDIT_READ takes a 64-bit number, and gives the first entries after that. None means the end. */
enum call_result audit_answer_read(struct store *store, struct bytes request, struct writer *reply);

/* For the tool; see store/offline.h. The walk goes on until `visit` returns false, and returns how much damage it
 * found and logged. `visit` may be NULL, and must not use this store. */
uint64_t store_walk_audit(struct store *store, bool (*visit)(void *context, const struct audit_entry *entry),
                          void *context);
MUST_USE bool store_append_audit(struct store *store, const struct audit_entry *entry, struct writer *error);
