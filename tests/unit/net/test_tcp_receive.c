#include "tests/unit/net/script.h"
#include "tests/unit/support/test.h"

/* Tables keep one exchange to a line. */
// clang-format off

static void start(void)
{
    script_start(1);
    script_connect();
}

TEST(an_ack_waits_briefly_for_a_reply_to_carry_it)
{
    start();
    RUN(IN(ACK, 0, 10, 0), RECEIVED(10));
    rig_advance_us(200);
    RUN(WRITE(4), OUT(ACK, 0, 4, 10), IN(ACK, 10, 0, 4), WAIT_MS(5000),
        IN(ACK, 10, 10, 4), AWAIT_MS(0, 0), OUT(ACK, 4, 0, 20),
        IN(ACK, 20, K, 4), IN(ACK, 20 + K, K, 4), OUT(ACK, 4, 0, 20 + 2 * K),
        IN(ACK, 20 + 2 * K, K, 4, .count = 8), OUT(ACK, 4, 0, 20 + 10 * K));
    rig_stop();
}

TEST(gaps_are_reported_newest_first_and_filled)
{
    start();
    RUN(IN(ACK, 100, 100, 0), OUT(ACK, 0, 0, 0, .sacks = {{100, 200}}),
        IN(ACK, 500, 100, 0), OUT(ACK, 0, 0, 0, .sacks = {{500, 600}, {100, 200}}),
        IN(ACK, 300, 100, 0), OUT(ACK, 0, 0, 0, .sacks = {{300, 400}, {500, 600}, {100, 200}}),
        IN(ACK, 150, 200, 0), OUT(ACK, 0, 0, 0, .sacks = {{100, 400}, {500, 600}}),
        IN(ACK, 500, 50, 0),  OUT(ACK, 0, 0, 0, .sacks = {{500, 550}, {500, 600}, {100, 400}}),
        IN(FIN, 600, 10, 0),  OUT(ACK, 0, 0, 0, .sacks = {{500, 610}, {100, 400}}),
                              OUT(ACK, 0, 0, 0, .sacks = {{500, 610}, {100, 400}}),
        RECEIVED(0),
        IN(ACK, 0, 250, 0),   OUT(ACK, 0, 0, 400, .sacks = {{500, 610}}), RECEIVED(400),
        IN(ACK, 0, 100, 0),   OUT(ACK, 0, 0, 400, .sacks = {{0, 100}, {500, 610}}),
        IN(ACK, 350, 150, 0), OUT(ACK, 0, 0, 610), OUT(ACK, 0, 0, 611),
        RECEIVED(610), ENDED(STREAM_END_OF_INPUT));
    rig_stop();
}

/* Segments behind a gap of one byte. */
static void send_ahead(uint32_t count, uint32_t size, uint32_t stride)
{
    for (uint32_t i = 0; i < count; i++) {
        struct tcp_segment segment = {script.syn.source_port, RIG_PORT, script.syn.sequence + 2 + i * stride,
                                      script.syn_ack.sequence + 1, TCP_ACK, .data = rig_pattern(1 + i * stride, size)};

        rig_deliver(wire_tcp(&script.peer, &script.us, &segment));
        rig_discard();
    }
}

TEST(reassembly_is_bounded_in_runs_pieces_and_time)
{
    start();
    send_ahead(100, 1, 2);
    assert_int_equal(rig_drops(NET_DROP_REASSEMBLY_FULL), 100 - 32);
    RUN(AWAIT_MS(120000, 120001), OUT(RST, 0, 0, 0), ENDED(STREAM_TIMED_OUT));
    rig_stop();

    start();
    send_ahead(1100, 1, 1);
    RUN(IN(ACK, 0, 1, 0), OUT(ACK, 0, 0, 1025), RECEIVED(1025));
    rig_stop();
}

TEST(all_connections_share_one_limit_on_reassembly)
{
    script_start(1);
    for (uint16_t port = 1; port <= 1100; port++) { /* 64 MiB, a sixteenth of the heap, is 1,024 of these */
        script.syn.source_port = port;
        script_connect();
        send_ahead(64, 1008, 1008);
        if (port == 1000)
            assert_int_equal(rig_drops(NET_DROP_REASSEMBLY_FULL), 0);
    }
    assert_in_range(rig.fake.heap.used, 64 * MIB, 67 * MIB);
    rig_stop();
}

TEST(while_paused_the_right_edge_stands_still)
{
    start();
    RUN(PAUSE(true),
        IN(ACK, 0, K, 0, .count = 63), OUT(ACK, 0, 0, 63 * K, .window = (K - 1) >> 4),
        IN(FIN, 63 * K, K, 0), OUT(ACK, 0, 0, 64 * K - 1, .window = SHUT), RECEIVED(64 * K - 1),
        IN(ACK, 64 * K - 1, 1, 0), OUT(ACK, 0, 0, 64 * K - 1, .window = SHUT), WAIT_MS(10000),
        IN(ACK, 64 * K - 2, 0, 0), OUT(ACK, 0, 0, 64 * K - 1, .window = SHUT),
        WRITE(10), OUT(ACK, 0, 10, 64 * K - 1, .window = SHUT), IN(ACK, 64 * K - 1, 0, 10), WAIT_MS(10000),
        PAUSE(false), OUT(ACK, 10, 0, 64 * K - 1, .window = 512 * K >> 4));
    assert_false(rig.streams[0].ended);
    rig_stop();
}

/* lwIP counts the byte of its window probe as sent, and numbers its ACKs after it. */
TEST(acks_get_through_a_shut_window_that_the_peer_has_probed)
{
    start();
    RUN(PAUSE(true),
        IN(ACK, 0, K, 0, .count = 64), OUT(ACK, 0, 0, 64 * K - 1, .window = SHUT),
        WRITE(10), OUT(ACK, 0, 10, 64 * K - 1), IN(ACK, 64 * K, 0, 10), WAIT_MS(10000),
        IN(ACK, 64 * K, 10, 10), OUT(ACK, 10, 0, 64 * K - 1, .window = SHUT), RECEIVED(64 * K - 1));
    rig_stop();
}

TEST(input_that_is_refused_is_taken_when_it_comes_again)
{
    start();
    RUN(PAUSE(true));
    rig_refuse_input(&rig.streams[0]);
    RUN(IN(ACK, 0, K, 0), OUT(ACK, 0, 0, 0, .window = SHUT), RECEIVED(0),
        PAUSE(false), OUT(ACK, 0, 0, 0, .window = 512 * K >> 4),
        IN(ACK, 0, K, 0, .count = 2), OUT(ACK, 0, 0, 2 * K), RECEIVED(2 * K));
    rig_stop();
}

TEST(the_window_shrinks_with_the_heap_but_never_takes_back)
{
    start();
    rig.fake.heap.heap.capacity = rig.fake.heap.used + 64 * KIB;
    RUN(IN(ACK, 0, K, 0, .count = 2), OUT(ACK, 0, 0, 2 * K, .window = (62 * K - 1) >> 4),
        IN(ACK, 2 * K, K, 0, .count = 60), OUT(ACK, 0, 0, 62 * K, .window = 8 * K >> 4));
    rig_stop();
}

TEST(blind_attacks_get_a_challenge_and_change_nothing) /* RFC 5961 */
{
    start();
    RUN(IN(RST, 1, 0, 0), OUT(ACK, 0, 0, 0), WAIT_MS(100),
        IN(RST, 1000000, 0, 0), IN(RST, -1, 0, 0),
        IN(SYN, 0, 0, 0), OUT(ACK, 0, 0, 0), WAIT_MS(100),
        IN(ACK, 0, 10, 1), OUT(ACK, 0, 0, 0), WAIT_MS(100),
        IN(ACK, 0, 10, -300000), OUT(ACK, 0, 0, 0), WAIT_MS(100),
        IN(0, 0, 10, 0), OUT(ACK, 0, 0, 0), WAIT_MS(100),
        IN(FIN, 1000000, 10, 0), OUT(ACK, 0, 0, 0),
        IN(RST, 1, 0, 0), OUT(ACK, 0, 0, 0),
        IN(RST, 1, 0, 0), /* over the limit */
        RECEIVED(0),
        IN(RST, 0, 0, 0), ENDED(STREAM_RESET));
    rig_stop();
}

TEST(timestamps_are_echoed_and_old_ones_refused) /* RFC 7323 */
{
    script_start(1);
    script.syn.has_timestamps = true;
    script_connect();
    RUN(IN(ACK, 0, 1000, 0, .timestamp = 2000),
        IN(ACK, 1000, 1000, 0, .timestamp = 2001), OUT(ACK, 0, 0, 2000, .timestamp = 2000),
        IN(ACK, 2000, 10, 0, .timestamp = 1999), OUT(ACK, 0, 0, 2000), RECEIVED(2000),
        IN(ACK, 2010, 10, 0, .timestamp = 2005), OUT(ACK, 0, 0, 2000, .timestamp = 2000, .sacks = {{2010, 2020}}),
        IN(ACK, 2000, 10, 0, .timestamp = 2009), OUT(ACK, 0, 0, 2020, .timestamp = 2009));
    assert_int_equal(rig_drops(NET_DROP_OLD_TIMESTAMP), 1);
    rig_stop();
}

TEST(a_peer_that_has_closed_can_still_be_answered)
{
    start();
    RUN(IN(FIN, 0, 10, 0), OUT(ACK, 0, 0, 11), RECEIVED(10), ENDED(STREAM_END_OF_INPUT), WAIT_MS(5000),
        IN(ACK, 11, 10, 0), OUT(ACK, 0, 0, 11), RECEIVED(10),
        WRITE(5), OUT(ACK, 0, 5, 11),
        CLOSE, OUT(FIN, 5, 0, 11), IN(ACK, 11, 0, 6), WAIT_MS(100000));
    rig_stop();
}

static void refuse_client(struct rig_stream *stream)
{
    require(rig_write(stream, rig_pattern(0, 4)));
    rig_pause(stream, true);
    rig_close(stream);
}

TEST(the_last_bytes_reach_a_peer_that_is_still_sending)
{
    start();
    rig.on_received = refuse_client;
    RUN(IN(ACK, 0, K, 0, .count = 2), OUT(FIN, 0, 4, 2 * K, .window = 512 * K >> 4),
        IN(ACK, 2 * K, K, 0, .count = 2), OUT(ACK, 5, 0, 4 * K),
        AWAIT_MS(1000, 1001), OUT(FIN, 0, 4, 4 * K),
        IN(ACK, 4 * K, K, 5, .count = 2), OUT(ACK, 5, 0, 6 * K), RECEIVED(K),
        AWAIT_MS(20000, 20001), OUT(RST, 5, 0, 0));
    rig_stop();
}

TEST(both_ends_may_close_at_once)
{
    start();
    RUN(CLOSE, OUT(FIN, 0, 0, 0),
        IN(FIN, 0, 0, 0), OUT(ACK, 1, 0, 1),
        IN(ACK, 1, 0, 1), WAIT_MS(30000),
        IN(FIN, 0, 0, 1), OUT(ACK, 1, 0, 1));
    rig_stop();
}

TEST(the_handler_may_abort_from_any_callback)
{
    start();
    rig.on_received = rig_abort;
    RUN(IN(ACK, 10, 10, 0), OUT(ACK, 0, 0, 0, .sacks = {{10, 20}}),
        IN(FIN, 0, 10, 0), OUT(RST, 0, 0, 0), RECEIVED(10));
    rig_stop();

    start();
    rig.on_drained = rig_abort;
    RUN(WRITE(10), OUT(ACK, 0, 10, 0),
        IN(FIN, 0, 10, 10), OUT(RST, 10, 0, 0), RECEIVED(0));
    rig_stop();
}

TEST(a_vanished_peer_is_found_by_keep_alive_probes)
{
    start();
    RUN(AWAIT_MS(7200000, 7202000), OUT(ACK, -1, 0, 0), IN(ACK, 0, 0, 0),
        AWAIT_MS(7200000, 7202000), OUT(ACK, -1, 0, 0));
    for (unsigned i = 1; i < 9; i++)
        RUN(AWAIT_MS(15000, 15001), OUT(ACK, -1, 0, 0));
    RUN(AWAIT_MS(15000, 15001), OUT(RST, 0, 0, 0), ENDED(STREAM_TIMED_OUT));
    rig_stop();
}

// clang-format on
