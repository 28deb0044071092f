/* The tables that hold the broker's state, and the index of each column. tables.c gives names and types.
 *
 * The broker decides what they mean. Times are dates since 1970, in seconds unless they end in _ms, and 0 is
 * none. Ids, positions and serials all come from one counter that starts at 1, so none is ever used twice.
 * A change here is a new schema version.
 */
#pragma once

#define TABLES_VERSION 1

#define COUNTER_NEXT_ID "next_id"

enum table_id {
    TABLE_COUNTERS,      /* such as the next id */
    TABLE_SESSIONS,      /* the persistent ones, and those that have a will */
    TABLE_SUBSCRIPTIONS, /* of those sessions */
    TABLE_QUEUE,         /* what waits for a session */
    TABLE_BACKLOGS,      /* the size of each queue that is not empty, so that no boot has to read the queues */
    TABLE_SCANS,         /* subscriptions that have yet to be sent their retained messages */
    TABLE_OUTGOING,      /* what is in flight to a session */
    TABLE_INCOMING,      /* QoS 2 publishes from a session whose PUBREL has not come */
    TABLE_WILLS,
    TABLE_RETAINED,
    TABLE_MESSAGES, /* each once, however many rows hold it */
    TABLE_PARTS,    /* what follows the first ROW_PART_SIZE bytes of a message's content */
    TABLE_PINS,     /* holds a message that is written over several groups. The broker empties it at each start. */
    TABLE_DEVICES,  /* every identity that has connected */
    TABLE_COUNT,
};

/* clang-format off */
enum { COUNTER_NAME, COUNTER_VALUE };
enum { SESSION_ID, SESSION_REALM, SESSION_ROLE, SESSION_IDENTITY, SESSION_CLIENT_ID, SESSION_EXPIRY_INTERVAL_S,
       SESSION_LEFT_AT_MS };
enum { SUBSCRIPTION_SESSION, SUBSCRIPTION_FILTER, SUBSCRIPTION_QOS, SUBSCRIPTION_NO_LOCAL,
       SUBSCRIPTION_RETAIN_AS_PUBLISHED, SUBSCRIPTION_IDENTIFIER };
enum { QUEUE_SESSION, QUEUE_POSITION, QUEUE_MESSAGE, QUEUE_QOS, QUEUE_RETAIN, QUEUE_IDENTIFIERS, QUEUE_SIZE,
       QUEUE_EXPIRES_AT_MS };
enum { BACKLOG_SESSION, BACKLOG_MESSAGES, BACKLOG_BYTES, BACKLOG_MAY_EXPIRE };
enum { SCAN_SESSION, SCAN_POSITION, SCAN_FILTER };
enum { OUTGOING_SESSION, OUTGOING_POSITION, OUTGOING_MESSAGE, OUTGOING_QOS, OUTGOING_RETAIN, OUTGOING_IDENTIFIERS,
       OUTGOING_PACKET_ID };
enum { INCOMING_SESSION, INCOMING_PACKET_ID };
enum { WILL_SESSION, WILL_MESSAGE, WILL_QOS, WILL_RETAIN, WILL_DELAY_S, WILL_EXPIRY_INTERVAL_S };
enum { RETAINED_TOPIC, RETAINED_MESSAGE, RETAINED_QOS, RETAINED_REALM, RETAINED_ROLE, RETAINED_IDENTITY,
       RETAINED_SERIAL };
enum { MESSAGE_ID, MESSAGE_TOPIC, MESSAGE_EXPIRES_AT_MS, MESSAGE_PROPERTIES_SIZE, MESSAGE_CONTENT_SIZE,
       MESSAGE_CONTENT };
enum { PART_MESSAGE, PART_OFFSET, PART_CONTENT };
enum { PIN_MESSAGE };
enum { DEVICE_REALM, DEVICE_IDENTITY, DEVICE_FIRST_SEEN_AT, DEVICE_LAST_SEEN_AT };
/* clang-format on */
