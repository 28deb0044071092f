/* Acknowledgements that wait until the state behind them is safe, in the order that they were made.
 *
 * One group is being committed while the next fills, so two runs of packets are enough. A third would
 * join the second, and only make that wait longer. Zeroed, it is empty.
 */
#pragma once

#include "base/buffer.h"
#include "base/instant.h"
#include "base/list.h"

struct broker;
struct client;

/* Part of a client's activity. */
struct receipts {
    struct link waiter; /* in the journal's list */
    struct buffer packets;
    size_t first_size;
    uint64_t first_ticket;
    uint64_t last_ticket;
    bool has_connack;          /* so nothing else may be sent */
    struct instant give_up_at; /* once the client has ended */
};

/* False without memory. */
MUST_USE bool receipts_add(struct broker *broker, struct client *client, struct bytes packet, uint64_t ticket);

/* The packets at the front that may now be sent; valid until receipts_drop. The client has an activity. */
struct bytes receipts_safe(const struct broker *broker, const struct client *client);
void receipts_drop(struct broker *broker, struct client *client, size_t size);
void receipts_clear(struct broker *broker, struct client *client);

/* Has the client woken when the store has moved, or else when there may be memory. */
void receipts_await_store(struct broker *broker, struct client *client);
void receipts_wake_all(struct broker *broker);
