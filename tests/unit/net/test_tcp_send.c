#include "net/cubic.h"
#include "tests/unit/net/script.h"
#include "tests/unit/support/test.h"

/* Tables keep one exchange to a line. */
// clang-format off

/* One segment goes out and is acknowledged, which shows a round trip of 20 ms. */
static void connect_and_measure(uint32_t size)
{
    script_connect();
    RUN(WRITE(size), OUT(ACK, 0, size, 0), WAIT_MS(20), IN(ACK, 0, 0, size));
}

static void start(bool sack)
{
    script_start(1);
    script.syn.sack_permitted = sack;
    connect_and_measure(K);
}

TEST(small_writes_share_a_segment_and_a_small_block)
{
    size_t used;

    script_start(1);
    script_connect();
    used = rig.fake.heap.used;
    for (uint32_t i = 0; i < 5; i++)
        require(rig_write(&rig.streams[0], rig_pattern(4 * i, 4)));
    script.written = 20;
    assert_int_equal(rig_waiting(), 0);
    assert_in_range(rig.fake.heap.used - used, 1, 256);
    RUN(OUT(ACK, 0, 20, 0),
        WRITE(1), OUT(ACK, 20, 1, 0), /* no Nagle */
        IN(ACK, 0, 0, 15));
    assert_int_equal(rig_queued(&rig.streams[0]), 6);
    assert_int_equal(rig.streams[0].drained, 1);
    rig_stop();
}

TEST(slow_start_counts_bytes_not_acks)
{
    start(true);
    RUN(WRITE(100 * K), OUT(ACK, K, K, 0, .count = 10), WAIT_MS(20),
        IN(ACK, 0, 0, K + 1), IN(ACK, 0, 0, K + 2), IN(ACK, 0, 0, K + 3),
        IN(ACK, 0, 0, 3 * K), OUT(ACK, 11 * K, K, 0, .count = 4),
        IN(ACK, 0, 0, 11 * K), OUT(ACK, 15 * K, K, 0, .count = 16));
    rig_stop();
}

TEST(a_window_that_is_not_used_does_not_grow)
{
    start(true);
    for (uint32_t sent = K; sent < 41 * K; sent += 4 * K)
        RUN(WRITE(4 * K), OUT(ACK, sent, K, 0, .count = 4), WAIT_MS(20), IN(ACK, 0, 0, sent + 4 * K));
    RUN(WRITE(30 * K), OUT(ACK, 41 * K, K, 0, .count = 10));
    rig_stop();
}

TEST(sacks_repair_a_loss_and_the_window_comes_down_gradually)
{
    start(true);
    RUN(WRITE(100 * K), OUT(ACK, K, K, 0, .count = 10), WAIT_MS(20),
        IN(ACK, 0, 0, K, .sacks = {{2 * K, 3 * K}}), OUT(ACK, 11 * K, K, 0),
        IN(ACK, 0, 0, K, .sacks = {{2 * K, 4 * K}}), OUT(ACK, 12 * K, K, 0),
        IN(ACK, 0, 0, K, .sacks = {{2 * K, 5 * K}}), OUT(ACK, K, K, 0),
        IN(ACK, 0, 0, K, .sacks = {{2 * K, 6 * K}}),
        IN(ACK, 0, 0, K, .sacks = {{2 * K, 7 * K}}),
        IN(ACK, 0, 0, K, .sacks = {{2 * K, 8 * K}}), OUT(ACK, 13 * K, K, 0),
        IN(ACK, 0, 0, K, .sacks = {{2 * K, 11 * K}}), OUT(ACK, 14 * K, K, 0, .count = 3), WAIT_MS(20),
        IN(ACK, 0, 0, 17 * K), OUT(ACK, 17 * K, K, 0, .count = 7)); /* 0.7 of the window */
    rig_stop();
}

TEST(time_tells_loss_from_reordering_and_finds_a_lost_retransmission)
{
    start(true);
    RUN(WRITE(2 * K), OUT(ACK, K, K, 0, .count = 2), WAIT_MS(20),
        IN(ACK, 0, 0, K, .sacks = {{2 * K, 3 * K}}), WAIT_MS(4), IN(ACK, 0, 0, 3 * K),

        WRITE(2 * K), OUT(ACK, 3 * K, K, 0, .count = 2), WAIT_MS(20),
        IN(ACK, 0, 0, 3 * K, .sacks = {{4 * K, 5 * K}}), AWAIT_MS(5, 5), OUT(ACK, 3 * K, K, 0), WAIT_MS(10),
        IN(ACK, 0, 0, 3 * K, .sacks = {{4 * K, 5 * K}}));
    assert_int_equal(net_counters(rig.cores[0].net)->retransmission_timeouts, 0);
    rig_stop();

    start(true);
    RUN(WRITE(12 * K), OUT(ACK, K, K, 0, .count = 10), WAIT_MS(20),
        IN(ACK, 0, 0, K, .sacks = {{2 * K, 11 * K}}), OUT(ACK, K, K, 0), OUT(ACK, 11 * K, K, 0, .count = 2), WAIT_MS(20),
        IN(ACK, 0, 0, K, .sacks = {{2 * K, 12 * K}}), OUT(ACK, K, K, 0));
    rig_stop();
}

TEST(a_lost_tail_is_probed_long_before_the_timeout)
{
    start(true);
    RUN(WRITE(3 * K), OUT(ACK, K, K, 0, .count = 3),
        AWAIT_MS(40, 40), OUT(ACK, 3 * K, K, 0), WAIT_MS(20),
        IN(ACK, 0, 0, K, .sacks = {{3 * K, 4 * K}}), OUT(ACK, K, K, 0), WAIT_MS(20),
        IN(ACK, 0, 0, 2 * K, .sacks = {{3 * K, 4 * K}}), OUT(ACK, 2 * K, K, 0));
    rig_stop();
}

TEST(new_reno_repairs_two_losses_without_sack)
{
    start(false);
    RUN(WRITE(8 * K), OUT(ACK, K, K, 0, .count = 8), WAIT_MS(20),
        IN(ACK, 0, 0, K), IN(ACK, 0, 0, K), IN(ACK, 0, 0, K, .window = 60000), /* a window update is no duplicate */
        IN(ACK, 0, 0, K, .window = 60000), OUT(ACK, K, K, 0), WAIT_MS(20),
        IN(ACK, 0, 0, 5 * K), OUT(ACK, 5 * K, K, 0), WAIT_MS(20),
        IN(ACK, 0, 0, 9 * K), WAIT_MS(10000));
    rig_stop();
}

TEST(timeouts_double_join_small_segments_and_end)
{
    script_start(1);
    script.syn.sack_permitted = false;
    connect_and_measure(10);
    RUN(WRITE(10), OUT(ACK, 10, 10, 0), WRITE(10), OUT(ACK, 20, 10, 0));
    for (uint32_t timeout_ms = 220; timeout_ms < 50000; timeout_ms *= 2)
        RUN(AWAIT_MS(timeout_ms, timeout_ms), OUT(ACK, 10, 20, 0));
    RUN(AWAIT_MS(56320, 56320), OUT(RST, 30, 0, 0), ENDED(STREAM_TIMED_OUT));
    rig_stop();
}

TEST(timeouts_with_progress_between_them_do_not_pile_up)
{
    start(false);
    RUN(WRITE(8 * K), OUT(ACK, K, K, 0, .count = 8),
        AWAIT_MS(220, 220), OUT(ACK, K, K, 0));
    for (uint32_t i = 2; i < 8; i++) {
        uint32_t timeout_ms = 220u << MIN(i - 1, 3u);

        RUN(IN(ACK, 0, 0, i * K), OUT(ACK, i * K, K, 0, .count = 2),
            AWAIT_MS(timeout_ms, timeout_ms), OUT(ACK, i * K, K, 0));
    }
    rig_stop();
}

TEST(a_needless_timeout_is_undone) /* RFC 3522 */
{
    const uint32_t size = K - TCP_TIMESTAMPS_SIZE;

    script_start(1);
    script.syn.sack_permitted = false;
    script.syn.has_timestamps = true;
    script_connect();
    RUN(WRITE(12 * size), OUT(ACK, 0, size, 0, .count = 10),
        AWAIT_MS(201, 201), OUT(ACK, 0, size, 0),
        IN(ACK, 0, 0, size), OUT(ACK, 10 * size, size, 0, .count = 2));
    rig_stop();
}

TEST(false_sacks_are_ignored_and_withdrawn_ones_sent_again)
{
    start(true);
    RUN(WRITE(2 * K), OUT(ACK, K, K, 0, .count = 2), WAIT_MS(20),
        IN(ACK, 0, 0, K, .sacks = {{2 * K, 9 * K}, {3 * K, 2 * K}, {2 * K + 1, 3 * K}}), WAIT_MS(10),
        IN(ACK, 0, 0, K, .sacks = {{K, 3 * K}}),
        AWAIT_MS(190, 200), OUT(ACK, K, K, 0),
        IN(ACK, 0, 0, 2 * K), OUT(ACK, 2 * K, K, 0));
    rig_stop();
}

TEST(a_sliver_of_window_is_filled_only_after_a_wait)
{
    start(true);
    RUN(IN(ACK, 0, 0, K, .window = (K + 100) / 4),
        WRITE(3 * K), OUT(ACK, K, K, 0), WAIT_MS(20),
        IN(ACK, 0, 0, 2 * K, .window = 100 / 4),
        AWAIT_MS(220, 220), OUT(ACK, 2 * K, 100, 0));
    rig_stop();
}

TEST(a_shut_window_is_probed_for_as_long_as_the_peer_answers)
{
    start(true);
    RUN(IN(ACK, 0, 0, K, .window = SHUT), WRITE(10));
    for (unsigned i = 0; i < 30; i++) {
        uint64_t wait_ms = MIN(UINT64_C(220) << i, UINT64_C(60000));

        RUN(AWAIT_MS(wait_ms, wait_ms), OUT(ACK, K - 1, 0, 0), IN(ACK, 0, 0, K, .window = SHUT));
    }
    RUN(IN(ACK, 0, 0, K), OUT(ACK, K, 10, 0),
        IN(ACK, 0, 0, K + 10, .window = SHUT), WRITE(10));
    for (unsigned i = 0; i < 9; i++)
        RUN(AWAIT_MS(200, 60000), OUT(ACK, K + 9, 0, 0));
    RUN(AWAIT_MS(60000, 60000), OUT(RST, K + 10, 0, 0), ENDED(STREAM_TIMED_OUT));
    rig_stop();
}

TEST(a_window_that_opens_long_after_it_shut_is_used_at_once)
{
    start(true);
    RUN(WRITE(K), OUT(ACK, K, K, 0), WAIT_MS(20), IN(ACK, 0, 0, K, .window = SHUT)); /* it has shrunk */
    for (unsigned i = 0; i < 14; i++)
        RUN(AWAIT_MS(100, 60000), OUT(ACK, K, K, 0), IN(ACK, 0, 0, K, .window = SHUT));
    RUN(WAIT_MS(1000), IN(ACK, 0, 0, K), OUT(ACK, K, K, 0));
    rig_stop();
}

TEST(after_close_a_shut_window_has_a_deadline)
{
    start(true);
    RUN(IN(ACK, 0, 0, K, .window = SHUT), WRITE(10), CLOSE);
    for (unsigned i = 0; i < 8; i++)
        RUN(AWAIT_MS(220, 30000), OUT(ACK, K - 1, 0, 0), IN(ACK, 0, 0, K, .window = SHUT));
    RUN(AWAIT_MS(3900, 3900), OUT(RST, K, 0, 0));
    rig_stop();
}

TEST(too_big_is_heeded_only_for_what_is_in_flight_and_reaches_any_core)
{
    for (uint16_t port = 1; port <= 8; port++) {
        script_start(4);
        script.syn.source_port = port;
        connect_and_measure(K);
        RUN(WRITE(2 * K), OUT(ACK, K, K, 0, .count = 2),
            TOO_BIG(K - 1, 840), TOO_BIG(3 * K, 840), TOO_BIG(K, 1400),
            TOO_BIG(2 * K, 840), OUT(ACK, K, 800, 0), OUT(ACK, K + 800, 224, 0),
                                 OUT(ACK, 2 * K, 800, 0), OUT(ACK, 2 * K + 800, 224, 0),
            IN(ACK, 0, 0, 3 * K), WRITE(600), OUT(ACK, 3 * K, 600, 0),
            TOO_BIG(3 * K, 68), OUT(ACK, 3 * K, 536, 0), OUT(ACK, 3 * K + 536, 64, 0),
            IN(ACK, 0, 0, 3 * K + 600), WAIT_MS(11 * 60000),
            WRITE(K), OUT(ACK, 3 * K + 600, K, 0));
        assert_int_equal(rig_drops(NET_DROP_STRAY_ICMP), 2);
        rig_stop();
    }
}

TEST(a_black_hole_brings_the_size_down_in_steps)
{
    script_start(1);
    script.syn.mss = 1460;
    script.syn.sack_permitted = false;
    connect_and_measure(10);
    RUN(WRITE(1460), OUT(ACK, 10, 1460, 0),
        AWAIT_MS(220, 220), OUT(ACK, 10, 1460, 0),
        AWAIT_MS(440, 440), OUT(ACK, 10, 1460, 0),
        AWAIT_MS(880, 880), OUT(ACK, 10, 1240, 0),
        AWAIT_MS(1760, 1760), OUT(ACK, 10, 1240, 0),
        AWAIT_MS(3520, 3520), OUT(ACK, 10, 536, 0));
    rig_stop();
}

TEST(a_full_device_delays_segments_and_loses_none)
{
    start(true);
    rig.device_full = true;
    RUN(WRITE(3 * K), WAIT_MS(5));
    rig.device_full = false;
    RUN(OUT(ACK, K, K, 0, .count = 3));
    assert_int_equal(net_counters(rig.cores[0].net)->retransmissions, 0);
    rig_stop();
}

// clang-format on

/* The window, in segments, after whole round trips of acknowledgements. */
static uint32_t segments_after(uint32_t before_loss, uint32_t rtt_ms, uint32_t duration_ms)
{
    struct cubic cubic;

    cubic_init(&cubic, K);
    cubic.window = before_loss * K;
    cubic_reduce(&cubic, K);
    cubic.window = cubic.threshold;
    for (uint64_t now_ms = 0; now_ms < duration_ms; now_ms += rtt_ms) {
        for (uint32_t acks = cubic.window / K; acks > 0; acks--)
            cubic_grow(&cubic, K, K, (struct instant){now_ms * US_PER_MS}, rtt_ms * US_PER_MS);
    }
    return cubic.window / K;
}

/* RFC 9438 4.2: from 1,000 segments, W(t) = 0.4 (t - K)^3 + 1000, where K = 9.09 s. */
TEST(cubic_follows_its_curve_and_is_never_slower_than_reno)
{
    assert_int_equal(segments_after(1000, 100, 0), 700);
    assert_in_range(segments_after(1000, 100, 3000), 900, 910);
    assert_in_range(segments_after(1000, 100, 9100), 998, 1000);
    assert_in_range(segments_after(1000, 100, 15000), 1075, 1083);
    assert_in_range(segments_after(20, 10, 100), 18, 19); /* 14 + 10 * 9/17 */
}
