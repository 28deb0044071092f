#include "mqtt/client.h"
#include "tests/unit/support/test.h"

TEST(a_connect_is_written_as_it_was_read)
{
    const struct bytes packets[] = {
        BYTES_OF("\x10\x0d\0\4MQTT\4\2\0\x3c\0\1x"),
        BYTES_OF("\x10\x0f\0\6MQIsdp\x83\0\0\0\0\1x"),
        BYTES_OF("\x10\x2c\0\4MQTT\5\xee\0\5\x0a\x11\0\0\0\7\x21\0\3\x17\1\0\1x\7\x18\0\0\0\2\1\1\0\1t\0\1m\0\1u\0\1p"),
    };

    for (size_t i = 0; i < ARRAY_SIZE(packets); i++) {
        uint8_t room[64];
        struct writer out = writer_of(room, sizeof room);
        struct mqtt_connect connect;

        assert_int_equal(mqtt_parse_connect(packets[i], &connect), MQTT_SUCCESS);
        mqtt_write_connect(&out, &connect);
        assert_bytes_equal(writer_bytes(&out), packets[i]);
        assert_int_equal(mqtt_connect_size(&connect), packets[i].size);
    }
}

TEST(filter_lists_have_the_form_of_their_version)
{
    const struct mqtt_filter_request filters[] = {
        {.text = BYTES_OF("a"), .qos = 1, .no_local = true, .retain_handling = MQTT_RETAINED_NEVER},
        {.text = BYTES_OF("#")},
    };
    const struct {
        enum mqtt_version version;
        enum mqtt_type type;
        struct bytes packet;
    } cases[] = {
        {MQTT_VERSION_5, MQTT_SUBSCRIBE, BYTES_OF("\x82\x0b\0\7\0\0\1a\x25\0\1#\0")},
        {MQTT_VERSION_3_1_1, MQTT_SUBSCRIBE, BYTES_OF("\x82\x0a\0\7\0\1a\1\0\1#\0")},
        {MQTT_VERSION_5, MQTT_UNSUBSCRIBE, BYTES_OF("\xa2\x09\0\7\0\0\1a\0\1#")},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint8_t room[64];
        struct writer out = writer_of(room, sizeof room);

        mqtt_write_filter_list(&out, cases[i].version, cases[i].type, 7, filters, 2);
        assert_bytes_equal(writer_bytes(&out), cases[i].packet);
        assert_int_equal(mqtt_filter_list_size(cases[i].version, cases[i].type, filters, 2), out.size);
    }
}

TEST(a_connack_gives_a_reason_of_version_5)
{
    struct mqtt_connack connack;

    assert_int_equal(mqtt_parse_connack(BYTES_OF("\1\0\3\x21\0\x09"), MQTT_VERSION_5, &connack), MQTT_SUCCESS);
    assert_true(connack.session_present && connack.reason == MQTT_SUCCESS);
    assert_int_equal(mqtt_property_or(&connack.properties, MQTT_RECEIVE_MAXIMUM, 0), 9);
    assert_int_equal(mqtt_parse_connack(BYTES_OF("\0\5"), MQTT_VERSION_3_1_1, &connack), MQTT_SUCCESS);
    assert_int_equal(connack.reason, MQTT_NOT_AUTHORIZED);
    assert_int_equal(mqtt_parse_connack(BYTES_OF("\0\1"), MQTT_VERSION_5, &connack), MQTT_SUCCESS);
    assert_int_equal(connack.reason, MQTT_UNSUPPORTED_VERSION);

    assert_int_equal(mqtt_parse_connack(BYTES_OF("\0\6"), MQTT_VERSION_3_1_1, &connack), MQTT_PROTOCOL_ERROR);
    assert_int_equal(mqtt_parse_connack(BYTES_OF("\2\0"), MQTT_VERSION_3_1_1, &connack), MQTT_MALFORMED_PACKET);
    assert_int_equal(mqtt_parse_connack(BYTES_OF("\0"), MQTT_VERSION_5, &connack), MQTT_MALFORMED_PACKET);
}

TEST(a_filter_ack_has_a_code_for_each_filter)
{
    struct mqtt_filter_ack ack;

    assert_int_equal(mqtt_parse_filter_ack(BYTES_OF("\0\7\0\1\x87"), MQTT_VERSION_5, MQTT_SUBACK, &ack), MQTT_SUCCESS);
    assert_int_equal(ack.packet_id, 7);
    assert_bytes_equal(ack.codes, BYTES_OF("\1\x87"));
    assert_int_equal(mqtt_parse_filter_ack(BYTES_OF("\0\7"), MQTT_VERSION_3_1_1, MQTT_UNSUBACK, &ack), MQTT_SUCCESS);
    assert_int_equal(mqtt_parse_filter_ack(BYTES_OF("\0\7"), MQTT_VERSION_3_1_1, MQTT_SUBACK, &ack),
                     MQTT_MALFORMED_PACKET);
}
