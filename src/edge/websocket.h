/* WebSocket frames (RFC 6455 section 5), on the server's side.
 *
 * MQTT pays no heed to frame boundaries, so payload is handed on as it arrives, and a frame of any
 * length costs no memory.
 */
#pragma once

#include "base/writer.h"

#define WEBSOCKET_MAX_HEADER_SIZE  14
#define WEBSOCKET_MAX_CONTROL_SIZE 125

enum websocket_opcode {
    WEBSOCKET_CONTINUATION = 0,
    WEBSOCKET_BINARY = 2,
    WEBSOCKET_CLOSE = 8,
    WEBSOCKET_PING = 9,
    WEBSOCKET_PONG = 10,
};

enum websocket_status {
    WEBSOCKET_NORMAL_CLOSURE = 1000,
    WEBSOCKET_PROTOCOL_ERROR = 1002,
};

/* Zeroed, it stands between two messages. */
struct websocket_reader {
    uint64_t payload_left;
    uint8_t mask[4]; /* rotated, so that its first byte is for the next one of the payload */
    uint8_t opcode;
    bool in_payload;
    bool in_message; /* a fragment without FIN has been seen */
    uint8_t held_size;
    uint8_t held[WEBSOCKET_MAX_CONTROL_SIZE]; /* the start of a header, or of a control frame's payload */
};

enum websocket_event_kind {
    WEBSOCKET_EVENT_NONE,
    WEBSOCKET_EVENT_DATA,
    WEBSOCKET_EVENT_PING,
    WEBSOCKET_EVENT_CLOSE,
    WEBSOCKET_EVENT_MALFORMED,
};

struct websocket_event {
    enum websocket_event_kind kind;
    size_t taken;         /* from the input */
    struct bytes payload; /* valid until the next call */
};

/* Takes at least one byte, and unmasks in place. `size` is above 0. */
struct websocket_event websocket_read(struct websocket_reader *reader, uint8_t *data, size_t size);

/* True if the reader may be dropped, and replaced by a zeroed one. */
static inline bool websocket_reader_is_idle(const struct websocket_reader *reader)
{
    return !reader->in_payload && !reader->in_message && reader->held_size == 0;
}

void websocket_write_header(struct writer *out, enum websocket_opcode opcode, size_t payload_size);
