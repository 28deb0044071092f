#include "net/tcp_segment.h"

#include "base/reader.h"

#define DATA_OFFSET_OFFSET 12

enum option {
    OPTION_END = 0,
    OPTION_NOTHING = 1,
    OPTION_MSS = 2,
    OPTION_WINDOW_SHIFT = 3,
    OPTION_SACK_PERMITTED = 4,
    OPTION_SACK = 5,
    OPTION_TIMESTAMPS = 8,
};

/* An option of the wrong size is ignored, like one that we do not know. */
static void take_option(uint8_t kind, struct bytes value, struct tcp_segment *out)
{
    struct reader in = reader_of(value);

    if (kind == OPTION_TIMESTAMPS && value.size == 8) {
        out->has_timestamps = true;
        out->timestamp = read_be32(&in);
        out->timestamp_echo = read_be32(&in);
    } else if (kind == OPTION_SACK && value.size % 8 == 0) {
        for (; in.left > 0 && out->sack_count < TCP_MAX_SACKS; out->sack_count++) {
            out->sacks[out->sack_count].start = read_be32(&in);
            out->sacks[out->sack_count].end = read_be32(&in);
        }
    } else if (kind == OPTION_MSS && value.size == 2) {
        out->mss = read_be16(&in);
    } else if (kind == OPTION_WINDOW_SHIFT && value.size == 1) {
        out->has_window_shift = true;
        out->window_shift = MIN(read_u8(&in), (uint8_t)TCP_MAX_SHIFT); /* RFC 7323 2.3 */
    } else if (kind == OPTION_SACK_PERMITTED && value.size == 0) {
        out->sack_permitted = true;
    }
}

static bool take_options(struct bytes options, struct tcp_segment *out)
{
    struct reader in = reader_of(options);

    while (in.left > 0) {
        uint8_t kind = read_u8(&in);
        uint8_t size;

        if (kind == OPTION_END)
            break;
        if (kind == OPTION_NOTHING)
            continue;
        size = read_u8(&in);
        if (size < 2)
            return false;
        take_option(kind, read_bytes(&in, size - 2u), out);
    }
    return !in.failed;
}

bool tcp_segment_parse(struct bytes bytes, struct tcp_segment *out)
{
    struct reader in = reader_of(bytes);
    struct bytes options;
    size_t header_size;

    *out = (struct tcp_segment){0};
    out->source_port = read_be16(&in);
    out->destination_port = read_be16(&in);
    out->sequence = read_be32(&in);
    out->acknowledgement = read_be32(&in);
    header_size = (size_t)(read_u8(&in) >> 4) * 4;
    out->flags = read_u8(&in);
    out->window = read_be16(&in);
    read_skip(&in, 4); /* the checksum; and the urgent pointer, so urgent data stays in line (RFC 6093) */
    if (header_size < TCP_HEADER_SIZE)
        return false;
    options = read_bytes(&in, header_size - TCP_HEADER_SIZE);
    out->data = read_rest(&in);
    return !in.failed && take_options(options, out);
}

/* Pads in front, so that the option ends on a multiple of four. */
static void start_option(struct writer *out, enum option kind, unsigned value_size)
{
    for (unsigned size = 2 + value_size; size % 4 != 0; size++)
        write_u8(out, OPTION_NOTHING);
    write_u8(out, (uint8_t)kind);
    write_u8(out, (uint8_t)(2 + value_size));
}

static void write_options(struct writer *out, const struct tcp_segment *segment)
{
    if (segment->mss > 0) {
        start_option(out, OPTION_MSS, 2);
        write_be16(out, segment->mss);
    }
    if (segment->has_window_shift) {
        start_option(out, OPTION_WINDOW_SHIFT, 1);
        write_u8(out, segment->window_shift);
    }
    if (segment->sack_permitted)
        start_option(out, OPTION_SACK_PERMITTED, 0);
    if (segment->has_timestamps) {
        start_option(out, OPTION_TIMESTAMPS, 8);
        write_be32(out, segment->timestamp);
        write_be32(out, segment->timestamp_echo);
    }
    if (segment->sack_count > 0)
        start_option(out, OPTION_SACK, 8 * segment->sack_count);
    for (unsigned i = 0; i < segment->sack_count; i++) {
        write_be32(out, segment->sacks[i].start);
        write_be32(out, segment->sacks[i].end);
    }
}

struct bytes tcp_segment_write_header(const struct tcp_segment *segment, uint8_t header[TCP_MAX_HEADER_SIZE])
{
    struct writer out = writer_of(header, TCP_MAX_HEADER_SIZE);

    write_be16(&out, segment->source_port);
    write_be16(&out, segment->destination_port);
    write_be32(&out, segment->sequence);
    write_be32(&out, segment->acknowledgement);
    write_u8(&out, 0);
    write_u8(&out, segment->flags);
    write_be16(&out, segment->window);
    write_zeros(&out, 4);
    write_options(&out, segment);
    ASSERT(!out.failed);
    header[DATA_OFFSET_OFFSET] = (uint8_t)(out.size / 4 << 4);
    return writer_bytes(&out);
}
