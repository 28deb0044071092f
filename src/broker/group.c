#include "broker/group.h"

#include "broker/ledger.h"
#include "broker/relay_hooks.h"

/* Where the bulk that a group holds ends: within `change`, or at the end of the list if that is NULL. */
struct bulk_end {
    struct change *change;
    uint32_t sent_bytes;
};

static struct channel *channel_of(const struct group *group)
{
    return group->broker->journal->channel;
}

static struct change *change_of(struct link *link)
{
    return link ? CONTAINER_OF(link, struct change, link) : NULL;
}

static void note_sent(struct group *group, bool sent)
{
    group->row_count++;
    group->failed |= !sent;
}

void group_put(struct group *group, const struct row *row)
{
    note_sent(group, !group->failed && store_send_put(channel_of(group), row));
}

void group_delete(struct group *group, struct row_range range)
{
    note_sent(group, !group->failed && store_send_delete(channel_of(group), &range));
}

void group_purge(struct group *group, struct row_range range)
{
    note_sent(group, !group->failed && store_send_purge(channel_of(group), &range));
}

/* The functions that write a part return its size. */

static size_t write_message_part(struct group *group, struct message *message, size_t offset)
{
    struct bytes content = message_content(message);
    struct bytes part = bytes_first(bytes_after(content, offset), ROW_PART_SIZE);
    struct row row;

    if (offset == 0) {
        message->stored_id = journal_new_id(group->broker->journal);
        row.table = TABLE_MESSAGES;
        row.values[MESSAGE_ID] = NUMBER_VALUE(message->stored_id);
        row.values[MESSAGE_TOPIC] = BYTES_VALUE(message_topic(message));
        row.values[MESSAGE_EXPIRES_AT_MS] = NUMBER_VALUE(journal_date_ms(group->broker, message->expires));
        row.values[MESSAGE_PROPERTIES_SIZE] = NUMBER_VALUE(message->properties_size);
        row.values[MESSAGE_CONTENT_SIZE] = NUMBER_VALUE(content.size);
        row.values[MESSAGE_CONTENT] = BYTES_VALUE(part);
    } else {
        row.table = TABLE_PARTS;
        row.values[PART_MESSAGE] = NUMBER_VALUE(message->stored_id);
        row.values[PART_OFFSET] = NUMBER_VALUE(offset);
        row.values[PART_CONTENT] = BYTES_VALUE(part);
    }
    group_put(group, &row);
    return part.size;
}

int64_t group_hold(struct group *group, struct message *message)
{
    size_t offset = 0;

    if (message->is_pinned || message->stored_id >= group->first_id)
        return message->stored_id;
    do {
        offset += write_message_part(group, message, offset);
    } while (offset < message_content(message).size && !group->failed);
    return message->stored_id;
}

static size_t write_pinned_part(struct group *group, struct message *message, size_t offset)
{
    size_t size = write_message_part(group, message, offset);

    if (offset == 0) {
        group_put(group, &(struct row){TABLE_PINS, {[PIN_MESSAGE] = NUMBER_VALUE(message->stored_id)}});
        group->broker->journal->has_pins = true;
        message->is_pinned = true;
    }
    return size;
}

static size_t write_telemetry_part(struct group *group, const struct change *change, size_t offset)
{
    struct bytes payload = message_tail(change->message, change->message->payload_size);
    struct telemetry record;
    bool parsed = telemetry_parse(BYTES(change->body, change->size), &record);

    ASSERT(parsed);
    record.part_offset = (uint32_t)offset;
    record.part = bytes_first(bytes_after(payload, offset), ROW_PART_SIZE);
    note_sent(group, !group->failed && store_send_telemetry(channel_of(group), &record));
    return record.part.size;
}

static struct bulk_end write_bulk(struct group *group, size_t limit)
{
    size_t total = 0;

    LIST_FOR_EACH (link, &group->broker->journal->bulk) {
        struct change *change = change_of(link);
        struct message *message = change->message;
        bool is_pin = change->kind == CHANGE_PIN;
        size_t end = is_pin ? message_content(message).size : message->payload_size;
        size_t offset = change->sent_bytes;

        if (is_pin && message->references == 1) /* All who were to hold it are done with it. */
            continue;
        do {
            size_t size;

            if (total >= limit || group->failed)
                return (struct bulk_end){change, (uint32_t)offset};
            size = is_pin ? write_pinned_part(group, message, offset) : write_telemetry_part(group, change, offset);
            offset += size;
            total += size;
        } while (offset < end);
    }
    return (struct bulk_end){0};
}

static void settle_bulk(struct broker *broker, struct bulk_end end)
{
    struct journal *journal = broker->journal;
    struct change *change;

    while ((change = change_of(list_first(&journal->bulk))) != end.change) {
        link_remove(&change->link);
        if (change->kind == CHANGE_PIN)
            list_append(&journal->pinned, &change->link);
        else
            change_free(broker, change);
    }
    if (end.change)
        end.change->sent_bytes = end.sent_bytes;
}

static void write_change(struct group *group, const struct change *change)
{
    struct bytes body = BYTES(change->body, change->size);
    enum note_type type = change->kind == CHANGE_PUT ? NOTE_PUT : NOTE_DELETE;
    struct row row;

    if (change->message) {
        bool parsed = row_parse(body, &row);

        ASSERT(parsed);
        row.values[row_message_column(&row_tables[row.table])].number = group_hold(group, change->message);
        group_put(group, &row);
    } else {
        note_sent(group, !group->failed && channel_send(channel_of(group), type, (struct handle){0}, body));
    }
}

/* Queues come first, since a change may replace a retained message that they hold too. The end of a session
 * comes after the changes to its subscriptions. */
static void write_state(struct group *group)
{
    struct journal *journal = group->broker->journal;

    ledgers_write_living(group);
    LIST_FOR_EACH (link, &journal->changes)
        write_change(group, change_of(link));
    ledgers_write_ended(group);
    if (group->broker->relay)
        relay_write_counters(group);
    if (journal->has_pins)
        group_delete(group, (struct row_range){.table = TABLE_PINS});
}

static void settle_state(struct broker *broker)
{
    struct journal *journal = broker->journal;

    ledgers_settle(broker);
    if (broker->relay)
        relay_settle_counters(broker);
    LIST_FOR_EACH_SAFE (link, &journal->changes)
        change_free(broker, change_of(link));
    LIST_FOR_EACH_SAFE (link, &journal->pinned) {
        change_of(link)->message->is_pinned = false;
        change_free(broker, change_of(link));
    }
    journal->has_pins = false;
    journal->filling_bytes = 0;
}

static void write_end(struct group *group)
{
    struct journal *journal = group->broker->journal;

    if (journal->next_id != journal->stored_next_id)
        group_put(group, &(struct row){TABLE_COUNTERS,
                                       {[COUNTER_NAME] = BYTES_VALUE(BYTES_OF(COUNTER_NEXT_ID)),
                                        [COUNTER_VALUE] = NUMBER_VALUE(journal->next_id)}});
    note_sent(group, !group->failed && store_send_commit(journal->channel, journal->closed + 1));
}

bool group_write(struct broker *broker, bool may_go_ahead)
{
    struct journal *journal = broker->journal;
    struct channel_mark mark = channel_mark(journal->channel);
    struct group group = {.broker = broker, .first_id = journal->next_id};
    struct bulk_end end = write_bulk(&group, may_go_ahead ? journal_group_limit(broker) : SIZE_MAX);
    bool is_store_busy = journal->status.committed < journal->sent;

    if (!end.change)
        write_state(&group);
    if (group.row_count > 0 || is_store_busy)
        write_end(&group);
    if (group.failed) {
        channel_take_back(journal->channel, mark);
        return false;
    }

    journal->closed++;
    if (group.row_count > 0) {
        journal->sent = journal->closed;
        journal->stored_next_id = journal->next_id;
    } else {
        journal->durable = journal->closed;
    }
    settle_bulk(broker, end);
    if (end.change) {
        journal->ahead = journal->closed;
    } else {
        journal->sent_bytes += group.row_count > 0 ? journal->filling_bytes : 0;
        settle_state(broker);
    }
    return true;
}

void group_forget(struct broker *broker)
{
    broker->journal->closed++;
    broker->journal->sent_bytes = 0;
    settle_bulk(broker, (struct bulk_end){0});
    settle_state(broker);
}
