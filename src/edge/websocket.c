#include "edge/websocket.h"

#include "base/reader.h"

#define FLAG_FIN       0x80
#define FLAGS_RESERVED 0x70
#define OPCODE_MASK    0x0f
#define OPCODE_CONTROL 0x08

#define FLAG_MASKED 0x80
#define LENGTH_MASK 0x7f
#define LENGTH_16   126
#define LENGTH_64   127

/* Whether a frame that starts with these two bytes may come next. */
static bool is_allowed(const struct websocket_reader *reader, uint8_t first, uint8_t second)
{
    if ((first & FLAGS_RESERVED) || !(second & FLAG_MASKED)) /* RFC 6455 5.1, 5.2 */
        return false;

    switch (first & OPCODE_MASK) {
    case WEBSOCKET_BINARY:
        return !reader->in_message;
    case WEBSOCKET_CONTINUATION:
        return reader->in_message;
    case WEBSOCKET_CLOSE:
    case WEBSOCKET_PING:
    case WEBSOCKET_PONG: /* RFC 6455 5.5 */
        return (first & FLAG_FIN) && (second & LENGTH_MASK) <= WEBSOCKET_MAX_CONTROL_SIZE;
    default: /* text too: MQTT-6.0.0-1 */
        return false;
    }
}

static struct websocket_event read_header(struct websocket_reader *reader, struct bytes input)
{
    struct bytes added = bytes_first(input, WEBSOCKET_MAX_HEADER_SIZE - reader->held_size);
    struct reader in = reader_of(BYTES(reader->held, reader->held_size + added.size));

    bytes_copy(reader->held + reader->held_size, added);
    reader->held_size += added.size;

    uint8_t first = read_u8(&in);
    uint8_t second = read_u8(&in);
    uint64_t length = second & LENGTH_MASK;

    if (!in.failed && !is_allowed(reader, first, second))
        return (struct websocket_event){.kind = WEBSOCKET_EVENT_MALFORMED, .taken = added.size};
    if (length == LENGTH_16)
        length = read_be16(&in);
    else if (length == LENGTH_64)
        length = read_be64(&in);
    read_copy(&in, reader->mask, sizeof reader->mask);

    if (length > INT64_MAX)
        return (struct websocket_event){.kind = WEBSOCKET_EVENT_MALFORMED, .taken = added.size};
    if (!in.failed) {
        reader->opcode = first & OPCODE_MASK;
        reader->payload_left = length;
        reader->in_payload = true;
        reader->held_size = 0;
        if (!(reader->opcode & OPCODE_CONTROL))
            reader->in_message = !(first & FLAG_FIN);
    }
    return (struct websocket_event){.taken = added.size - in.left};
}

static void unmask(struct websocket_reader *reader, uint8_t *data, size_t size)
{
    uint32_t mask = load_le32(reader->mask);
    size_t done = 0;

    for (; size - done >= sizeof mask; done += sizeof mask)
        store_le32(data + done, load_le32(data + done) ^ mask);
    for (; done < size; done++) {
        data[done] ^= (uint8_t)mask;
        mask = __builtin_rotateright32(mask, 8);
    }
    store_le32(reader->mask, mask);
}

static void read_payload(struct websocket_reader *reader, uint8_t *data, size_t size, struct websocket_event *event)
{
    size = (size_t)MIN((uint64_t)size, reader->payload_left);
    unmask(reader, data, size);
    reader->payload_left -= size;
    reader->in_payload = reader->payload_left > 0;
    event->taken += size;

    if (!(reader->opcode & OPCODE_CONTROL)) {
        event->kind = size > 0 ? WEBSOCKET_EVENT_DATA : WEBSOCKET_EVENT_NONE;
        event->payload = BYTES(data, size);
        return;
    }

    bytes_copy(reader->held + reader->held_size, BYTES(data, size));
    reader->held_size += size;
    if (reader->in_payload)
        return;
    if (reader->opcode != WEBSOCKET_PONG)
        event->kind = reader->opcode == WEBSOCKET_PING ? WEBSOCKET_EVENT_PING : WEBSOCKET_EVENT_CLOSE;
    event->payload = BYTES(reader->held, reader->held_size);
    reader->held_size = 0;
}

struct websocket_event websocket_read(struct websocket_reader *reader, uint8_t *data, size_t size)
{
    struct websocket_event event = {0};

    if (!reader->in_payload)
        event = read_header(reader, BYTES(data, size));
    if (reader->in_payload)
        read_payload(reader, data + event.taken, size - event.taken, &event);
    return event;
}

void websocket_write_header(struct writer *out, enum websocket_opcode opcode, size_t payload_size)
{
    write_u8(out, FLAG_FIN | opcode);
    if (payload_size < LENGTH_16) {
        write_u8(out, (uint8_t)payload_size);
    } else if (payload_size <= UINT16_MAX) {
        write_u8(out, LENGTH_16);
        write_be16(out, (uint16_t)payload_size);
    } else {
        write_u8(out, LENGTH_64);
        write_be64(out, payload_size);
    }
}
