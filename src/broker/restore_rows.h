/* What each stored row means at boot. restore.c reads them, and ledger_rows.c and deposit.c wrote them. */
#pragma once

#include "broker/id_set.h"
#include "broker/journal.h"

/* What has to be remembered from one row to the next. */
struct restored {
    struct table messages; /* those in flight, by id, so that sessions share them as they did before */
    const struct session *session;
    struct id_set packet_ids; /* in flight to that session */
    int64_t last_seen_s;      /* of any device, so the database is no older */
};

void restored_init(struct broker *broker, struct restored *restored);
void restored_clear(struct broker *broker, struct restored *restored);

/* As a fetch's `take`. Without memory, the same row may be given again. */
MUST_USE bool restored_take(struct broker *broker, struct restored *restored, const struct row *row,
                            struct message *message);
