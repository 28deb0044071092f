#include <stdlib.h>

#include "mqtt/parse.h"
#include "mqtt/write.h"
#include "tests/unit/mqtt/notation.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

static const struct {
    enum mqtt_version version;
    enum mqtt_reason reason;
    const char *packet;
} cases[] = {
    /* CONNECT; the version is the one in which it would be answered. */
    {4, 0x00, "10[`MQTT` 04 ee 003c `id` `will` `bye` `user` `pass`]"},
    {4, 0x00, "10[`MQTT` 04 02 0000 ``]"},
    {4, 0x00, "10[`MQTT` 84 02 0000 `bridge`]"},
    {3, 0x00, "10[`MQIsdp` 83 02 0000 `bridge`]"},
    {3, 0x00, "10[`MQIsdp` 03 fa 0000 `flags without fields`]"},
    {5, 0x00,
     "10[`MQTT` 05 44 0000 [11 00000001 21 0001 27 00000001 22 0000 19 01 17 00] `` [18 00000001] `w` `` `pass`]"},
    {0, 0x84, "10[`hj` 04 02 0000 `id`]"},
    {0, 0x81, "10[`MQTT`]"},
    {4, 0x84, "10[`MQTT` 06 02 0000 `id`]"},
    {4, 0x84, "10[`MQTT` 03 02 0000 `id`]"},
    {3, 0x84, "10[`MQIsdp` 05 02 0000 `id`]"},
    {4, 0x81, "11[`MQTT` 04 02 0000 `id`]"},
    {4, 0x81, "10[`MQTT` 04 03 0000 `reserved flag`]"},
    {4, 0x81, "10[`MQTT` 04 0a 0000 `QoS without a will`]"},
    {4, 0x81, "10[`MQTT` 04 22 0000 `retain without a will`]"},
    {4, 0x81, "10[`MQTT` 04 1e 0000 `id` `w` `QoS 3`]"},
    {4, 0x81, "10[`MQTT` 04 42 0000 `id` `a password alone`]"},
    {4, 0x81, "10[`MQTT` 04 82 0000 `no user name`]"},
    {4, 0x81, "10[`MQTT` 04 02 0000 `id` 00]"},
    {4, 0x81, "10[`MQTT` 04 02 0000 0001 00]"},
    {4, 0x85, "10[`MQTT` 04 00 0000 ``]"},
    {3, 0x85, "10[`MQIsdp` 03 02 0000 ``]"},
    {5, 0x90, "10[`MQTT` 05 06 0000 [] `id` [] `w/#` ``]"},
    {5, 0x8c, "10[`MQTT` 05 02 0000 [15 `GS2-KRB5` 16 `data`] `id`]"},
    {5, 0x82, "10[`MQTT` 05 02 0000 [16 `data`] `id`]"},
    {5, 0x82, "10[`MQTT` 05 02 0000 [21 0000] `id`]"},
    {5, 0x82, "10[`MQTT` 05 02 0000 [27 00000000] `id`]"},
    {5, 0x82, "10[`MQTT` 05 02 0000 [17 02] `id`]"},
    {5, 0x82, "10[`MQTT` 05 02 0000 [22 0001 22 0001] `id`]"},
    {5, 0x81, "10[`MQTT` 05 02 0000 [18 00000001] `id`]"},
    {5, 0x81, "10[`MQTT` 05 06 0000 [] `id` [23 0001] `w` ``]"},

    {4, 0x00, "3d[0006 efbbbf e282ac 0001 00ff]"},
    {4, 0x00, "30 8300 `t`"},
    {5, 0x81, "30 8400 `t` []"},
    {5, 0x81, "30[`t` 8000]"},
    {4, 0x81, "36[`t` 0001]"},
    {4, 0x82, "32[`t` 0000]"},
    {4, 0x81, "32[`t` 00]"},
    {4, 0x82, "38[`t`]"},
    {4, 0x82, "30[``]"},
    {4, 0x90, "30[`a/+`]"},
    {4, 0x81, "30[0003 eda080]"},
    {4, 0x81, "30[0002 c080]"},
    {5, 0x00, "30[`` [23 0001 26 `k` `1` 26 `k` `2`]]"},
    {5, 0x94, "30[`t` [23 0000]]"},
    {5, 0x82, "30[`t` [0b 01]]"},
    {5, 0x82, "30[`t` [08 `reply/#`]]"},
    {5, 0x82, "30[`t` [01 02]]"},
    {5, 0x81, "30[`t` [26 `k`]]"},
    {5, 0x81, "30[`t` [7f 00]]"},
    {5, 0x81, "30[`t` [03 0001 ff]]"},
    {5, 0x81, "30[`t` 05 0101]"},

    {4, 0x00, "40[0001]"},
    {4, 0x81, "40[0001 00]"},
    {4, 0x82, "40[0000]"},
    {4, 0x81, "42[0001]"},
    {4, 0x81, "60[0001]"},
    {3, 0x00, "6a[0001]"},
    {5, 0x00, "50[0001 10]"},
    {5, 0x00, "40[0001 97 [1f `why` 26 `k` `v`]]"},
    {5, 0x82, "40[0001 01]"},
    {5, 0x82, "62[0001 80]"},
    {5, 0x81, "70[0001 00 [] 00]"},
    {5, 0x00, "e0[]"},
    {5, 0x00, "e0[04 [11 00000001]]"},
    {5, 0x82, "e0[01]"},
    {4, 0x81, "e0[00]"},

    {4, 0x00, "82[0001 `a` 00 `#` 02]"},
    {4, 0x81, "80[0001 `a` 00]"},
    {4, 0x82, "82[0001]"},
    {4, 0x82, "82[0000 `a` 00]"},
    {4, 0x81, "82[0001 `a`]"},
    {4, 0x82, "82[0001 `a` 03]"},
    {4, 0x81, "82[0001 `a` 04]"},
    {4, 0x8f, "a2[0001 `a#`]"},
    {5, 0x00, "82[0001 [0b ffffff7f] `a` 2e]"},
    {5, 0x81, "82[0001 [] `a` 40]"},
    {5, 0x82, "82[0001 [] `a` 30]"},
    {5, 0x82, "82[0001 [0b 00] `a` 00]"},
    {5, 0x82, "82[0001 [0b 01 0b 02] `a` 00]"},
    {5, 0x82, "82[0001 [] `$share/g/a` 04]"},
    {5, 0x82, "a2[0001 []]"},
    {5, 0x81, "a2[0001 [0b 01] `a`]"},
};

/* A CONNECT replaces the version. */
static enum mqtt_reason parse(struct bytes packet, enum mqtt_version *version)
{
    struct mqtt_header header;
    struct mqtt_connect connect;
    struct mqtt_filter_list list;
    struct mqtt_verdict verdict;
    enum mqtt_reason reason;

    if (mqtt_read_header(packet, &header) != MQTT_HEADER_COMPLETE || header.packet_size > packet.size)
        return MQTT_MALFORMED_PACKET;
    if (header.type == MQTT_CONNECT) {
        reason = mqtt_parse_connect(packet, &connect);
        *version = connect.version;
        return reason;
    }
    reason = mqtt_check_header(&header, *version);
    if (reason != MQTT_SUCCESS)
        return reason;
    if (header.type == MQTT_PUBLISH)
        return mqtt_parse_publish(mqtt_body(packet, &header), *version, header.flags, &connect.will);
    if (header.type == MQTT_SUBSCRIBE || header.type == MQTT_UNSUBSCRIBE)
        return mqtt_parse_filter_list(mqtt_body(packet, &header), *version, header.type, &list);
    return mqtt_parse_verdict(mqtt_body(packet, &header), *version, header.type, &verdict);
}

TEST(each_packet_gets_its_reason_code)
{
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        enum mqtt_version version = cases[i].version;
        enum mqtt_reason reason = parse(mqtt_notation("%s", cases[i].packet), &version);

        if (reason != cases[i].reason || version != cases[i].version)
            fail_msg("%s: reason %02x, version %d", cases[i].packet, reason, version);
    }
}

TEST(a_connect_gives_its_fields)
{
    struct mqtt_connect connect;

    assert_int_equal(mqtt_parse_connect(mqtt_notation("%s", cases[0].packet), &connect), MQTT_SUCCESS);
    assert_true(connect.clean_start && connect.will.retain && connect.will.qos == 1 && connect.keep_alive_s == 60);
    assert_bytes_equal(connect.client_id, BYTES_OF("id"));
    assert_bytes_equal(connect.will.topic, BYTES_OF("will"));
    assert_bytes_equal(connect.will.payload, BYTES_OF("bye"));
    assert_bytes_equal(connect.user_name, BYTES_OF("user"));
    assert_bytes_equal(connect.password, BYTES_OF("pass"));
}

TEST(a_header_is_read_as_its_bytes_arrive)
{
    struct bytes largest = mqtt_notation("30 ffffff7f");
    struct mqtt_header header;

    for (size_t size = 0; size < largest.size; size++)
        assert_int_equal(mqtt_read_header(bytes_first(largest, size), &header), MQTT_HEADER_INCOMPLETE);
    assert_int_equal(mqtt_read_header(largest, &header), MQTT_HEADER_COMPLETE);
    assert_int_equal(header.packet_size, MQTT_HEADER_MAX + MQTT_VARINT_MAX);
    assert_int_equal(mqtt_read_header(mqtt_notation("30 ffffff80"), &header), MQTT_HEADER_MALFORMED);
    assert_int_equal(mqtt_read_header(mqtt_notation("00 00"), &header), MQTT_HEADER_MALFORMED);
}

TEST(a_refusal_has_the_form_of_its_version)
{
    static const struct {
        enum mqtt_version version;
        enum mqtt_reason reason;
        const char *connack;
    } refusals[] = {
        {5, 0x81, "20[00 81 []]"}, {4, 0x81, ""},          {0, 0x84, ""},          {4, 0x84, "20[00 01]"},
        {3, 0x85, "20[00 02]"},    {4, 0x89, "20[00 03]"}, {4, 0x86, "20[00 04]"}, {4, 0x8a, "20[00 05]"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
        uint8_t memory[MQTT_REFUSAL_MAX];
        struct writer out = writer_of(memory, sizeof memory);

        mqtt_write_refusal(&out, refusals[i].version, refusals[i].reason);
        assert_bytes_equal(writer_bytes(&out), mqtt_notation("%s", refusals[i].connack));
    }
}

TEST(a_publish_is_as_long_as_measured_on_both_sides_of_each_length_boundary)
{
    static const size_t boundaries[] = {128, 16384, 2097152};
    static uint8_t memory[3 * MIB];

    for (size_t i = 0; i < 2 * ARRAY_SIZE(boundaries); i++) {
        size_t size = boundaries[i / 2] - 4 - i % 2;
        struct mqtt_content content = {.topic = BYTES_OF("t"), .payload = mqtt_notation("*%zu", size)};
        struct mqtt_envelope envelope = {.version = MQTT_VERSION_5};
        struct mqtt_publish_sizes sizes = mqtt_measure_publish(&content, &envelope);
        struct writer out = writer_of(memory, sizeof memory);

        mqtt_write_publish_head(&out, &content, &envelope, &sizes);
        mqtt_write_publish_tail(&out, &content, envelope.version);
        assert_int_equal(out.size, sizes.packet);
        assert_bytes_equal(writer_bytes(&out), mqtt_notation("30[`t` [] *%zu]", size));
    }
}

/* Each packet has a block of exactly its size, so that the sanitizer sees any read past it. */
TEST(damaged_packets_get_a_verdict)
{
    static struct fake_env fake;
    unsigned accepted = 0;

    fake_env_init(&fake, 1);
    for (int round = 0; round < 100000; round++) {
        size_t index = fake_env_pick(&fake, ARRAY_SIZE(cases));
        struct bytes packet = mqtt_notation("%s", cases[index].packet);
        enum mqtt_version version = MQTT_VERSION_3_1 + fake_env_pick(&fake, 3);
        uint8_t *copy = malloc(packet.size);
        enum mqtt_reason reason;

        require(copy);
        bytes_copy(copy, packet);
        for (uint32_t changes = 1 + fake_env_pick(&fake, 3); changes > 0; changes--)
            copy[fake_env_pick(&fake, (uint32_t)packet.size)] = (uint8_t)fake_env_pick(&fake, changes % 2 ? 48 : 256);
        reason = parse(BYTES(copy, packet.size), &version);
        assert_true(reason == MQTT_SUCCESS || mqtt_is_error(reason));
        accepted += reason == MQTT_SUCCESS;
        free(copy);
    }
    assert_in_range(accepted, 1000, 50000);
}
