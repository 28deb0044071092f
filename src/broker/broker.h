/* The broker: sessions, subscriptions, retained messages, wills and the ACL.
 *
 * It is one deterministic state machine on one core. It hears of connections only through notes
 * (base/notes.h), and answers through one channel for each edge, which its caller flushes.
 */
#pragma once

#include "base/channel.h"
#include "base/env.h"
#include "broker/stats.h"
#include "config/config.h"

struct broker;

/* The array of channels is copied. NULL without memory. */
struct broker *broker_create(struct env *env, const struct config *config, struct channel *const *to_edges,
                             unsigned edge_count);
void broker_destroy(struct broker *broker);

/* Makes it durable, before its first note. The caller flushes the channel after `broker_run`. Without memory
 * it is false, and the broker can only be destroyed. */
MUST_USE bool broker_use_store(struct broker *broker, struct channel *to_store);
void broker_take_store_note(struct broker *broker, const struct note *note);

/* With a store, after the last turn: closes the last group, without waiting for the one before. */
void broker_finish(struct broker *broker);

/* False while it loads its state from the store. */
bool broker_is_ready(const struct broker *broker);

void broker_take_note(struct broker *broker, unsigned edge, const struct note *note);

/* Ends a turn: runs the timers, and does a bounded share of long jobs such as sending retained messages. */
void broker_run(struct broker *broker);

/* An instant that is already reached while there is more to do. */
struct instant broker_deadline(const struct broker *broker);

/* Valid until the broker next runs or takes a note. */
const struct broker_stats *broker_stats(struct broker *broker);
