/* Writes all that has changed as one group.
 *
 * Writing changes nothing that matters, so a group for which memory runs out is taken back from the
 * channel and written afresh later. Only when it is whole is the state marked as written.
 *
 * The store deletes a message with the last row that holds it, and the broker does not track that. So
 * a message's id counts only within its group, and a message that gets a new holder later is written again.
 */
#pragma once

#include "broker/journal.h"

/* A failure is sticky, as a writer's is. */
struct group {
    struct broker *broker;
    int64_t first_id; /* messages from this id on have been written in this group */
    size_t row_count;
    bool failed;
};

void group_put(struct group *group, const struct row *row);
void group_delete(struct group *group, struct row_range range);
void group_purge(struct group *group, struct row_range range);

/* Returns the id for a row that is to hold the message, and writes the message if need be. */
int64_t group_hold(struct group *group, struct message *message);

/* Closes the filling group. If `may_go_ahead` and much telemetry or a large message waits, it closes a
 * group with just a part of that instead. False, with nothing sent, without memory. */
MUST_USE bool group_write(struct broker *broker, bool may_go_ahead);

/* For a store that has failed: closes the filling group, and sends nothing. */
void group_forget(struct broker *broker);
