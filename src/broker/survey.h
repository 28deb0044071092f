/* What an operator's commands may see of the broker, and do to it. None of it may be called from inside a packet. */
#pragma once

#include "base/store_notes.h"
#include "broker/desk.h"

/* The one in force. It is borrowed for the turn. */
const struct config *survey_config(const struct broker *broker);

/* False without a disk. */
bool survey_store(const struct broker *broker, struct store_status *status);

enum survey_fate {
    SURVEY_STORED, /* or there is no disk to wait for */
    SURVEY_PENDING,
    SURVEY_LOST,
};

/* Stands for all that has changed so far. */
uint64_t survey_ticket(struct broker *broker);
enum survey_fate survey_fate_of(const struct broker *broker, uint64_t ticket);
