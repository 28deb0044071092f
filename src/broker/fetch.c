#include "broker/fetch.h"

#include "base/utf8.h"
#include "mqtt/topic.h"

#define PARTS_PAGE_BYTES (256 * KIB)

/* So much memory for each scan that may be under way. */
#define HEAP_PER_FETCH (16 * MIB)

enum fetch_state {
    TAKING_ROWS,
    AWAITING_PARTS, /* a row's message is not whole, so the rest of the page is ignored */
    TAKING_PARTS,
    OUT_OF_MEMORY,
};

struct fetch {
    struct link link; /* while it waits to be sent */
    const struct fetch_handler *handler;
    void *owner; /* NULL once cancelled */
    enum fetch_state state;
    enum table_id table;
    bool has_progressed; /* in this scan */

    struct message *message; /* from the last row of TABLE_MESSAGES, or NULL */
    int64_t message_id;
    size_t missing_bytes;
    struct buffer holder; /* the row that awaits the parts */
};

void fetch_complain(struct broker *broker, const struct row *row, const char *why)
{
    const struct row_table *table = &row_tables[row->table];

    broker->stats.rows_skipped++;
    if (!log_limit_allows(&broker->log_limit, broker->env->log, broker->env->now))
        return;
    if (column_is_number(&table->columns[0]))
        log_warning(broker->env->log, "broker: skipped a stored row of %s (%s %lld): %s", table->name,
                    table->columns[0].name, (long long)row->values[0].number, why);
    else
        log_warning(broker->env->log, "broker: skipped a stored row of %s (%s \"%.*s\"): %s", table->name,
                    table->columns[0].name, BYTES_ARG(bytes_first(row->values[0].bytes, LOG_LINE_MAX / 4)), why);
}

struct fetch *fetch_start(struct broker *broker, const struct fetch_handler *handler, void *owner)
{
    struct fetch *fetch = HEAP_NEW(broker->heap, struct fetch);

    if (!fetch)
        return NULL;
    fetch->handler = handler;
    fetch->owner = owner;
    list_append(&broker->journal->fetches.waiting, &fetch->link);
    return fetch;
}

static void forget_message(struct broker *broker, struct fetch *fetch)
{
    message_release(fetch->message, broker->heap);
    fetch->message = NULL;
    fetch->missing_bytes = 0;
}

static void destroy(struct broker *broker, struct fetch *fetch)
{
    link_remove(&fetch->link);
    forget_message(broker, fetch);
    buffer_clear(&fetch->holder, broker->heap);
    heap_free(broker->heap, fetch);
}

void fetch_cancel(struct broker *broker, struct fetch *fetch)
{
    if (fetch && link_is_listed(&fetch->link))
        destroy(broker, fetch);
    else if (fetch)
        fetch->owner = NULL;
}

static size_t next_offset(const struct fetch *fetch)
{
    return message_content(fetch->message).size - fetch->missing_bytes;
}

static struct store_scan describe_parts(const struct fetch *fetch)
{
    struct store_scan scan = {
        .max_bytes = PARTS_PAGE_BYTES,
        .range = ROWS_AT(TABLE_PARTS, NUMBER_VALUE(fetch->message_id)),
    };

    scan.range.first.values[scan.range.first.count++] = NUMBER_VALUE(next_offset(fetch));
    return scan;
}

bool fetches_can_send(const struct broker *broker)
{
    const struct journal *journal = broker->journal;
    size_t limit = MIN(2 + broker->heap->capacity / HEAP_PER_FETCH, (size_t)JOURNAL_FETCHES_MAX);

    return !list_is_empty(&journal->fetches.waiting) && journal->fetches.count < limit && !journal->has_failed;
}

bool fetches_send(struct broker *broker)
{
    struct journal *journal = broker->journal;

    while (fetches_can_send(broker)) {
        struct fetch *fetch = CONTAINER_OF(list_first(&journal->fetches.waiting), struct fetch, link);
        unsigned slot = (journal->fetches.first + journal->fetches.count) % JOURNAL_FETCHES_MAX;
        struct store_scan scan =
            fetch->state == TAKING_PARTS ? describe_parts(fetch) : fetch->handler->describe(broker, fetch->owner);

        scan.tag = slot;
        if (!store_send_scan(journal->channel, &scan))
            return false;
        link_remove(&fetch->link);
        fetch->table = scan.range.table;
        fetch->has_progressed = false;
        journal->fetches.asked[slot] = fetch;
        journal->fetches.count++;
    }
    return true;
}

static bool is_sound_message(const struct broker *broker, const struct value *values)
{
    const struct config_limits *limits = &broker->config->limits;
    struct bytes topic = values[MESSAGE_TOPIC].bytes;
    int64_t first_size = (int64_t)values[MESSAGE_CONTENT].bytes.size;

    return topic.size <= UINT16_MAX && utf8_is_text(topic) && mqtt_topic_is_valid(topic) &&
           !mqtt_topic_is_deeper_than(topic, limits->topic_levels) &&
           value_is_within(values[MESSAGE_CONTENT_SIZE], first_size, MIN(limits->max_packet_bytes, MQTT_VARINT_MAX)) &&
           value_is_within(values[MESSAGE_PROPERTIES_SIZE], 0, values[MESSAGE_CONTENT_SIZE].number) &&
           value_is_within(values[MESSAGE_ID], 1, JOURNAL_ID_MAX) && values[MESSAGE_EXPIRES_AT_MS].number >= 0;
}

static void add_part(struct broker *broker, struct fetch *fetch, struct bytes part)
{
    struct message *message = fetch->message;

    bytes_copy(message->data + message->topic_size + next_offset(fetch), part);
    fetch->missing_bytes -= part.size;
    if (fetch->missing_bytes == 0 &&
        !mqtt_forwarded_is_sound(bytes_first(message_content(message), message->properties_size)))
        forget_message(broker, fetch);
}

static void take_message(struct broker *broker, struct fetch *fetch, const struct value *values)
{
    struct bytes topic = values[MESSAGE_TOPIC].bytes;
    uint32_t content_size = (uint32_t)values[MESSAGE_CONTENT_SIZE].number;
    uint32_t properties_size = (uint32_t)values[MESSAGE_PROPERTIES_SIZE].number;

    forget_message(broker, fetch);
    if (!is_sound_message(broker, values))
        return;
    fetch->message = heap_alloc(broker->heap, sizeof *fetch->message + topic.size + content_size);
    if (!fetch->message) {
        fetch->state = OUT_OF_MEMORY;
        return;
    }
    *fetch->message = (struct message){
        .references = 1,
        .properties_size = properties_size,
        .payload_size = content_size - properties_size,
        .topic_size = (uint16_t)topic.size,
        .expires = journal_instant(broker, values[MESSAGE_EXPIRES_AT_MS].number),
    };
    bytes_copy(fetch->message->data, topic);
    fetch->message_id = values[MESSAGE_ID].number;
    fetch->missing_bytes = content_size;
    add_part(broker, fetch, values[MESSAGE_CONTENT].bytes);
}

static void take_part(struct broker *broker, struct fetch *fetch, const struct value *values)
{
    struct bytes part = values[PART_CONTENT].bytes;

    if (fetch->missing_bytes == 0)
        return;
    fetch->has_progressed = true;
    if (values[PART_MESSAGE].number == fetch->message_id && values[PART_OFFSET].number == (int64_t)next_offset(fetch) &&
        part.size > 0 && part.size <= fetch->missing_bytes)
        add_part(broker, fetch, part);
    else
        forget_message(broker, fetch);
}

static void take_holder(struct broker *broker, struct fetch *fetch, const struct row *row, struct bytes encoded)
{
    int column = row_message_column(&row_tables[row->table]);

    fetch->has_progressed = true;
    if (column < 0 || row->values[column].number != fetch->message_id)
        forget_message(broker, fetch);
    if (fetch->missing_bytes > 0)
        fetch->state = buffer_append(&fetch->holder, broker->heap, encoded) ? AWAITING_PARTS : OUT_OF_MEMORY;
    else if (!fetch->handler->take(broker, fetch->owner, row, fetch->message))
        fetch->state = OUT_OF_MEMORY;
}

static void take_row(struct broker *broker, struct fetch *fetch, struct bytes encoded)
{
    struct row row;

    if (!fetch->owner || !row_parse(encoded, &row))
        return;
    if (fetch->state == TAKING_PARTS && row.table == TABLE_PARTS)
        take_part(broker, fetch, row.values);
    else if (fetch->state == TAKING_ROWS && row.table == TABLE_MESSAGES)
        take_message(broker, fetch, row.values);
    else if (fetch->state == TAKING_ROWS && row.table == fetch->table)
        take_holder(broker, fetch, &row, encoded);
}

/* There are no more parts, whether or not the message is whole. */
static enum fetch_result take_awaiting_holder(struct broker *broker, struct fetch *fetch)
{
    struct row row;
    bool parsed = row_parse(buffer_bytes(&fetch->holder), &row);

    ASSERT(parsed);
    if (fetch->missing_bytes > 0)
        forget_message(broker, fetch);
    return fetch->handler->take(broker, fetch->owner, &row, fetch->message) ? FETCH_PARTIAL : FETCH_NO_MEMORY;
}

static void finish(struct broker *broker, struct fetch *fetch, enum fetch_result result)
{
    const struct fetch_handler *handler = fetch->handler;
    void *owner = fetch->owner;

    destroy(broker, fetch);
    if (owner)
        handler->end(broker, owner, result);
}

static void take_end(struct broker *broker, struct fetch *fetch, enum scan_result result)
{
    bool goes_on = result == SCAN_PARTIAL && fetch->has_progressed;

    if (fetch->state == OUT_OF_MEMORY) {
        finish(broker, fetch, FETCH_NO_MEMORY);
    } else if (!fetch->owner || (result != SCAN_COMPLETE && !goes_on)) {
        finish(broker, fetch, FETCH_FAILED);
    } else if (fetch->state == TAKING_ROWS) {
        finish(broker, fetch, goes_on ? FETCH_PARTIAL : FETCH_COMPLETE);
    } else if (fetch->state == AWAITING_PARTS || (goes_on && fetch->missing_bytes > 0)) {
        fetch->state = TAKING_PARTS;
        list_prepend(&broker->journal->fetches.waiting, &fetch->link);
    } else {
        finish(broker, fetch, take_awaiting_holder(broker, fetch));
    }
}

static struct fetch *take_oldest(struct journal *journal)
{
    struct fetch *fetch = journal->fetches.asked[journal->fetches.first];

    journal->fetches.first = (journal->fetches.first + 1) % JOURNAL_FETCHES_MAX;
    journal->fetches.count--;
    return fetch;
}

void fetches_take_note(struct broker *broker, const struct note *note)
{
    struct journal *journal = broker->journal;

    ASSERT(journal->fetches.count > 0);
    if (note->type == NOTE_ROW) {
        take_row(broker, journal->fetches.asked[journal->fetches.first], note_body(note));
    } else {
        struct store_scan_end end = store_scan_end_of(note);

        ASSERT(end.tag == journal->fetches.first);
        take_end(broker, take_oldest(journal), (enum scan_result)end.result);
    }
}

void fetches_clear(struct broker *broker)
{
    while (broker->journal->fetches.count > 0)
        destroy(broker, take_oldest(broker->journal));
}
