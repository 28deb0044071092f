/* Cuts a stream of bytes into MQTT packets. Zeroed, it is ready. */
#pragma once

#include "base/buffer.h"
#include "mqtt/packet.h"

struct framer {
    struct buffer input;
    size_t spent; /* of the latest packet, still to be passed over */
};

struct frame {
    struct mqtt_header header;
    struct bytes body;
    bool is_cut; /* it is above the limit, so `body` may end anywhere after a PUBLISH's packet identifier */
};

/* False without memory. */
MUST_USE bool framer_add(struct framer *framer, struct heap *heap, struct bytes data);

/* MQTT_HEADER_COMPLETE gives the next packet, which is borrowed until the next call. */
enum mqtt_framing framer_next(struct framer *framer, struct heap *heap, size_t limit, struct frame *out);

void framer_clear(struct framer *framer, struct heap *heap);
