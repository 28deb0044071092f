#include "broker/deposit.h"

bool deposit_is_telemetry(const struct broker *broker, const struct session *sender, struct bytes topic)
{
    struct acl_client who = session_who(sender);
    const struct bytes_list *filters = &broker->config->telemetry.filters;

    for (size_t i = 0; i < filters->count; i++) {
        if (acl_filter_matches(&who, filters->items[i], topic))
            return true;
    }
    return false;
}

/* The store's reserve is for many small rows, and one large message could use it up. */
static bool has_room(const struct journal *journal, size_t size)
{
    const struct store_status *status = &journal->status;

    if (size > JOURNAL_LARGE_BYTES &&
        status->database_used_bytes + journal->sent_bytes + journal->filling_bytes + size >
            status->database_capacity_bytes)
        return false;
    return !journal_is_full(journal);
}

enum broker_refusal deposit_obstacle(const struct broker *broker, const struct deposit *deposit,
                                     const struct publication *publication)
{
    if (broker->journal->has_failed && deposit_leaves_state(deposit))
        return REFUSED_STORE_FAILED;
    if ((deposit->queues || deposit->retains) && !has_room(broker->journal, publication_size(publication)))
        return REFUSED_STORE_FULL;
    return REFUSAL_COUNT;
}

static struct change *put_retained(struct broker *broker, struct message *message, const struct identity *sender)
{
    struct row row = {
        .table = TABLE_RETAINED,
        .values[RETAINED_TOPIC] = BYTES_VALUE(message_topic(message)),
        .values[RETAINED_QOS] = NUMBER_VALUE(message->qos),
        .values[RETAINED_REALM] = NUMBER_VALUE(sender->realm),
        .values[RETAINED_ROLE] = NUMBER_VALUE(sender->role),
        .values[RETAINED_IDENTITY] = BYTES_VALUE(sender->name),
        .values[RETAINED_SERIAL] = NUMBER_VALUE(journal_new_id(broker->journal)),
    };

    return change_put(broker, &row, message);
}

static struct change *delete_retained(struct broker *broker, struct bytes topic)
{
    return change_delete(broker, ROWS_AT(TABLE_RETAINED, BYTES_VALUE(topic)));
}

static struct change *log_telemetry(struct broker *broker, struct message *message, const struct identity *sender)
{
    struct telemetry record = {
        .unix_time_ms = journal_date_ms(broker, broker->env->now),
        .qos = message->qos,
        .retain = message->retain,
        .realm = sender->realm,
        .identity = sender->name,
        .topic = message_topic(message),
        .payload_size = message->payload_size,
    };

    return change_telemetry(broker, &record, message);
}

bool deposit_prepare(struct broker *broker, struct deposit *deposit, struct publication *publication,
                     const struct identity *sender)
{
    if ((deposit->retains || deposit->is_logged) && !publication_keep(publication, broker->heap))
        return false;
    if (deposit->retains)
        deposit->retained = put_retained(broker, publication->kept, sender);
    else if (deposit->clears_retained)
        deposit->retained = delete_retained(broker, publication->content.topic);
    if (deposit->is_logged)
        deposit->telemetry = log_telemetry(broker, publication->kept, sender);
    return (deposit->retained || !(deposit->retains || deposit->clears_retained)) &&
           (deposit->telemetry || !deposit->is_logged);
}

void deposit_undo(struct broker *broker, struct deposit *deposit)
{
    change_free(broker, deposit->retained);
    change_free(broker, deposit->telemetry);
}

uint64_t deposit_commit(struct broker *broker, struct deposit *deposit)
{
    if (deposit->retained)
        journal_add(broker, deposit->retained);
    if (deposit->telemetry)
        journal_add(broker, deposit->telemetry);
    return deposit_leaves_state(deposit) ? journal_charge(broker->journal, 1) : 0;
}

void deposit_forget_retained(struct broker *broker, struct bytes topic)
{
    struct change *change = delete_retained(broker, topic);

    if (change)
        journal_add(broker, change);
}
