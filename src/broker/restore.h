/* The boot: reads the tables in turn, and makes the broker's state from their rows.
 *
 * No client is served and nothing is written meanwhile. A row that makes no sense is logged and
 * skipped. What was loaded is subject to today's roles, ACL and limits.
 */
#pragma once

#include "broker/journal.h"

/* False without memory. It starts reading when it is first stepped. */
MUST_USE bool restore_create(struct broker *broker);

/* Asks for the next page if that is due. Once all is loaded, or the store has failed, it treats each session
 * as one whose connection has just ended, and sets the journal's `restore` to NULL. */
void restore_step(struct broker *broker);
struct instant restore_deadline(const struct broker *broker);

/* For broker_destroy. */
void restore_abandon(struct broker *broker);
