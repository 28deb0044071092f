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

void broker_take_note(struct broker *broker, unsigned edge, const struct note *note);

/* Ends a turn: runs the timers, and does a bounded share of long jobs such as sending retained messages. */
void broker_run(struct broker *broker);

/* An instant that is already reached while there is more to do. */
struct instant broker_deadline(const struct broker *broker);

/* Valid until the broker next runs or takes a note. */
const struct broker_stats *broker_stats(struct broker *broker);
