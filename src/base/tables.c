#include "base/rows.h"

/* clang-format off */
const struct row_table row_tables[TABLE_COUNT] = {
    [TABLE_COUNTERS] = {"counters", .key_count = 1, .columns = {
        [COUNTER_NAME] = {"name", COLUMN_TEXT},
        [COUNTER_VALUE] = {"value", COLUMN_NUMBER},
    }},
    /* Its expiry and its will's delay count from left_at_ms, or from the next boot if that is 0. One without a
     * client id has ended, and its queue is being handed on to the other members of its share groups. */
    [TABLE_SESSIONS] = {"sessions", .key_count = 1, .columns = {
        [SESSION_ID] = {"id", COLUMN_NUMBER},
        [SESSION_REALM] = {"realm", COLUMN_NUMBER},
        [SESSION_ROLE] = {"role", COLUMN_NUMBER},
        [SESSION_IDENTITY] = {"identity", COLUMN_TEXT},
        [SESSION_CLIENT_ID] = {"client_id", COLUMN_TEXT},
        [SESSION_EXPIRY_INTERVAL_S] = {"expiry_interval_s", COLUMN_NUMBER},
        [SESSION_LEFT_AT_MS] = {"left_at_ms", COLUMN_NUMBER},
    }},
    [TABLE_SUBSCRIPTIONS] = {"subscriptions", .key_count = 2, .columns = {
        [SUBSCRIPTION_SESSION] = {"session", COLUMN_NUMBER},
        [SUBSCRIPTION_FILTER] = {"filter", COLUMN_TEXT},
        [SUBSCRIPTION_QOS] = {"qos", COLUMN_NUMBER},
        [SUBSCRIPTION_NO_LOCAL] = {"no_local", COLUMN_NUMBER},
        [SUBSCRIPTION_RETAIN_AS_PUBLISHED] = {"retain_as_published", COLUMN_NUMBER},
        [SUBSCRIPTION_IDENTIFIER] = {"identifier", COLUMN_NUMBER},
    }},
    /* Subscription identifiers are 32 bits each, little-endian. The size is what counts for the quota. */
    [TABLE_QUEUE] = {"queue", .key_count = 2, .columns = {
        [QUEUE_SESSION] = {"session", COLUMN_NUMBER},
        [QUEUE_POSITION] = {"position", COLUMN_NUMBER},
        [QUEUE_MESSAGE] = {"message", COLUMN_MESSAGE},
        [QUEUE_QOS] = {"qos", COLUMN_NUMBER},
        [QUEUE_RETAIN] = {"retain", COLUMN_NUMBER},
        [QUEUE_IDENTIFIERS] = {"identifiers", COLUMN_BLOB},
        [QUEUE_SIZE] = {"size", COLUMN_NUMBER},
        [QUEUE_EXPIRES_AT_MS] = {"expires_at_ms", COLUMN_NUMBER},
    }},
    [TABLE_BACKLOGS] = {"backlogs", .key_count = 1, .columns = {
        [BACKLOG_SESSION] = {"session", COLUMN_NUMBER},
        [BACKLOG_MESSAGES] = {"messages", COLUMN_NUMBER},
        [BACKLOG_BYTES] = {"bytes", COLUMN_NUMBER},
        [BACKLOG_MAY_EXPIRE] = {"may_expire", COLUMN_NUMBER},
    }},
    /* It is owed the retained messages whose serial is below its position. */
    [TABLE_SCANS] = {"scans", .key_count = 2, .columns = {
        [SCAN_SESSION] = {"session", COLUMN_NUMBER},
        [SCAN_POSITION] = {"position", COLUMN_NUMBER},
        [SCAN_FILTER] = {"filter", COLUMN_TEXT},
    }},
    /* It starts as a row of the queue does. The message is 0 once PUBREC has come. */
    [TABLE_OUTGOING] = {"outgoing", .key_count = 2, .columns = {
        [OUTGOING_SESSION] = {"session", COLUMN_NUMBER},
        [OUTGOING_POSITION] = {"position", COLUMN_NUMBER},
        [OUTGOING_MESSAGE] = {"message", COLUMN_MESSAGE},
        [OUTGOING_QOS] = {"qos", COLUMN_NUMBER},
        [OUTGOING_RETAIN] = {"retain", COLUMN_NUMBER},
        [OUTGOING_IDENTIFIERS] = {"identifiers", COLUMN_BLOB},
        [OUTGOING_PACKET_ID] = {"packet_id", COLUMN_NUMBER},
    }},
    [TABLE_INCOMING] = {"incoming", .key_count = 2, .columns = {
        [INCOMING_SESSION] = {"session", COLUMN_NUMBER},
        [INCOMING_PACKET_ID] = {"packet_id", COLUMN_NUMBER},
    }},
    /* The expiry interval is -1 for a will that has none. */
    [TABLE_WILLS] = {"wills", .key_count = 1, .columns = {
        [WILL_SESSION] = {"session", COLUMN_NUMBER},
        [WILL_MESSAGE] = {"message", COLUMN_MESSAGE},
        [WILL_QOS] = {"qos", COLUMN_NUMBER},
        [WILL_RETAIN] = {"retain", COLUMN_NUMBER},
        [WILL_DELAY_S] = {"delay_s", COLUMN_NUMBER},
        [WILL_EXPIRY_INTERVAL_S] = {"expiry_interval_s", COLUMN_NUMBER},
    }},
    [TABLE_RETAINED] = {"retained", .key_count = 1, .columns = {
        [RETAINED_TOPIC] = {"topic", COLUMN_TEXT},
        [RETAINED_MESSAGE] = {"message", COLUMN_MESSAGE},
        [RETAINED_QOS] = {"qos", COLUMN_NUMBER},
        [RETAINED_REALM] = {"realm", COLUMN_NUMBER},
        [RETAINED_ROLE] = {"role", COLUMN_NUMBER},
        [RETAINED_IDENTITY] = {"identity", COLUMN_TEXT},
        [RETAINED_SERIAL] = {"serial", COLUMN_NUMBER},
    }},
    /* A message's content is its properties, then its payload. */
    [TABLE_MESSAGES] = {"messages", .key_count = 1, .of_message = true, .columns = {
        [MESSAGE_ID] = {"id", COLUMN_NUMBER},
        [MESSAGE_TOPIC] = {"topic", COLUMN_TEXT},
        [MESSAGE_EXPIRES_AT_MS] = {"expires_at_ms", COLUMN_NUMBER},
        [MESSAGE_PROPERTIES_SIZE] = {"properties_size", COLUMN_NUMBER},
        [MESSAGE_CONTENT_SIZE] = {"content_size", COLUMN_NUMBER},
        [MESSAGE_CONTENT] = {"content", COLUMN_BLOB},
    }},
    [TABLE_PARTS] = {"parts", .key_count = 2, .of_message = true, .columns = {
        [PART_MESSAGE] = {"message", COLUMN_NUMBER},
        [PART_OFFSET] = {"start", COLUMN_NUMBER},
        [PART_CONTENT] = {"content", COLUMN_BLOB},
    }},
    [TABLE_PINS] = {"pins", .key_count = 1, .columns = {
        [PIN_MESSAGE] = {"message", COLUMN_MESSAGE},
    }},
    [TABLE_DEVICES] = {"devices", .key_count = 2, .columns = {
        [DEVICE_REALM] = {"realm", COLUMN_NUMBER},
        [DEVICE_IDENTITY] = {"identity", COLUMN_TEXT},
        [DEVICE_FIRST_SEEN_AT] = {"first_seen_at", COLUMN_NUMBER},
        [DEVICE_LAST_SEEN_AT] = {"last_seen_at", COLUMN_NUMBER},
    }},
};
/* clang-format on */
