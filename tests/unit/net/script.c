#include "tests/unit/net/script.h"

#include "tests/unit/support/test.h"

struct script script;

void script_start(unsigned core_count)
{
    struct wire_host gateway = rig_host("10.0.0.1");

    script = (struct script){
        .peer = {gateway.mac, rig_address("198.51.100.7")},
        .us = rig_us("10.0.0.2"),
        .syn = {.source_port = 40000,
                .destination_port = RIG_PORT,
                .sequence = UINT32_MAX - 1500, /* so that most tests pass the wrap */
                .flags = TCP_SYN,
                .window = UINT16_MAX,
                .mss = K,
                .has_window_shift = true,
                .window_shift = 2,
                .sack_permitted = true,
                .timestamp = 1000},
    };
    rig_start(1, core_count, rig_static_settings());
    rig_deliver(wire_arp(&gateway, &script.us, true));
    rig_discard();
}

/* Plays the gateway's part in ARP, and leaves only TCP waiting. */
static void answer_arp(void)
{
    struct wire_host gateway = rig_host("10.0.0.1");
    bool asked = false;

    rig_settle();
    for (unsigned left = rig_waiting(); left > 0; left--) {
        struct wire_frame frame = *rig_take_frame();

        if (load_be16(frame.data + ETHERNET_HEADER_SIZE - 2) == ETHERTYPE_ARP)
            asked = true;
        else
            rig.sent.frames[rig.sent.added++ % RIG_QUEUE_SIZE] = frame;
    }
    if (asked)
        rig_deliver(wire_arp(&gateway, &script.us, false));
}

bool script_knock(void)
{
    rig_deliver(wire_tcp(&script.peer, &script.us, &script.syn));
    answer_arp();
    if (rig_waiting() == 0)
        return false;
    script.last_out = rig_take().tcp;
    if (script.last_out.flags != (TCP_SYN | TCP_ACK))
        return false;
    script.syn_ack = script.last_out;
    script.echo = script.syn_ack.timestamp;
    script.written = 0;
    assert_int_equal(script.syn_ack.acknowledgement, script.syn.sequence + 1);
    return true;
}

void script_connect(void)
{
    unsigned before = rig.stream_count;

    require(script_knock());
    RUN(IN(ACK, 0, 0, 0));
    assert_int_equal(rig.stream_count, before + 1);
}

static void check(const struct script_step *step, const char *what, uint64_t actual, uint64_t expected)
{
    if (actual != expected) {
        print_error("%s is %lld, not %lld\n", what, (long long)actual, (long long)expected);
        test_failed("the row holds", step->file, step->line);
    }
}

static void send_in(const struct script_step *step, uint32_t sequence)
{
    uint32_t our_start = script.syn_ack.sequence + 1;
    struct tcp_segment segment = {
        .source_port = script.syn.source_port,
        .destination_port = script.syn.destination_port,
        .sequence = script.syn.sequence + 1 + sequence,
        .acknowledgement = our_start + step->acknowledgement,
        .flags = step->flags,
        .window = step->window == 0 ? UINT16_MAX : (uint16_t)MAX(step->window, 0),
        .has_timestamps = script.syn.has_timestamps,
        .timestamp = step->timestamp > 0 ? step->timestamp : script.syn.timestamp,
        .timestamp_echo = script.echo,
        .data = rig_pattern(sequence, step->size),
    };

    for (const struct sequence_range *sack = step->sacks; sack < step->sacks + TCP_MAX_SACKS && sack->end > 0; sack++)
        segment.sacks[segment.sack_count++] = (struct sequence_range){our_start + sack->start, our_start + sack->end};
    rig_queue_frame(0, (struct wire_frame[]){wire_tcp(&script.peer, &script.us, &segment)});
}

static void expect_out(const struct script_step *step, uint32_t sequence)
{
    uint32_t peer_start = script.syn.sequence + 1;
    struct tcp_segment segment;

    check(step, "whether a segment left", rig_waiting() > 0, true);
    segment = rig_take().tcp;
    script.last_out = segment;
    if (segment.flags & TCP_RST)
        segment.flags &= (uint8_t)~TCP_ACK;
    check(step, "the flags", segment.flags & ~TCP_PSH, step->flags);
    check(step, "the sequence number", segment.sequence - script.syn_ack.sequence - 1, sequence);
    check(step, "the size", segment.data.size, step->size);
    check(step, "whether the data is right", bytes_equal(segment.data, rig_pattern(sequence, step->size)), true);
    if (step->flags & TCP_ACK)
        check(step, "the acknowledgement", segment.acknowledgement - peer_start, step->acknowledgement);
    if (step->window != 0)
        check(step, "the window", segment.window, (uint64_t)MAX(step->window, 0));
    if (step->timestamp > 0)
        check(step, "the echo", segment.timestamp_echo, step->timestamp);
    for (unsigned i = 0; i < TCP_MAX_SACKS; i++) {
        bool present = i < segment.sack_count;

        check(step, "a SACK's start", present ? segment.sacks[i].start - peer_start : 0, step->sacks[i].start);
        check(step, "a SACK's end", present ? segment.sacks[i].end - peer_start : 0, step->sacks[i].end);
    }
}

/* Until TCP sends something, or the limit. */
static uint64_t wait_ms(uint64_t limit_ms)
{
    struct instant start = rig.fake.env.now;
    struct instant end = instant_plus_ms(start, limit_ms);

    while (rig_waiting() == 0 && !instant_reached(end, rig.fake.env.now)) {
        rig.fake.env.now = instant_earlier(rig_deadline(), end);
        answer_arp();
    }
    return instant_us_between(start, rig.fake.env.now) / US_PER_MS;
}

static void send_too_big(const struct script_step *step)
{
    struct wire_host router = rig_host("10.0.0.1");
    struct tcp_segment sent = {RIG_PORT, script.syn.source_port,
                               .sequence = script.syn_ack.sequence + 1 + step->sequence};
    struct wire_frame quoted = wire_tcp(&script.us, &script.peer, &sent);
    uint8_t message[8 + IPV4_HEADER_SIZE + 8] = {3, 4}; /* no more of TCP than RFC 792 promises */

    store_be16(message + 6, (uint16_t)step->value);
    memcpy(message + 8, quoted.data + ETHERNET_HEADER_SIZE, sizeof message - 8);
    rig_deliver(wire_ip(&router, &script.us, IP_ICMP, BYTES(message, sizeof message)));
}

static void write_data(struct rig_stream *stream, uint64_t size)
{
    for (uint64_t left = size, part; left > 0; left -= part) {
        part = MIN(left, 16 * KIB);
        require(rig_write(stream, rig_pattern(script.written, part)));
        script.written += (uint32_t)part;
    }
}

static void act(const struct script_step *step)
{
    struct rig_stream *stream = &rig.streams[MIN(MAX(rig.stream_count, 1u), (unsigned)RIG_MAX_STREAMS) - 1];
    uint64_t waited_ms;

    switch (step->action) {
    case SCRIPT_IN:
    case SCRIPT_OUT:
        for (uint32_t i = 0; i < MAX(step->count, 1u); i++)
            (step->action == SCRIPT_IN ? send_in : expect_out)(step, step->sequence + i * step->size);
        break;
    case SCRIPT_WAIT:
        check(step, "the time without a segment", wait_ms(step->value), step->value);
        break;
    case SCRIPT_AWAIT:
        waited_ms = wait_ms(step->most + 1);
        check(step, "the wait", waited_ms, MIN(MAX(waited_ms, step->value), step->most));
        break;
    case SCRIPT_WRITE:
        write_data(stream, step->value);
        break;
    case SCRIPT_PAUSE:
        rig_pause(stream, step->value);
        break;
    case SCRIPT_CLOSE:
        rig_close(stream);
        break;
    case SCRIPT_ABORT:
        rig_abort(stream);
        break;
    case SCRIPT_RECEIVED:
        check(step, "what was received", buffer_size(&stream->received), step->value);
        assert_bytes_equal(buffer_bytes(&stream->received), rig_pattern(0, step->value));
        break;
    case SCRIPT_ENDED:
        check(step, "the end", stream->ended ? stream->why : UINT64_MAX, step->value);
        break;
    case SCRIPT_TOO_BIG:
        send_too_big(step);
        break;
    }
}

void script_run(const struct script_step *steps, size_t count)
{
    answer_arp();
    for (const struct script_step *step = steps; step < steps + count; step++) {
        if (step->action != SCRIPT_OUT)
            check(step, "the number of segments that left before", rig_waiting(), 0);
        act(step);
        answer_arp();
    }
    check(&steps[count - 1], "the number of segments that left after", rig_waiting(), 0);
}
