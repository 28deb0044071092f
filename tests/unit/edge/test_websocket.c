#include "base/text.h"
#include "mqtt/packet.h"
#include "tests/unit/edge/edge_rig.h"

/* The key and its answer are those of RFC 6455 1.3. */
#define REQUEST(more)                                                                                 \
    "GET /mqtt HTTP/1.1\r\nHost: broker\r\nupgrade: WebSocket\r\nConnection: keep-alive, Upgrade\r\n" \
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n" more "\r\n"
#define VERSION_13 "Sec-WebSocket-Version: 13\r\n"

static uint8_t memory[256 * KIB];

static void write_frame(struct writer *out, uint8_t first, struct bytes payload)
{
    static const uint8_t mask[] = {0x37, 0xfa, 0x21, 0x3d};

    write_u8(out, first);
    if (payload.size < 126) {
        write_u8(out, 0x80 | (uint8_t)payload.size);
    } else if (payload.size <= UINT16_MAX) {
        write_u8(out, 0xfe);
        write_be16(out, (uint16_t)payload.size);
    } else {
        write_u8(out, 0xff);
        write_be64(out, payload.size);
    }
    write_bytes(out, BYTES(mask, sizeof mask));
    for (size_t i = 0; i < payload.size; i++)
        write_u8(out, payload.data[i] ^ mask[i % sizeof mask]);
}

static bool was_sent(const struct rig_client *client, const char *text)
{
    return text_find(buffer_bytes(&client->sent), bytes_from_string(text)) < buffer_size(&client->sent);
}

static struct rig_client *start_with(struct bytes input, size_t piece_size)
{
    struct rig_client *client;

    edge_rig_configure();
    edge_rig_start();
    client = edge_rig_open("10.0.0.1", RIG_WEBSOCKET_PORT);
    edge_rig_receive(client, input, piece_size);
    return client;
}

static struct rig_client *start_connected(void)
{
    struct writer out = writer_of(memory, sizeof memory);
    struct rig_client *client;

    write_bytes(&out, BYTES_OF(REQUEST(VERSION_13)));
    write_frame(&out, 0x82, BYTES_OF(CONNECT_V4));
    client = start_with(writer_bytes(&out), SIZE_MAX);
    require(client->is_open);
    edge_rig_read(client, buffer_size(&client->sent));
    return client;
}

TEST(the_upgrade_is_answered_as_the_request_deserves)
{
    const struct {
        struct bytes request;
        const char *answer;
    } cases[] = {
        {BYTES_OF(REQUEST(VERSION_13)), "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n"},
        {BYTES_OF(REQUEST(VERSION_13 "Sec-WebSocket-Protocol: mqttv3.1\r\n")), "Protocol: mqttv3.1\r\n"},
        {BYTES_OF(REQUEST(VERSION_13 "Sec-WebSocket-Protocol: mqttv3.1, mqtt\r\n")), "Protocol: mqtt\r\n"},
        {BYTES_OF(REQUEST(VERSION_13 "Sec-WebSocket-Protocol: chat\r\n")), "must be mqtt or mqttv3.1"},
        {BYTES_OF(REQUEST("Sec-WebSocket-Version: 8\r\n")), "Sec-WebSocket-Version: 13"},
        {BYTES_OF("GET / HTTP/1.1\r\nHost: broker\r\n\r\n"), "serves only MQTT over WebSocket"},
        {BYTES_OF(CONNECT_V4), "400 Bad Request"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct rig_client *client = start_with(cases[i].request, 7);

        assert_true(was_sent(client, cases[i].answer));
        assert_int_equal(client->is_closed, !was_sent(client, "HTTP/1.1 101 "));
        edge_rig_stop();
    }
}

TEST(a_request_without_end_is_refused)
{
    memset(memory, 'x', sizeof memory);
    bytes_copy(memory, BYTES_OF("GET "));
    assert_true(was_sent(start_with(BYTES(memory, 17 * KIB), 4 * KIB), "longer than 16 KiB"));
    edge_rig_stop();
}

TEST(packets_may_be_split_over_frames_and_frames_over_segments)
{
    struct bytes packets = BYTES_OF(CONNECT_V4 PINGREQ PINGREQ);
    struct writer out = writer_of(memory, sizeof memory);

    write_bytes(&out, BYTES_OF(REQUEST(VERSION_13)));
    write_frame(&out, 0x02, bytes_first(packets, 3));
    write_frame(&out, 0x89, BYTES_OF("ping"));
    write_frame(&out, 0x00, NO_BYTES);
    write_frame(&out, 0x8a, BYTES_OF("unasked"));
    write_frame(&out, 0x80, bytes_first(bytes_after(packets, 3), 13));
    write_frame(&out, 0x82, bytes_after(packets, 16));

    for (size_t piece_size = 1; piece_size <= out.size; piece_size++) {
        struct rig_client *client = start_with(writer_bytes(&out), piece_size);

        assert_bytes_equal(buffer_bytes(&client->packets), packets);
        assert_true(was_sent(client, "\r\n\r\n\x8a\x04ping"));
        edge_rig_stop();
    }
}

TEST(long_frames_pass_in_both_directions)
{
    static uint8_t packet[100 * KIB] = {0x30, 0xfc, 0x9f, 0x06};
    struct rig_client *client = start_connected();
    struct writer out = writer_of(memory, sizeof memory);

    random_fill(edge_rig.own.env.random, packet + 4, sizeof packet - 4);
    write_frame(&out, 0x82, BYTES(packet, 300));
    write_frame(&out, 0x82, BYTES(packet + 300, sizeof packet - 300));
    edge_rig_receive(client, writer_bytes(&out), 1459);
    assert_bytes_equal(bytes_after(buffer_bytes(&client->packets), sizeof CONNECT_V4 - 1),
                       BYTES(packet, sizeof packet));

    edge_rig_tell(client, NOTE_DATA, BYTES(packet, 300));
    assert_bytes_equal(bytes_first(buffer_bytes(&client->sent), 5), BYTES_OF("\x82\x7e\x01\x2c\x30"));
    edge_rig_read(client, 304);
    edge_rig_tell(client, NOTE_DATA, BYTES(packet, sizeof packet));
    assert_bytes_equal(bytes_first(buffer_bytes(&client->sent), 10), BYTES_OF("\x82\x7f\0\0\0\0\0\x01\x90\0"));
    edge_rig_stop();
}

TEST(a_malformed_frame_closes_with_a_protocol_error)
{
    const struct bytes frames[] = {
        BYTES_OF("\x82\x02\xc0\x00"),                   /* not masked */
        BYTES_OF("\x81\x80\0\0\0\0"),                   /* text */
        BYTES_OF("\xc2\x80\0\0\0\0"),                   /* a reserved bit */
        BYTES_OF("\x80\x80\0\0\0\0"),                   /* continues nothing */
        BYTES_OF("\x02\x80\0\0\0\0\x82\x80\0\0\0\0"),   /* interrupts a message */
        BYTES_OF("\x09\x80\0\0\0\0"),                   /* a fragment of a ping */
        BYTES_OF("\x89\xfe\x00\x7e"),                   /* a long ping */
        BYTES_OF("\x82\xff\x80\0\0\0\0\0\0\0\0\0\0\0"), /* a length with the top bit set */
    };

    for (size_t i = 0; i < ARRAY_SIZE(frames); i++) {
        struct rig_client *client = start_connected();

        edge_rig_receive(client, frames[i], 1);
        assert_bytes_equal(buffer_bytes(&client->sent), BYTES_OF("\x88\x02\x03\xea"));
        assert_true(client->is_closed && client->is_gone);
        edge_rig_stop();
    }
}

TEST(a_close_frame_is_answered_after_the_last_reply)
{
    struct rig_client *client = start_connected();

    edge_rig_receive(client, BYTES_OF("\x88\x80\0\0\0\0"), SIZE_MAX);
    assert_int_equal(client->fault, MQTT_SUCCESS);
    edge_rig_tell(client, NOTE_DATA, BYTES_OF("\xd0\x00"));
    edge_rig_tell(client, NOTE_CLOSE, NO_BYTES);
    assert_bytes_equal(buffer_bytes(&client->sent), BYTES_OF("\x82\x02\xd0\x00\x88\x02\x03\xe8"));
    edge_rig_stop();
}

TEST(pings_from_a_peer_that_never_reads_cannot_grow_the_heap)
{
    static const uint8_t payload[125];
    struct rig_client *client = start_connected();
    struct writer out = writer_of(memory, sizeof memory);

    write_frame(&out, 0x89, BYTES(payload, sizeof payload));
    for (int i = 0; i < 10000 && !client->is_closed; i++)
        edge_rig_receive(client, writer_bytes(&out), SIZE_MAX);
    assert_true(client->is_closed);
    edge_rig_stop();
}
