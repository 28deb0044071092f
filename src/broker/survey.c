#include "broker/survey.h"

#include "broker/journal.h"

const struct config *survey_config(const struct broker *broker)
{
    return broker->config;
}

bool survey_store(const struct broker *broker, struct store_status *status)
{
    const struct journal *journal = broker->journal;

    if (!journal)
        return false;
    *status = journal->status;
    if (journal->has_failed)
        status->state = STORE_FAILED;
    else if (journal->restore)
        status->state = STORE_LOADING;
    return true;
}

uint64_t survey_ticket(struct broker *broker)
{
    return broker->journal ? journal_charge(broker->journal, 1) : 0;
}

enum survey_fate survey_fate_of(const struct broker *broker, uint64_t ticket)
{
    if (!broker->journal || journal_is_durable(broker->journal, ticket))
        return SURVEY_STORED;
    return broker->journal->has_failed ? SURVEY_LOST : SURVEY_PENDING;
}
