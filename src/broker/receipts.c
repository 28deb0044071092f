#include "broker/receipts.h"

#include "broker/client.h"
#include "broker/journal.h"

bool receipts_add(struct broker *broker, struct client *client, struct bytes packet, uint64_t ticket)
{
    struct receipts *receipts;
    size_t size;

    if (!client_activate(broker, client))
        return false;
    receipts = &client->activity->receipts;
    size = buffer_size(&receipts->packets);
    if (!buffer_append(&receipts->packets, broker->heap, packet))
        return false;

    if (size == 0)
        receipts->first_ticket = ticket;
    if (size == receipts->first_size && ticket <= receipts->first_ticket)
        receipts->first_size += packet.size;
    receipts->last_ticket = MAX(receipts->last_ticket, ticket);
    receipts_await_store(broker, client);
    return true;
}

struct bytes receipts_safe(const struct broker *broker, const struct client *client)
{
    const struct receipts *receipts = &client->activity->receipts;
    struct bytes packets = buffer_bytes(&receipts->packets);

    if (journal_is_safe(broker, receipts->last_ticket))
        return packets;
    return journal_is_safe(broker, receipts->first_ticket) ? bytes_first(packets, receipts->first_size) : NO_BYTES;
}

void receipts_drop(struct broker *broker, struct client *client, size_t size)
{
    struct receipts *receipts = &client->activity->receipts;

    if (size == 0)
        return;
    buffer_consume(&receipts->packets, broker->heap, size);
    receipts->first_size = buffer_size(&receipts->packets);
    receipts->first_ticket = receipts->last_ticket;
    receipts->has_connack = false;
}

void receipts_clear(struct broker *broker, struct client *client)
{
    if (client->activity)
        receipts_drop(broker, client, buffer_size(&client->activity->receipts.packets));
}

void receipts_await_store(struct broker *broker, struct client *client)
{
    if (!client_activate(broker, client))
        client_retry(broker, client);
    else if (!link_is_listed(&client->activity->receipts.waiter))
        list_append(&broker->journal->waiters, &client->activity->receipts.waiter);
}

void receipts_wake_all(struct broker *broker)
{
    for (struct link *link; (link = list_take_first(&broker->journal->waiters));)
        client_wake(broker, CONTAINER_OF(link, struct activity, receipts.waiter)->client);
}
