/* What the broker has yet to tell the store, and how far the store has got. docs/storage.md has the rules.
 *
 * Nothing is sent to the store while a packet is taken. State is only marked as changed (ledger.h), or a
 * change is made beforehand and added once the packet can no longer fail. Between packets, when the store
 * is free, all of it is written as one group, or none of it (group.h). So whatever is on the disk is the
 * broker's state at one instant.
 *
 * A ticket is the number of the group that was filling when something changed. 0 is always safe.
 *
 *     storage     the store's notes, and a turn's work
 *     restore     the boot
 *     deposit     what a publish leaves behind
 *     ledger      a session's rows, and pager the part of its queue that is only on the disk
 *     bequest     the queue of a share group's member whose session has ended
 *     receipts    acknowledgements that wait for their tickets
 *     fetch       reading rows and messages back
 */
#pragma once

#include "base/store_notes.h"
#include "broker/message.h"
#include "broker/state.h"

/* A message above this is written ahead of its group, in groups of its own. */
#define JOURNAL_LARGE_BYTES (256 * KIB)

/* About what a row takes in a group, apart from its text and blobs. */
#define JOURNAL_ROW_BYTES 96

#define JOURNAL_FETCHES_MAX 32

/* Far enough from overflow that no counter read from a disk can reach it. */
#define JOURNAL_ID_MAX (INT64_MAX / 2)

#define NUMBER_VALUE(content) ((struct value){.number = (int64_t)(content)})
#define BYTES_VALUE(content)  ((struct value){.bytes = (content)})

enum change_kind {
    CHANGE_PUT,       /* the body is a row; one with a message holds it */
    CHANGE_DELETE,    /* the body is a range */
    CHANGE_TELEMETRY, /* the body is a record with no payload, which is the message's */
    CHANGE_PIN,       /* writes a large message ahead of the rows that will hold it */
};

struct change {
    struct link link;
    struct message *message; /* a reference, or NULL */
    uint32_t sent_bytes;     /* of that message, in earlier groups */
    uint32_t size;
    enum change_kind kind;
    uint8_t body[];
};

struct journal {
    struct channel *channel;
    struct store_status status;
    bool has_failed; /* the store, or loading from it. Changes are then forgotten, and no new ticket is safe. */
    bool has_pins;

    uint64_t closed;  /* the last group that has been written, or was found to be empty */
    uint64_t sent;    /* the last one that went to the store */
    uint64_t ahead;   /* the last one that held only pins and telemetry, and so makes no ticket safe */
    uint64_t durable; /* the last ticket that is safe */
    size_t filling_bytes;
    size_t sent_bytes; /* since the store was last idle */
    struct instant retry_at;

    int64_t next_id;
    int64_t stored_next_id;
    int64_t first_id_of_boot;
    int64_t date_at_zero_ms;

    struct list changes;
    struct list bulk;    /* of changes that need no particular group: telemetry and pins */
    struct list pinned;  /* of pins that have been written */
    struct list waiters; /* of struct receipts: clients to be woken when the store has moved */

    struct list changed_ledgers;
    struct list written_ledgers; /* in the order of their groups */
    struct table ledgers;        /* at boot all, by id. Then the ended ones that are not yet safe, by their names. */
    struct timer_wheel backlog_timers;

    struct {
        struct list waiting;
        struct fetch *asked[JOURNAL_FETCHES_MAX]; /* a ring, in the order of the answers */
        unsigned first;
        unsigned count;
    } fetches;

    struct restore *restore; /* NULL once all is loaded */
    struct table devices;
    struct hash_key device_key;
    size_t device_bytes;
};

static inline bool journal_is_durable(const struct journal *journal, uint64_t ticket)
{
    return ticket <= journal->durable;
}

/* Whether what waited for the ticket may be sent. */
static inline bool journal_is_safe(const struct broker *broker, uint64_t ticket)
{
    return ticket == 0 || journal_is_durable(broker->journal, ticket) ||
           (broker->config->storage.durability == DURABILITY_ASYNC && !broker->journal->has_failed);
}

static inline bool journal_is_full(const struct journal *journal)
{
    return journal->status.state == STORE_FULL;
}

/* Notes that about so many more bytes are to be written, and returns their ticket. */
static inline uint64_t journal_charge(struct journal *journal, size_t bytes)
{
    journal->filling_bytes += bytes;
    return journal->closed + 1;
}

static inline int64_t journal_new_id(struct journal *journal)
{
    return journal->next_id++;
}

static inline bool value_is_within(struct value value, int64_t low, int64_t high)
{
    return value.number >= low && value.number <= high;
}

/* The rows whose key starts with these values. */
#define ROWS_AT(table_id, ...) \
    journal_range(table_id, (struct key_prefix){ARRAY_SIZE(((struct value[]){__VA_ARGS__})), {__VA_ARGS__}})

static inline struct row_range journal_range(enum table_id table, struct key_prefix prefix)
{
    return (struct row_range){.table = table, .first = prefix, .last = prefix};
}

/* How much a group may hold before those who would add to it must wait. */
size_t journal_group_limit(const struct broker *broker);
bool journal_is_congested(const struct broker *broker);

/* Each is NULL without memory, and changes nothing until it is added. A row's `message` may be NULL. */
MUST_USE struct change *change_put(struct broker *broker, const struct row *row, struct message *message);
MUST_USE struct change *change_delete(struct broker *broker, struct row_range range);
MUST_USE struct change *change_telemetry(struct broker *broker, const struct telemetry *record,
                                         struct message *message);

/* Accepts NULL. */
void change_free(struct broker *broker, struct change *change);

/* Takes the change, and returns its ticket. */
uint64_t journal_add(struct broker *broker, struct change *change);

/* Notes that a row of the filling group will hold the message. */
void journal_expect_message(struct broker *broker, struct message *message);

/* Between the monotonic clock and dates. NEVER is the date 0, and any date in the past is the instant 0. */
int64_t journal_date_ms(struct broker *broker, struct instant instant);
struct instant journal_instant(struct broker *broker, int64_t date_ms);
