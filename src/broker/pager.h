/* The part of a stored session's queue that is not about to be sent. In the order of their positions:
 *
 *     outbox.waiting  │  the gap: rows on the disk, and nothing in memory  │  backlog.behind
 *
 * A message for a session that is offline or lags goes behind, and into the gap once it is durable. What
 * has no row in the queue (QoS 0, a scan) stays behind until its turn. When nothing waits in front, the
 * next page is read. The outbox counts all three parts, so quotas and pacing need not know of them.
 */
#pragma once

#include "broker/ledger.h"

static inline void tally_add(struct tally *tally, uint64_t size)
{
    tally->count++;
    tally->bytes += size;
}

/* Counts that came from the disk may be too low. */
static inline void tally_subtract(struct tally *tally, struct tally less)
{
    tally->count -= MIN(tally->count, less.count);
    tally->bytes -= MIN(tally->bytes, less.bytes);
}

static inline void tally_remove(struct tally *tally, uint64_t size)
{
    tally_subtract(tally, (struct tally){.bytes = size, .count = 1});
}

/* The session is stored, and has an outbox. */
static inline struct backlog *backlog_of(const struct session *session)
{
    return session->outbox->backlog;
}

/* The rows of its queue, once all changes are written. */
static inline struct tally pager_queued(const struct session *session)
{
    return session->outbox && session->outbox->is_stored ? backlog_of(session)->queued : (struct tally){0};
}

/* With the outbox of a stored session. */
void pager_open(struct session *session);
void pager_close(struct broker *broker, struct session *session);

/* The list that a new delivery is appended to. */
struct list *pager_tail(struct broker *broker, struct session *session);

/* For a session that has a connection or a bequest, and nothing to send: brings the next messages to the front, or
 * asks for them and has the client or the bequest woken. */
void pager_refill(struct broker *broker, struct session *session);

/* Lets go of what is durable and not needed soon, and starts a read or a sweep that is due. For any session. */
void pager_review(struct broker *broker, struct session *session);

/* At boot: the whole queue is in the gap. The outbox is open. */
void pager_restore(struct broker *broker, struct session *session, struct tally queued, bool may_expire);

/* For a session that has ended: forgets the gap, and brings the rest to the front. */
void pager_abandon(struct broker *broker, struct session *session);

/* Reviews one session whose timer has run out. False if there is none. */
bool pagers_step(struct broker *broker);

/* For a row of the queue or of what is in flight: whether the columns that they share make sense, and
 * the delivery that they describe, which is in no list. That is NULL without memory. */
bool pager_row_is_sound(const struct row *row);
MUST_USE struct delivery *pager_delivery_of(struct broker *broker, struct session *session, const struct row *row,
                                            struct message *message);

/* Whether today's ACL lets the session have a message that was queued before this boot. Logs it if not. */
bool pager_may_deliver(struct broker *broker, const struct session *session, const struct message *message);
