/* The tables that hold the broker's state, and the index of each column. tables.c gives names and types.
 *
 * The broker decides what they mean. Times are dates, in seconds since 1970, and 0 is never. The ids of
 * sessions and messages start at 1 and are never used twice. A change here is a new schema version.
 */
#pragma once

#define TABLES_VERSION 1

enum table_id {
    TABLE_COUNTERS,      /* such as the next ids */
    TABLE_SESSIONS,      /* the persistent ones */
    TABLE_SUBSCRIPTIONS, /* of those sessions */
    TABLE_QUEUE,         /* what waits for a session, or is in flight to it */
    TABLE_INCOMING,      /* QoS 2 publishes from a session whose PUBREL has not come */
    TABLE_WILLS,
    TABLE_RETAINED,
    TABLE_MESSAGES, /* each once, however many rows hold it */
    TABLE_PARTS,    /* what follows the first ROW_PART_SIZE bytes of a message's content */
    TABLE_PINS,     /* holds a message that is written over several groups. Emptied at each start. */
    TABLE_DEVICES,  /* every identity that has connected */
    TABLE_COUNT,
};

/* clang-format off */
enum { COUNTER_NAME, COUNTER_VALUE };
enum { SESSION_ID, SESSION_REALM, SESSION_ROLE, SESSION_IDENTITY, SESSION_CLIENT_ID, SESSION_EXPIRY_INTERVAL_S,
       SESSION_EXPIRES_AT, SESSION_QUEUED_MESSAGES, SESSION_QUEUED_BYTES };
enum { SUBSCRIPTION_SESSION, SUBSCRIPTION_FILTER, SUBSCRIPTION_OPTIONS, SUBSCRIPTION_IDENTIFIER };
enum { QUEUE_SESSION, QUEUE_POSITION, QUEUE_MESSAGE, QUEUE_QOS, QUEUE_RETAIN, QUEUE_STEP, QUEUE_PACKET_ID,
       QUEUE_IDENTIFIERS };
enum { INCOMING_SESSION, INCOMING_PACKET_ID };
enum { WILL_SESSION, WILL_MESSAGE, WILL_QOS, WILL_RETAIN, WILL_DELAY_S, WILL_DUE_AT };
enum { RETAINED_TOPIC, RETAINED_MESSAGE, RETAINED_QOS, RETAINED_REALM, RETAINED_IDENTITY };
enum { MESSAGE_ID, MESSAGE_TOPIC, MESSAGE_EXPIRES_AT, MESSAGE_PROPERTIES_SIZE, MESSAGE_CONTENT_SIZE, MESSAGE_CONTENT };
enum { PART_MESSAGE, PART_OFFSET, PART_CONTENT };
enum { PIN_MESSAGE };
enum { DEVICE_REALM, DEVICE_IDENTITY, DEVICE_FIRST_SEEN_AT, DEVICE_LAST_SEEN_AT };
/* clang-format on */
