#include "broker/report.h"

#include "broker/bridge_queues.h"

/* Of a client id or a topic, so that the cause always fits on the line. */
#define QUOTED_MAX 96

#define QUOTED(text) BYTES_ARG(bytes_first(text, QUOTED_MAX))

static bool may_log(struct broker *broker, enum log_level level, struct log_limit *limit)
{
    return level <= broker->env->log->level && log_limit_allows(limit, broker->env->log, broker->env->now);
}

static void write_line(struct broker *broker, enum log_level level, const struct acl_client *who, struct bytes text)
{
    log_line(broker->env->log, level, "mqtt: %s%.*s, client \"%.*s\": %.*s", realm_prefix(who->identity.realm),
             QUOTED(who->identity.name), QUOTED(who->client_id), BYTES_ARG(text));
}

void report(struct broker *broker, enum log_level level, const struct acl_client *who, const char *format, ...)
{
    uint8_t memory[LOG_LINE_MAX];
    struct writer text = writer_of(memory, sizeof memory);
    va_list arguments;

    if (!may_log(broker, level, &broker->log_limit))
        return;
    va_start(arguments, format);
    write_format_list(&text, format, arguments);
    va_end(arguments);
    write_line(broker, level, who, writer_bytes(&text));
}

const char *report_refusal_text(enum broker_refusal cause)
{
    static const char *const texts[REFUSAL_COUNT] = {
        [REFUSED_PUBLISH_ACL] = "not authorized to publish",
        [REFUSED_PUBLISH_QUEUE_FULL] = "publish refused: a subscriber's queue is full",
        [REFUSED_PUBLISH_MEMORY] = "publish refused: no memory to queue it",
        [REFUSED_RETAIN_QUOTA] = "not retained: over the role's limit on retained messages",
        [REFUSED_RETAIN_MEMORY] = "not retained: out of memory",
        [REFUSED_SUBSCRIBE_ACL] = "not authorized to subscribe",
        [REFUSED_SUBSCRIBE_FILTER] = "subscription refused: not a filter, or deeper than limits.topic_levels",
        [REFUSED_SUBSCRIBE_QUOTA] = "subscription refused: over the role's limits",
        [REFUSED_SUBSCRIBE_MEMORY] = "subscription refused: out of memory",
        [REFUSED_STORE_FULL] = "not stored: the disk is full",
        [REFUSED_STORE_FAILED] = "not stored: the store has failed",
    };

    return texts[cause];
}

void report_refusal(struct broker *broker, const struct session *session, enum broker_refusal cause, struct bytes topic)
{
    struct acl_client who = session_who(session);

    broker->stats.refusals[cause]++;
    report(broker, LOG_WARNING, &who, "\"%.*s\": %s", QUOTED(topic), report_refusal_text(cause));
}

void report_denial(struct broker *broker, const struct acl_client *who, enum broker_refusal cause, struct bytes topic,
                   const struct acl_verdict *verdict)
{
    uint8_t memory[LOG_LINE_MAX];
    struct writer text = writer_of(memory, sizeof memory);

    broker->stats.refusals[cause]++;
    if (!may_log(broker, LOG_WARNING, &broker->log_limit))
        return;
    write_format(&text, "\"%.*s\": %s; ", QUOTED(topic), report_refusal_text(cause));
    acl_explain(&text, broker->config, who, verdict);
    write_line(broker, LOG_WARNING, who, writer_bytes(&text));
}

void report_drop(struct broker *broker, const struct session *session, enum broker_drop cause, struct bytes topic)
{
    static const char *const texts[DROP_COUNT] = {
        [DROPPED_LAGGING] = "it lags, and its buffer is full",
        [DROPPED_QUEUE_FULL] = "its queue is full",
        [DROPPED_EXPIRED] = "the message expired",
        [DROPPED_TOO_LARGE] = "the message is above its maximum packet size",
        [DROPPED_MEMORY] = "out of memory",
        [DROPPED_DENIED] = "it is no longer authorized to receive it",
    };
    enum log_level level = cause == DROPPED_EXPIRED ? LOG_INFO : LOG_WARNING;
    struct acl_client who = session_who(session);
    size_t bridge = bridge_queue_index(broker, &who.identity);
    uint8_t memory[LOG_LINE_MAX];
    struct writer text = writer_of(memory, sizeof memory);

    broker->stats.drops[cause]++;
    if (bridge != NO_BRIDGE && cause != DROPPED_EXPIRED)
        broker->bridge_drops[bridge]++;
    if (!may_log(broker, level, &broker->drop_log_limit))
        return;
    if (topic.size > 0)
        write_format(&text, "dropped a message on \"%.*s\": %s", QUOTED(topic), texts[cause]);
    else
        write_format(&text, "dropped a stored message: %s", texts[cause]);
    write_line(broker, level, &who, writer_bytes(&text));
}
