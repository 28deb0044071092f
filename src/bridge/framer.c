#include "bridge/framer.h"

/* A fixed header, the longest topic, and a packet identifier. */
#define HEAD_MAX (MQTT_HEADER_MAX + 2 * sizeof(uint16_t) + UINT16_MAX)

bool framer_add(struct framer *framer, struct heap *heap, struct bytes data)
{
    return data.size == 0 || buffer_append(&framer->input, heap, data);
}

enum mqtt_framing framer_next(struct framer *framer, struct heap *heap, size_t limit, struct frame *out)
{
    size_t passed = MIN(framer->spent, buffer_size(&framer->input));
    enum mqtt_framing framing;
    struct bytes input;

    if (passed > 0)
        buffer_consume(&framer->input, heap, passed);
    framer->spent -= passed;
    input = buffer_bytes(&framer->input);
    framing = mqtt_read_header(input, &out->header);
    if (framing != MQTT_HEADER_COMPLETE)
        return framing;

    out->is_cut = out->header.packet_size > limit;
    if (input.size < out->header.packet_size && (!out->is_cut || input.size < HEAD_MAX))
        return MQTT_HEADER_INCOMPLETE;
    out->body = mqtt_body(input, &out->header);
    framer->spent = out->header.packet_size;
    return MQTT_HEADER_COMPLETE;
}

void framer_clear(struct framer *framer, struct heap *heap)
{
    buffer_clear(&framer->input, heap);
    framer->spent = 0;
}
