#include "backbone/wire.h"

#include "base/utf8.h"
#include "config/bridges.h"
#include "mqtt/topic.h"

enum {
    ITEM_MESSAGE = 1,
    ITEM_ARRIVAL,
};

enum {
    FLAG_QOS_MASK = 3,
    FLAG_RETAIN = 1 << 2,
    FLAG_EXPIRES = 1 << 3,
    FLAG_HOPS_SHIFT = 4,
};

/* Without what varies. */
#define MESSAGE_SIZE 21
#define ARRIVAL_SIZE 13

static bool read_message(struct reader *in, struct wire_message *out)
{
    struct mqtt_content *content = &out->content;
    struct bytes properties;
    uint8_t flags;

    out->id = read_le64(in);
    flags = read_u8(in);
    out->qos = flags & FLAG_QOS_MASK;
    out->retain = flags & FLAG_RETAIN;
    out->hops = flags >> FLAG_HOPS_SHIFT;
    out->expires_us = flags & FLAG_EXPIRES ? read_le64(in) : 0;
    out->assignments = read_bytes(in, (size_t)read_le16(in) * WIRE_ASSIGNMENT_SIZE);
    content->topic = read_prefixed16(in);
    properties = read_prefixed32(in);
    content->properties = (struct mqtt_forwarded){.size = properties.size, .run_count = 1, .runs = {properties}};
    content->payload = read_prefixed32(in);

    return !in->failed && out->qos <= 2 && out->expires_us <= WIRE_TIME_MAX_US &&
           out->assignments.size <= (size_t)WIRE_ASSIGNMENTS_MAX * WIRE_ASSIGNMENT_SIZE &&
           utf8_is_text(content->topic) && mqtt_topic_is_valid(content->topic) && mqtt_forwarded_is_sound(properties);
}

static bool read_arrival(struct reader *in, struct wire_arrival *out)
{
    uint64_t stamp = read_le64(in);

    out->stamp = (int64_t)stamp;
    out->identity.realm = read_u8(in);
    out->identity.role = read_u8(in);
    out->identity.name = read_prefixed8(in);
    out->client_id = read_prefixed16(in);
    return !in->failed && stamp <= WIRE_TIME_MAX_US && out->identity.realm <= REALM_ANONYMOUS &&
           out->identity.role < ROLE_COUNT;
}

bool wire_read_item(struct reader *items, struct wire_item *out)
{
    uint8_t type = read_u8(items);

    out->is_arrival = type == ITEM_ARRIVAL;
    if (out->is_arrival)
        return read_arrival(items, &out->arrival);
    return type == ITEM_MESSAGE && read_message(items, &out->message);
}

struct wire_assignment wire_read_assignment(struct reader *assignments)
{
    uint64_t group = read_le64(assignments);

    return (struct wire_assignment){group, read_le64(assignments)};
}

struct wire_claim wire_read_claim(struct reader *claims)
{
    struct wire_claim claim;

    claim.group = read_le64(claims);
    claim.members_online = read_le32(claims);
    claim.filter = read_prefixed16(claims);
    return claim;
}

static bool read_beat(struct reader *in, struct wire_record *out)
{
    out->beat.name = read_prefixed8(in);
    out->beat.claims = BYTES(in->next, in->left);
    for (size_t count = 0; in->left > 0; count++) {
        struct bytes filter = wire_read_claim(in).filter;

        if (count == WIRE_ASSIGNMENTS_MAX || !utf8_is_text(filter) || !mqtt_filter_is_valid(filter))
            return false;
    }
    return !in->failed && config_is_bridge_name(out->beat.name);
}

bool wire_parse_record(struct bytes input, struct wire_record *out)
{
    struct reader in = reader_of(input);
    uint8_t version = read_u8(&in);

    out->head.kind = read_u8(&in);
    out->head.origin = read_le64(&in);
    out->head.boot = read_le64(&in);
    if (version != WIRE_VERSION || out->head.origin == 0)
        return false;

    switch (out->head.kind) {
    case WIRE_BATCH:
        out->batch.floor = read_le64(&in);
        out->batch.number = read_le64(&in);
        out->batch.needs_state = read_le64(&in);
        out->batch.items = read_rest(&in);
        return !in.failed;
    case WIRE_RETAINED:
        out->aware_of = read_le64(&in);
        return read_message(&in, &out->retained) && reader_finished(&in);
    case WIRE_REVOCATION:
        out->aware_of = read_le64(&in);
        return revocation_parse(read_rest(&in), &out->revocation);
    case WIRE_BEAT:
        return read_beat(&in, out);
    default:
        return false;
    }
}

void wire_write_head(struct writer *out, const struct wire_head *head)
{
    write_u8(out, WIRE_VERSION);
    write_u8(out, (uint8_t)head->kind);
    write_le64(out, head->origin);
    write_le64(out, head->boot);
}

void wire_write_batch(struct writer *out, const struct wire_batch *batch)
{
    write_le64(out, batch->floor);
    write_le64(out, batch->number);
    write_le64(out, batch->needs_state);
}

void wire_write_assignment(struct writer *out, struct wire_assignment assignment)
{
    write_le64(out, assignment.group);
    write_le64(out, assignment.node);
}

void wire_write_claim(struct writer *out, const struct wire_claim *claim)
{
    write_le64(out, claim->group);
    write_le32(out, claim->members_online);
    write_prefixed16(out, claim->filter);
}

size_t wire_message_size(const struct wire_message *message)
{
    const struct mqtt_content *content = &message->content;

    return MESSAGE_SIZE + (message->expires_us > 0 ? sizeof message->expires_us : 0) + message->assignments.size +
           content->topic.size + content->properties.size + content->payload.size;
}

void wire_write_message(struct writer *out, const struct wire_message *message)
{
    const struct mqtt_content *content = &message->content;

    write_le64(out, message->id);
    write_u8(out, (uint8_t)(message->qos | (message->retain ? FLAG_RETAIN : 0) |
                            (message->expires_us > 0 ? FLAG_EXPIRES : 0) | message->hops << FLAG_HOPS_SHIFT));
    if (message->expires_us > 0)
        write_le64(out, message->expires_us);
    write_le16(out, (uint16_t)(message->assignments.size / WIRE_ASSIGNMENT_SIZE));
    write_bytes(out, message->assignments);
    write_prefixed16(out, content->topic);
    write_be32(out, (uint32_t)content->properties.size);
    mqtt_write_forwarded(out, &content->properties);
    write_be32(out, (uint32_t)content->payload.size);
    write_bytes(out, content->payload);
}

size_t wire_item_size(const struct wire_item *item)
{
    if (item->is_arrival)
        return 1 + ARRIVAL_SIZE + item->arrival.identity.name.size + item->arrival.client_id.size;
    return 1 + wire_message_size(&item->message);
}

void wire_write_item(struct writer *out, const struct wire_item *item)
{
    const struct wire_arrival *arrival = &item->arrival;

    write_u8(out, item->is_arrival ? ITEM_ARRIVAL : ITEM_MESSAGE);
    if (!item->is_arrival) {
        wire_write_message(out, &item->message);
        return;
    }
    write_le64(out, (uint64_t)arrival->stamp);
    write_u8(out, (uint8_t)arrival->identity.realm);
    write_u8(out, (uint8_t)arrival->identity.role);
    write_u8(out, (uint8_t)arrival->identity.name.size);
    write_bytes(out, arrival->identity.name);
    write_prefixed16(out, arrival->client_id);
}
