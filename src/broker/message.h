/* A message that has to outlive the packet it came in. There is one copy, however many queues hold it. */
#pragma once

#include "base/heap.h"
#include "base/instant.h"
#include "mqtt/write.h"

struct message {
    uint32_t references;
    uint32_t properties_size;
    uint32_t payload_size;
    uint16_t topic_size;
    uint8_t qos;
    bool retain : 1;
    bool is_pinned : 1; /* in the store, so that its id there holds from one group to the next */
    int64_t stored_id;  /* see group.h. Below 0, it is the ticket of the group that expects it. */
    struct instant expires;
    uint8_t data[]; /* the topic, the forwarded properties and the payload */
};

/* A message while it is being routed. It borrows its content until somebody needs to keep it. */
struct publication {
    struct mqtt_content content;
    uint8_t qos;
    bool retain;
    struct instant expires;
    struct message *kept; /* one reference, or NULL */
};

/* The size that its message has, or would have. */
static inline size_t publication_size(const struct publication *publication)
{
    const struct mqtt_content *content = &publication->content;

    return sizeof(struct message) + content->topic.size + content->properties.size + content->payload.size;
}

/* Returns `kept`, which is made on the first call. NULL without memory. */
MUST_USE struct message *publication_keep(struct publication *publication, struct heap *heap);

/* Borrows from the message, and takes no reference. */
struct publication publication_of(struct message *message);

static inline size_t message_size(const struct message *message)
{
    return sizeof *message + message->topic_size + message->properties_size + message->payload_size;
}

static inline struct bytes message_topic(const struct message *message)
{
    return BYTES(message->data, message->topic_size);
}

/* The last `count` bytes of a PUBLISH of this message, if they are within its tail (mqtt/write.h). */
static inline struct bytes message_tail(const struct message *message, size_t count)
{
    return BYTES((const uint8_t *)message + message_size(message) - count, count);
}

/* Its properties and its payload. */
static inline struct bytes message_content(const struct message *message)
{
    return message_tail(message, (size_t)message->properties_size + message->payload_size);
}

static inline bool message_has_expired(const struct message *message, struct instant now)
{
    return message->expires.us < now.us;
}

static inline struct message *message_share(struct message *message)
{
    message->references++;
    return message;
}

/* Accepts NULL. */
static inline void message_release(struct message *message, struct heap *heap)
{
    if (message && --message->references == 0)
        heap_free(heap, message);
}
