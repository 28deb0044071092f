#include "base/rows.h"

/* clang-format off */
const struct row_table row_tables[TABLE_COUNT] = {
    [TABLE_COUNTERS] = {"counters", .key_count = 1, .columns = {
        [COUNTER_NAME] = {"name", COLUMN_TEXT},
        [COUNTER_VALUE] = {"value", COLUMN_NUMBER},
    }},
    [TABLE_SESSIONS] = {"sessions", .key_count = 1, .columns = {
        [SESSION_ID] = {"id", COLUMN_NUMBER},
        [SESSION_REALM] = {"realm", COLUMN_NUMBER},
        [SESSION_ROLE] = {"role", COLUMN_NUMBER},
        [SESSION_IDENTITY] = {"identity", COLUMN_TEXT},
        [SESSION_CLIENT_ID] = {"client_id", COLUMN_TEXT},
        [SESSION_EXPIRY_INTERVAL_S] = {"expiry_interval_s", COLUMN_NUMBER},
        [SESSION_EXPIRES_AT] = {"expires_at", COLUMN_NUMBER},
        [SESSION_QUEUED_MESSAGES] = {"queued_messages", COLUMN_NUMBER},
        [SESSION_QUEUED_BYTES] = {"queued_bytes", COLUMN_NUMBER},
    }},
    [TABLE_SUBSCRIPTIONS] = {"subscriptions", .key_count = 2, .columns = {
        [SUBSCRIPTION_SESSION] = {"session", COLUMN_NUMBER},
        [SUBSCRIPTION_FILTER] = {"filter", COLUMN_TEXT},
        [SUBSCRIPTION_OPTIONS] = {"options", COLUMN_NUMBER},
        [SUBSCRIPTION_IDENTIFIER] = {"identifier", COLUMN_NUMBER},
    }},
    [TABLE_QUEUE] = {"queue", .key_count = 2, .columns = {
        [QUEUE_SESSION] = {"session", COLUMN_NUMBER},
        [QUEUE_POSITION] = {"position", COLUMN_NUMBER},
        [QUEUE_MESSAGE] = {"message", COLUMN_MESSAGE},
        [QUEUE_QOS] = {"qos", COLUMN_NUMBER},
        [QUEUE_RETAIN] = {"retain", COLUMN_NUMBER},
        [QUEUE_STEP] = {"step", COLUMN_NUMBER},
        [QUEUE_PACKET_ID] = {"packet_id", COLUMN_NUMBER},
        [QUEUE_IDENTIFIERS] = {"identifiers", COLUMN_BLOB},
    }},
    [TABLE_INCOMING] = {"incoming", .key_count = 2, .columns = {
        [INCOMING_SESSION] = {"session", COLUMN_NUMBER},
        [INCOMING_PACKET_ID] = {"packet_id", COLUMN_NUMBER},
    }},
    [TABLE_WILLS] = {"wills", .key_count = 1, .columns = {
        [WILL_SESSION] = {"session", COLUMN_NUMBER},
        [WILL_MESSAGE] = {"message", COLUMN_MESSAGE},
        [WILL_QOS] = {"qos", COLUMN_NUMBER},
        [WILL_RETAIN] = {"retain", COLUMN_NUMBER},
        [WILL_DELAY_S] = {"delay_s", COLUMN_NUMBER},
        [WILL_DUE_AT] = {"due_at", COLUMN_NUMBER},
    }},
    [TABLE_RETAINED] = {"retained", .key_count = 1, .columns = {
        [RETAINED_TOPIC] = {"topic", COLUMN_TEXT},
        [RETAINED_MESSAGE] = {"message", COLUMN_MESSAGE},
        [RETAINED_QOS] = {"qos", COLUMN_NUMBER},
        [RETAINED_REALM] = {"realm", COLUMN_NUMBER},
        [RETAINED_IDENTITY] = {"identity", COLUMN_TEXT},
    }},
    /* A message's content is its properties, then its payload. */
    [TABLE_MESSAGES] = {"messages", .key_count = 1, .of_message = true, .columns = {
        [MESSAGE_ID] = {"id", COLUMN_NUMBER},
        [MESSAGE_TOPIC] = {"topic", COLUMN_TEXT},
        [MESSAGE_EXPIRES_AT] = {"expires_at", COLUMN_NUMBER},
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
