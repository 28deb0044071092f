/* The broker's log lines and counters. Every line names its client, and their rate is limited. */
#pragma once

#include "broker/session.h"

PRINTF(4, 5)
void report(struct broker *broker, enum log_level level, const struct acl_client *who, const char *format, ...);

/* `topic` is the name or the filter in question, or empty for a message that was not read from the disk. */
void report_refusal(struct broker *broker, const struct session *session, enum broker_refusal cause,
                    struct bytes topic);
void report_drop(struct broker *broker, const struct session *session, enum broker_drop cause, struct bytes topic);

/* A refusal by the ACL, with the rule that decided. */
void report_denial(struct broker *broker, const struct acl_client *who, enum broker_refusal cause, struct bytes topic,
                   const struct acl_verdict *verdict);

/* For reason strings too. */
const char *report_refusal_text(enum broker_refusal cause);
