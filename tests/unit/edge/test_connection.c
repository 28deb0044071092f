#include "mqtt/packet.h"
#include "tests/unit/edge/edge_rig.h"

#define PUBLISH "\x30\x06\x00\x01txyz"

static uint8_t filler[NOTE_WINDOW + 4];

/* A PUBLISH whose length takes three bytes. */
static struct bytes packet_of_size(size_t size)
{
    struct writer out = writer_of(filler, sizeof filler);

    write_u8(&out, MQTT_PUBLISH << 4);
    mqtt_write_varint(&out, size - 4);
    return BYTES(filler, size);
}

static struct rig_client *start_with_client(uint16_t keep_alive_s)
{
    edge_rig_configure()->limits.max_packet_bytes = sizeof filler;
    edge_rig_start();
    return edge_rig_connect(keep_alive_s);
}

TEST(only_whole_packets_reach_the_broker_however_they_are_cut)
{
    struct bytes whole = BYTES_OF(CONNECT_V4 PUBLISH PINGREQ PUBLISH);
    struct bytes input = BYTES_OF(CONNECT_V4 PUBLISH PINGREQ PUBLISH "\x30\x06\x00");

    edge_rig_configure();
    edge_rig_start();
    for (size_t piece_size = 1; piece_size <= input.size; piece_size++) {
        struct rig_client *client = edge_rig_open("10.0.0.1", RIG_PLAIN_PORT);

        edge_rig_receive(client, input, piece_size);
        assert_string_equal(client->identity, "plain anonymous 10.0.0.1");
        assert_bytes_equal(buffer_bytes(&client->packets), whole);
    }
    edge_rig_stop();
}

TEST(an_idle_connection_holds_one_block_of_80_bytes)
{
    struct rig_client *client;
    size_t used;

    start_with_client(60);
    used = edge_rig.fake.heap.used;
    client = edge_rig_connect(60);
    edge_rig_receive(client, BYTES_OF(PUBLISH), 3);
    edge_rig_tell(client, NOTE_DATA, BYTES_OF(PUBLISH));
    assert_in_range(edge_rig.fake.heap.used - used, 1, 80);
    edge_rig_stop();
}

TEST(a_declared_length_reserves_no_memory)
{
    struct rig_client *client = start_with_client(0);
    size_t used = edge_rig.fake.heap.used;

    edge_rig_receive(client, bytes_first(packet_of_size(200 * KIB), 10), SIZE_MAX);
    assert_in_range(edge_rig.fake.heap.used - used, 1, 1 * KIB);
    edge_rig_stop();
}

TEST(a_packet_over_the_limit_is_refused_at_its_header)
{
    struct rig_client *client = start_with_client(0);

    edge_rig_receive(client, BYTES_OF(PUBLISH "\x30\xff\xff\x7f" PUBLISH), SIZE_MAX);
    assert_bytes_equal(buffer_bytes(&client->packets), BYTES_OF(PUBLISH));
    assert_int_equal(client->fault, MQTT_PACKET_TOO_LARGE);
    assert_true(fake_env_logged(&edge_rig.fake, "a packet of 2097155 bytes"));

    edge_rig_tell(client, NOTE_DATA, BYTES_OF("\xe0\x01\x95"));
    edge_rig_tell(client, NOTE_CLOSE, NO_BYTES);
    assert_bytes_equal(buffer_bytes(&client->sent), BYTES_OF("\xe0\x01\x95"));
    assert_true(client->is_closed && !client->is_gone);
    assert_int_equal(edge_rig_ended(EDGE_PACKET_TOO_LARGE), 1);
    assert_int_equal(edge_rig_ended(EDGE_CLOSED_BY_BROKER), 0);
    edge_rig_stop();
}

TEST(a_length_that_never_ends_is_malformed)
{
    struct rig_client *client = start_with_client(0);

    edge_rig_receive(client, BYTES_OF("\x30\x80\x80\x80\x80\x01"), 1);
    assert_int_equal(client->fault, MQTT_MALFORMED_PACKET);
    assert_int_equal(edge_rig_ended(EDGE_BAD_PACKET), 1);
    edge_rig_stop();
}

TEST(the_keep_alive_passes_after_one_and_a_half_silent_periods)
{
    struct rig_client *client = start_with_client(10);
    struct rig_client *without = edge_rig_connect(0);

    edge_rig_wait_ms(14000);
    edge_rig_receive(client, BYTES_OF(PINGREQ), SIZE_MAX);
    edge_rig_wait_ms(14999);
    assert_int_equal(client->fault, -1);
    edge_rig_wait_ms(1);
    assert_int_equal(client->fault, MQTT_KEEP_ALIVE_TIMEOUT);

    edge_rig_wait_ms(UINT32_MAX);
    assert_int_equal(without->fault, -1);
    edge_rig_stop();
}

TEST(clients_that_share_a_timer_each_have_their_own_deadline)
{
    struct rig_client *clients[RIG_MAX_CLIENTS] = {start_with_client(2 * RIG_MAX_CLIENTS)};

    for (unsigned i = 1; i < RIG_MAX_CLIENTS; i++)
        clients[i] = edge_rig_connect((uint16_t)(2 * (RIG_MAX_CLIENTS - i)));
    for (unsigned i = RIG_MAX_CLIENTS; i-- > 0;) {
        edge_rig_wait_ms(2999);
        assert_int_equal(clients[i]->fault, -1);
        edge_rig_wait_ms(1);
        assert_int_equal(clients[i]->fault, MQTT_KEEP_ALIVE_TIMEOUT);
    }
    edge_rig_stop();
}

TEST(a_client_without_credit_is_paused_and_its_keep_alive_suspended)
{
    struct rig_client *client = start_with_client(10);
    uint32_t credit = NOTE_WINDOW / 2;

    edge_rig_receive(client, packet_of_size(NOTE_WINDOW), 1460);
    assert_true(client->is_paused);
    edge_rig_wait_ms(100000);

    edge_rig_tell(client, NOTE_CREDIT, BYTES(&credit, sizeof credit));
    assert_false(client->is_paused);
    edge_rig_wait_ms(14999);
    assert_int_equal(client->fault, -1);
    edge_rig_wait_ms(1);
    assert_int_equal(client->fault, MQTT_KEEP_ALIVE_TIMEOUT);
    edge_rig_stop();
}

/* Leaves so much of a heap of 8 MiB free. The test frees the result. */
static void *leave_free(size_t size)
{
    edge_rig.fake.heap.heap.capacity = 8 * MIB;
    return heap_alloc(edge_rig.fake.env.heap, 8 * MIB - edge_rig.fake.heap.used - size);
}

TEST(a_window_shrinks_with_the_free_memory)
{
    struct rig_client *client = start_with_client(0);
    uint32_t credit = 20 * KIB;

    edge_rig.fake.heap.heap.capacity = 16 * MIB;
    edge_rig_receive(client, packet_of_size(credit), SIZE_MAX);
    assert_true(client->is_paused);
    edge_rig_tell(client, NOTE_CREDIT, BYTES(&credit, sizeof credit));
    assert_false(client->is_paused);
    edge_rig_stop();
}

TEST(large_packets_take_turns_when_there_is_room_for_only_one)
{
    struct rig_client *first = start_with_client(1);
    struct rig_client *second = edge_rig_connect(1);
    struct bytes packet = packet_of_size(200 * KIB);
    void *ballast = leave_free(1 * MIB);

    edge_rig_receive(first, bytes_first(packet, 8 * KIB), 1460);
    edge_rig_receive(second, bytes_first(packet, 8 * KIB), 1460);
    assert_true(!first->is_paused && second->is_paused);
    edge_rig_receive(first, bytes_after(packet, 8 * KIB), 1460);
    edge_rig_wait_ms(10);
    assert_false(second->is_paused);
    edge_rig_receive(second, bytes_after(packet, 8 * KIB), 1460);
    assert_bytes_equal(buffer_bytes(&first->packets), packet);
    assert_bytes_equal(buffer_bytes(&second->packets), packet);
    heap_free(edge_rig.fake.env.heap, ballast);
    edge_rig_stop();
}

TEST(a_packet_that_is_stuck_ends_its_connection_only_when_memory_is_short)
{
    struct rig_client *silent = start_with_client(0);
    struct rig_client *waiting = edge_rig_connect(0);
    struct bytes start = bytes_first(packet_of_size(200 * KIB), 8 * KIB);
    void *ballast;

    edge_rig_receive(silent, start, SIZE_MAX);
    edge_rig_wait_ms(60000);
    assert_int_equal(silent->fault, -1);

    ballast = leave_free(512 * KIB);
    edge_rig_receive(waiting, start, SIZE_MAX);
    edge_rig_wait_ms(19000);
    assert_int_equal(silent->fault, MQTT_QUOTA_EXCEEDED);
    assert_true(waiting->is_paused && waiting->fault == -1);
    edge_rig_wait_ms(1100);
    assert_int_equal(waiting->fault, MQTT_QUOTA_EXCEEDED);
    heap_free(edge_rig.fake.env.heap, ballast);
    edge_rig_stop();
}

TEST(the_broker_gets_credit_only_for_what_the_peer_has_taken)
{
    struct rig_client *client = start_with_client(0);

    edge_rig_tell(client, NOTE_DATA, BYTES(filler, NOTE_WINDOW));
    assert_int_equal(client->credit, 0);
    edge_rig_read(client, 100);
    assert_int_equal(client->credit, 100);
    edge_rig_read(client, NOTE_WINDOW - 100);
    assert_int_equal(client->credit, NOTE_WINDOW);

    edge_rig_tell(client, NOTE_DATA, BYTES_OF(PUBLISH));
    edge_rig_read(client, sizeof PUBLISH - 1);
    assert_int_equal(client->credit, NOTE_WINDOW);
    edge_rig_stop();
}

TEST(a_peer_that_closes_its_side_still_gets_its_replies)
{
    struct rig_client *client = start_with_client(0);

    edge_rig_receive(client, BYTES_OF(PINGREQ), SIZE_MAX);
    edge_rig_end(client, STREAM_END_OF_INPUT);
    assert_int_equal(client->fault, MQTT_SUCCESS);
    edge_rig_tell(client, NOTE_DATA, BYTES_OF("\xd0\x00"));
    edge_rig_tell(client, NOTE_CLOSE, NO_BYTES);
    assert_bytes_equal(buffer_bytes(&client->sent), BYTES_OF("\xd0\x00"));
    assert_true(client->is_closed);
    edge_rig_stop();
}

TEST(notes_for_a_connection_that_is_gone_do_not_reach_the_next_in_its_slot)
{
    struct rig_client *old = start_with_client(0);
    struct rig_client *new;

    edge_rig_end(old, STREAM_RESET);
    assert_true(old->is_gone);
    new = edge_rig_connect(0);
    assert_int_equal(new->handle.slot, old->handle.slot);

    edge_rig_tell(old, NOTE_DATA, BYTES_OF(PUBLISH));
    edge_rig_tell(old, NOTE_CLOSE, NO_BYTES);
    assert_true(buffer_size(&new->sent) == 0 && !new->is_closed);
    edge_rig_stop();
}

TEST(the_broker_hears_of_a_lost_connection_even_if_memory_is_short_at_first)
{
    struct rig_client *client = start_with_client(0);

    edge_rig.fake.heap.fail_in = 1;
    edge_rig_end(client, STREAM_TIMED_OUT);
    assert_false(client->is_gone);
    edge_rig_wait_ms(10);
    assert_true(client->is_gone);
    edge_rig_stop();
}

TEST(a_connection_that_the_broker_never_answers_is_closed)
{
    struct rig_client *faulted = start_with_client(0);
    struct rig_client *unanswered = edge_rig_open("10.0.0.1", RIG_PLAIN_PORT);

    edge_rig_receive(unanswered, BYTES_OF(CONNECT_V4), SIZE_MAX);
    edge_rig_end(faulted, STREAM_END_OF_INPUT);
    edge_rig_wait_ms(60000);
    assert_true(unanswered->is_closed && unanswered->is_gone);
    assert_true(faulted->is_closed && faulted->is_gone);
    edge_rig_stop();
}
