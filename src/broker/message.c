#include "broker/message.h"

struct message *publication_keep(struct publication *publication, struct heap *heap)
{
    const struct mqtt_content *content = &publication->content;
    size_t size = publication_size(publication);
    struct message *message;
    struct writer out;

    if (publication->kept)
        return publication->kept;
    message = heap_alloc(heap, size);
    if (!message)
        return NULL;

    *message = (struct message){
        .references = 1,
        .properties_size = (uint32_t)content->properties.size,
        .payload_size = (uint32_t)content->payload.size,
        .topic_size = (uint16_t)content->topic.size,
        .qos = publication->qos,
        .retain = publication->retain,
        .expires = publication->expires,
    };
    out = writer_of(message->data, size - sizeof *message);
    write_bytes(&out, content->topic);
    mqtt_write_publish_tail(&out, content, MQTT_VERSION_5);
    publication->kept = message;
    return message;
}

struct publication publication_of(struct message *message)
{
    struct bytes properties = BYTES(message->data + message->topic_size, message->properties_size);

    return (struct publication){
        .content.topic = message_topic(message),
        .content.payload = message_tail(message, message->payload_size),
        .content.properties = {.size = properties.size, .run_count = 1, .runs = {properties}},
        .qos = message->qos,
        .retain = message->retain,
        .expires = message->expires,
        .kept = message,
    };
}
