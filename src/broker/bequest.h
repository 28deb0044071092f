/* Hands on the queue of a share group's member whose stored session has ended (section 4.8.2).
 *
 * To clients the session is gone at once, and its row loses its client id. But it keeps its subscriptions and its
 * queue, which is paged in as for a client. Each message leaves it in the same group of changes that gives it to
 * another member, so a power cut neither loses nor doubles one, and the next boot goes on with the rest.
 *
 * Meanwhile the journal's table of ledgers holds the session, and its backlog's timer drives the work.
 */
#pragma once

#include "broker/ledger.h"

/* For a session that is being discarded: whether another member may be owed any of its messages. */
bool bequest_is_due(const struct broker *broker, const struct session *session);

/* The session has left the broker's table, and has neither a departure nor an expiry. */
void bequest_begin(struct broker *broker, struct session *session);

/* Hands on what can be handed on now. After the last message, the session is freed. */
void bequest_run(struct broker *broker, struct session *session);

/* When the broker is destroyed. */
void bequests_abandon(struct broker *broker);
