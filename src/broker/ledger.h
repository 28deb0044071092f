/* How a session stands to its rows in the store.
 *
 * With a disk, a persistent session has a ledger, and so has a clean one with a will. It lies in front of
 * the session, in the same block. Each delivery of a persistent session has an entry in front of it likewise.
 * So noting a change needs no memory: the ledger and the entry are listed, and what they then say is written
 * with the next group. A block whose rows have yet to be deleted stays until they are.
 */
#pragma once

#include "broker/group.h"
#include "broker/outbox.h"

struct ledger {
    struct link changed;
    struct link written;
    struct table_link link;
    struct list entries; /* that have changed */
    int64_t id;
    int64_t left_at_ms;      /* as in its row */
    uint64_t ticket;         /* of the last change that the session's own acknowledgements depend on */
    uint64_t written_ticket; /* of the last change of any kind that has been written */
    uint32_t key;            /* in the journal's table */
    uint32_t expiry_s;       /* as in its row */
    bool is_persistent : 1;
    bool has_row : 1;
    bool has_will_row : 1;
    bool has_backlog_row : 1;
    bool row_changed : 1;
    bool will_changed : 1;
    bool backlog_changed : 1;
    bool is_retired : 1; /* its session is gone for clients, but not yet its rows; see bequest.h */
    bool has_ended : 1;
    bool is_in_table : 1; /* by its name */
    bool is_orphan : 1;   /* its session has been freed, all but the block */
};

/* The table in which a delivery has its row. */
enum place {
    PLACE_NONE, /* QoS 0, or a retained message that its scan has found and that is not yet sent */
    PLACE_QUEUE,
    PLACE_OUTGOING,
    PLACE_SCANS,
};

struct entry {
    struct link changed;
    struct ledger *ledger;
    struct delivery *delivery; /* NULL once it has been freed */
    int64_t position;
    int64_t stored_position;
    int64_t message_id; /* that its stored row holds */
    uint64_t ticket;
    uint32_t size; /* for which it counts in its backlog */
    uint8_t place; /* enum place */
    uint8_t stored_place;
};

/* The session has one. */
static inline struct ledger *ledger_of(const struct session *session)
{
    return (struct ledger *)(uintptr_t)session - 1; /* NOLINT(performance-no-int-to-ptr): only casts const away */
}

static inline struct session *ledger_session(struct ledger *ledger)
{
    return (struct session *)(ledger + 1);
}

/* Whether its subscriptions and its messages are kept in the store. */
static inline bool session_is_stored(const struct session *session)
{
    return session->has_ledger && ledger_of(session)->is_persistent;
}

/* What SUBACK, UNSUBACK and the packets of QoS 2 wait for. */
static inline uint64_t session_ticket(const struct session *session)
{
    return session_is_stored(session) ? ledger_of(session)->ticket : 0;
}

void ledgers_init(struct broker *broker);

/* For a new session, whose block is zeroed. */
void ledger_init(struct broker *broker, struct session *session, bool is_persistent);

/* The session has got a connection, has lost it, no longer has its will, is to hand its queue on, or has been
 * discarded. */
void ledger_note_attached(struct broker *broker, struct session *session);
void ledger_note_detached(struct broker *broker, struct session *session);
void ledger_note_will_gone(struct broker *broker, struct session *session);
void ledger_note_retired(struct broker *broker, struct session *session);
void ledger_note_ended(struct broker *broker, struct session *session);

/* The counts of its backlog have changed. Returns the ticket. */
uint64_t ledger_note_backlog(struct broker *broker, struct session *session);

/* Frees the block of a session that has ended, now or when its end is safe. */
void ledger_free(struct broker *broker, struct session *session);

/* The ticket for the end of a persistent session of this name, or 0 if that is safe or there was none. */
uint64_t ledger_ticket_of_end(struct broker *broker, const struct acl_client *who);

/* Changes to the other rows of a stored session. They are NULL without memory. */
MUST_USE struct change *ledger_put_subscription(struct broker *broker, const struct session *session,
                                                struct bytes filter, const struct subscription *subscription);
MUST_USE struct change *ledger_delete_subscription(struct broker *broker, const struct session *session,
                                                   struct bytes filter);
MUST_USE struct change *ledger_put_incoming(struct broker *broker, const struct session *session, uint16_t packet_id);
MUST_USE struct change *ledger_delete_incoming(struct broker *broker, const struct session *session,
                                               uint16_t packet_id);

/* Adds one of those to the journal. Accepts NULL, which is no change. */
void ledger_add(struct broker *broker, struct session *session, struct change *change);

/* The delivery has been put at the end of its queue, has got its packet identifier, or has been released. */
void entry_note_queued(struct broker *broker, struct entry *entry);
void entry_note_in_flight(struct broker *broker, struct entry *entry);
void entry_note_released(struct broker *broker, struct entry *entry);

/* Its row is to be deleted. */
void entry_note_gone(struct broker *broker, struct entry *entry);

/* For a delivery made from a row. */
void entry_note_loaded(struct entry *entry, enum place place, int64_t position, int64_t message_id);

/* Frees the block of a delivery, now or when its row has been deleted. */
void entry_free(struct broker *broker, struct entry *entry);

/* ledger_rows.c: the parts of a group. */
void ledgers_write_living(struct group *group);
void ledgers_write_ended(struct group *group);

/* After the group that held them has been closed. */
void ledgers_settle(struct broker *broker);

/* Does what waited for the last change of one session to be durable. False if there is none. */
bool ledgers_step(struct broker *broker);
bool ledgers_have_work(const struct journal *journal);
