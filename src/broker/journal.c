#include "broker/journal.h"

#define GROUP_MAX_BYTES  (4 * MIB)
#define GROUP_HEAP_SHARE 128

/* The longest interval that MQTT can express. */
#define INTERVAL_MAX_MS ((int64_t)UINT32_MAX * MS_PER_S)

size_t journal_group_limit(const struct broker *broker)
{
    return MIN(GROUP_MAX_BYTES, broker->heap->capacity / GROUP_HEAP_SHARE);
}

bool journal_is_congested(const struct broker *broker)
{
    const struct journal *journal = broker->journal;
    size_t limit = journal_group_limit(broker);

    return journal->filling_bytes >= limit || journal->sent_bytes >= 2 * limit;
}

static struct change *create(struct broker *broker, enum change_kind kind, size_t size, struct message *message)
{
    struct change *change = heap_alloc(broker->heap, sizeof *change + size);

    if (change)
        *change =
            (struct change){.message = message ? message_share(message) : NULL, .size = (uint32_t)size, .kind = kind};
    return change;
}

static struct writer body_of(struct change *change)
{
    return change ? writer_of(change->body, change->size) : (struct writer){.failed = true};
}

struct change *change_put(struct broker *broker, const struct row *row, struct message *message)
{
    struct change *change = create(broker, CHANGE_PUT, row_size(row), message);
    struct writer out = body_of(change);

    row_write(&out, row);
    return change;
}

struct change *change_delete(struct broker *broker, struct row_range range)
{
    struct change *change = create(broker, CHANGE_DELETE, row_range_size(&range), NULL);
    struct writer out = body_of(change);

    row_range_write(&out, &range);
    return change;
}

struct change *change_telemetry(struct broker *broker, const struct telemetry *record, struct message *message)
{
    struct change *change = create(broker, CHANGE_TELEMETRY, telemetry_size(record), message);
    struct writer out = body_of(change);

    telemetry_write(&out, record);
    return change;
}

void change_free(struct broker *broker, struct change *change)
{
    if (!change)
        return;
    link_remove(&change->link);
    message_release(change->message, broker->heap);
    heap_free(broker->heap, change);
}

uint64_t journal_add(struct broker *broker, struct change *change)
{
    struct journal *journal = broker->journal;

    if (change->kind == CHANGE_TELEMETRY) {
        list_append(&journal->bulk, &change->link);
        journal_charge(journal, message_size(change->message));
    } else {
        list_append(&journal->changes, &change->link);
        if (change->message)
            journal_expect_message(broker, change->message);
    }
    return journal_charge(journal, sizeof *change + change->size);
}

void journal_expect_message(struct broker *broker, struct message *message)
{
    struct journal *journal = broker->journal;
    int64_t expected = -(int64_t)(journal->closed + 1);
    struct change *pin;

    if (message->is_pinned || message->stored_id == expected)
        return;
    message->stored_id = expected;
    journal_charge(journal, JOURNAL_ROW_BYTES + message_size(message));

    /* Without a pin it is written all the same, only in one go. */
    pin = message_size(message) > JOURNAL_LARGE_BYTES ? create(broker, CHANGE_PIN, 0, message) : NULL;
    if (pin)
        list_append(&journal->bulk, &pin->link);
}

static int64_t ms_of(struct instant instant)
{
    return (int64_t)(instant.us / US_PER_MS);
}

/* The platform's date has whole seconds. Ours runs with the monotonic clock, and is kept within that second. */
static int64_t today_ms(struct broker *broker)
{
    struct journal *journal = broker->journal;
    int64_t second_ms = MAX(broker->env->unix_time_s, 1) * MS_PER_S;
    int64_t uptime_ms = ms_of(broker->env->now);
    int64_t date_ms = MIN(MAX(journal->date_at_zero_ms + uptime_ms, second_ms), second_ms + MS_PER_S - 1);

    journal->date_at_zero_ms = date_ms - uptime_ms;
    return date_ms;
}

int64_t journal_date_ms(struct broker *broker, struct instant instant)
{
    if (instant.us == NEVER.us)
        return 0;
    return MAX(today_ms(broker) + ms_of(instant) - ms_of(broker->env->now), 1);
}

struct instant journal_instant(struct broker *broker, int64_t date_ms)
{
    int64_t now_ms = today_ms(broker);

    if (date_ms == 0)
        return NEVER;
    if (date_ms < now_ms)
        return (struct instant){0};
    return instant_plus_ms(broker->env->now, (uint64_t)MIN(date_ms - now_ms, INTERVAL_MAX_MS));
}
