#include "tests/unit/net/script.h"
#include "tests/unit/support/test.h"

TEST(a_flood_of_syns_costs_no_memory)
{
    size_t used;

    script_start(1);
    used = rig.fake.heap.used;
    for (uint16_t port = 1; port < 3000; port++) {
        script.syn.source_port = port;
        require(script_knock());
    }
    assert_int_equal(rig.fake.heap.used, used);
    RUN(WAIT_MS(100000));
    rig_stop();
}

TEST(the_cookie_keeps_what_the_syn_offered)
{
    static const struct {
        uint16_t mss;
        int shift; /* -1: none */
        bool sack, timestamps;
        uint32_t segment_size;
    } cases[] = {
        {1460, 7, true, true, 1448},    /* Linux */
        {1460, 8, true, false, 1460},   /* Windows */
        {1460, -1, false, false, 1460}, /* QEMU's user network */
        {1440, -1, false, false, 1440}, /* lwIP on an ESP32 */
        {8960, 14, true, true, 1448},   {1380, 0, false, true, 1348},
        {0, -1, false, false, 536},     {256, -1, false, false, 128},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint32_t size = cases[i].segment_size;
        unsigned shift = (unsigned)MAX(cases[i].shift, 0);
        int32_t window = (int32_t)(size >> shift) + 1; /* just over one segment */
        uint32_t in_window = MIN(((uint32_t)window << shift) / size, 3u);

        script_start(1);
        script.syn.mss = cases[i].mss;
        script.syn.has_window_shift = cases[i].shift >= 0;
        script.syn.window_shift = (uint8_t)shift;
        script.syn.sack_permitted = cases[i].sack;
        script.syn.has_timestamps = cases[i].timestamps;
        script_connect();
        assert_int_equal(script.syn_ack.mss, 1460);
        assert_int_equal(script.syn_ack.has_window_shift, cases[i].shift >= 0);
        assert_int_equal(script.syn_ack.sack_permitted, cases[i].sack);
        assert_int_equal(script.syn_ack.has_timestamps, cases[i].timestamps);

        RUN(IN(ACK, 0, 0, 0, .window = window), WRITE(3 * size), OUT(ACK, 0, size, 0, .count = in_window),
            IN(ACK, 1, 1, 0, .window = window),
            OUT(ACK, in_window * size, 0, 0, .sacks = {{cases[i].sack, 2 * cases[i].sack}}));
        assert_int_equal(script.last_out.has_timestamps, cases[i].timestamps);
        assert_int_equal(script.last_out.window, cases[i].shift >= 0 ? 512 * KIB >> 4 : UINT16_MAX);
        rig_stop();
    }
}

TEST(either_answer_to_a_repeated_syn_is_good)
{
    struct tcp_segment first;

    script_start(1);
    require(script_knock());
    first = script.syn_ack;
    RUN(WAIT_MS(32000));
    require(script_knock());
    assert_int_not_equal(script.syn_ack.sequence, first.sequence);
    script.syn_ack = first;
    RUN(IN(ACK, 0, 10, 0), RECEIVED(10));
    rig_stop();
}

TEST(a_later_segment_never_opens_the_connection)
{
    script_start(1);
    require(script_knock());
    for (uint32_t missing = 1; missing <= UINT16_MAX; missing += 1 + missing / 50)
        RUN(IN(ACK, missing, 10, 0), IN(FIN, missing, 0, 0));
    assert_int_equal(rig.stream_count, 0);

    /* The handshake's ACK was lost as well. */
    RUN(IN(ACK, 0, 100, 0), RECEIVED(100), AWAIT_MS(0, 0), OUT(ACK, 0, 0, 100));
    rig_stop();
}

TEST(a_wrong_or_old_cookie_is_reset)
{
    script_start(1);
    require(script_knock());
    for (unsigned bit = 0; bit < 8; bit++) { /* the terms are signed too */
        uint32_t forged = (script.syn_ack.sequence ^ 1u << bit) - script.syn_ack.sequence;

        RUN(IN(ACK, 0, 0, forged), OUT(RST, forged, 0, 0));
    }
    RUN(IN(RST, 0, 0, 0), IN(SYN | ACK, -1, 0, 0), OUT(RST, 0, 0, 0), IN(TCP_FIN, 0, 0, 0));
    RUN(WAIT_MS(64000), IN(ACK, 0, 10, 0), OUT(RST, 0, 0, 0));
    assert_int_equal(rig.stream_count, 0);
    rig_stop();
}

/* Sends wrong cookies on another flow, and returns how many were reset. */
static unsigned guess(unsigned count)
{
    unsigned resets = 0;

    for (uint32_t i = 0; i < count; i++) {
        rig_deliver(
            wire_tcp(&script.peer, &script.us, &(struct tcp_segment){1, RIG_PORT, 0, i << 8, .flags = TCP_ACK}));
        resets += rig_take_frame() != NULL;
    }
    return resets;
}

/* Leaves the script with a good cookie, though not the one for the flow's latest SYN. */
static void knock_and_be_overwritten(void)
{
    struct tcp_segment first;

    require(script_knock());
    first = script.syn_ack;
    script.syn.window_shift++;
    require(script_knock());
    script.syn_ack = first;
}

TEST(while_someone_guesses_only_one_cookie_of_a_flow_is_good)
{
    script_start(1);
    guess(2000);
    knock_and_be_overwritten();
    RUN(IN(ACK, 0, 10, 0));
    assert_int_equal(rig.stream_count, 0);
    RUN(WAIT_MS(200), IN(ACK, 0, 10, 0), RECEIVED(10)); /* the guessing has stopped */
    rig_stop();
}

TEST(while_someone_guesses_honest_peers_get_in)
{
    script_start(1);
    guess(2000);
    script_connect();

    script.syn.source_port++;
    script.syn.has_timestamps = true;
    knock_and_be_overwritten();
    script.echo++;
    RUN(IN(ACK, 0, 0, 0));
    assert_int_equal(rig.stream_count, 1);
    script.echo--;
    RUN(IN(ACK, 0, 0, 0));
    assert_int_equal(rig.stream_count, 2);
    rig_stop();
}

TEST(no_bit_of_a_cookie_follows_from_the_syn)
{
    uint32_t ever_set = 0;
    uint32_t always_set = UINT32_MAX;

    script_start(1);
    for (uint16_t port = 1; port <= 64; port++) {
        script.syn.source_port = port;
        require(script_knock());
        ever_set |= script.syn_ack.sequence;
        always_set &= script.syn_ack.sequence;
    }
    assert_int_equal(ever_set, UINT32_MAX);
    assert_int_equal(always_set, 0);
    rig_stop();
}

TEST(counting_resets_does_not_tell_whether_a_guess_was_near)
{
    script_start(1);
    require(script_knock());
    for (unsigned i = 0; i < 1000; i++)
        RUN(IN(ACK, 100, 0, 0));
    assert_int_equal(guess(10), 0);
    rig_stop();
}

TEST(a_flow_that_is_not_admitted_hears_nothing_even_with_a_cookie)
{
    static const enum admission refusals[] = {ADMISSION_IGNORE, ADMISSION_BUSY};

    for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
        script_start(1);
        require(script_knock());
        rig.admission = refusals[i];
        RUN(IN(ACK, 0, 0, 0), IN(ACK, 0, 10, 0), IN(ACK, 10, 10, 0), WAIT_MS(90000), IN(ACK, 0, 10, 0));
        assert_false(script_knock());
        assert_int_equal(rig.stream_count, 0);
        assert_int_equal(rig_drops(NET_DROP_NOT_ADMITTED), 5);
        rig_stop();
    }
}

TEST(without_memory_the_peer_can_try_again)
{
    script_start(1);
    require(script_knock());
    rig.fake.heap.fail_in = 1;
    RUN(IN(ACK, 0, 0, 0));
    rig.refuse_open = true;
    RUN(IN(ACK, 0, 10, 0), IN(ACK, 10, 10, 0));
    rig.refuse_open = false;
    RUN(IN(ACK, 0, 20, 0), RECEIVED(20));
    assert_int_equal(rig_drops(NET_DROP_NO_MEMORY), 2);
    rig_stop();
}

TEST(a_closed_port_resets_within_a_limit)
{
    unsigned resets = 0;

    script_start(1);
    script.syn.destination_port = 22;
    assert_false(script_knock());
    assert_int_equal(script.last_out.flags, TCP_RST | TCP_ACK);
    assert_int_equal(script.last_out.acknowledgement, script.syn.sequence + 1);
    for (unsigned i = 0; i < 2000; i++) {
        rig_deliver(wire_tcp(&script.peer, &script.us, &script.syn));
        resets += rig_take_frame() != NULL;
    }
    assert_int_equal(resets, 999);
    rig_stop();
}

TEST(a_late_copy_of_the_first_segment_does_not_open_it_again)
{
    script_start(1);
    script_connect();
    RUN(IN(ACK, 0, 10, 0), ABORT, OUT(RST, 0, 0, 0));
    for (unsigned i = 0; i < 10; i++)
        RUN(IN(ACK, 0, 10, 0), OUT(RST, 0, 0, 0), WAIT_MS(9000));
    assert_int_equal(rig.stream_count, 1);
    rig_stop();
}

TEST(nor_does_it_after_a_late_copy_of_the_syn)
{
    struct tcp_segment first;

    script_start(1);
    script_connect();
    first = script.syn_ack;
    RUN(IN(ACK, 0, 10, 0), ABORT, OUT(RST, 0, 0, 0));
    require(script_knock());
    script.syn_ack = first;
    RUN(IN(ACK, 0, 10, 0), OUT(RST, 0, 0, 0));
    assert_int_equal(rig.stream_count, 1);
    rig_stop();
}

static void reach_time_wait(void)
{
    script_start(1);
    script_connect();
    RUN(CLOSE, OUT(FIN, 0, 0, 0), IN(FIN, 0, 0, 1), OUT(ACK, 1, 0, 1));
}

TEST(time_wait_repeats_its_ack_and_ignores_resets)
{
    reach_time_wait();
    RUN(IN(RST, 1, 0, 0), IN(ACK, 1, 0, 1), WAIT_MS(60000), IN(FIN, 0, 0, 1), OUT(ACK, 1, 0, 1));
    RUN(WAIT_MS(5000), IN(FIN, 0, 0, 1), OUT(RST, 1, 0, 0));
    rig_stop();
}

/* A device that has restarted picks the same numbers, and the next host behind a NAT picks any. */
TEST(time_wait_gives_way_to_a_new_connection)
{
    static const int32_t steps[] = {100000, 0, -100000};

    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        uint32_t last_sent;

        reach_time_wait();
        last_sent = script.last_out.sequence;
        script.syn.sequence += (uint32_t)steps[i];
        script_connect();
        assert_true(sequence_after(script.syn_ack.sequence, last_sent)); /* RFC 1122 4.2.2.13 */
        rig_stop();
    }
}

TEST(a_second_handshake_on_a_flow_copes_with_loss_and_overload_like_the_first)
{
    struct tcp_segment first;

    reach_time_wait();
    RUN(WAIT_MS(60000));
    rig.admission = ADMISSION_BUSY;
    assert_false(script_knock());
    rig.admission = ADMISSION_ACCEPT;
    script.syn.mss = 536;
    require(script_knock());
    first = script.syn_ack;
    require(script_knock());
    assert_int_equal(script.syn_ack.sequence, first.sequence);

    rig.admission = ADMISSION_BUSY;
    RUN(IN(ACK, 0, 0, 0), WAIT_MS(30000));
    rig.admission = ADMISSION_ACCEPT;
    rig.refuse_open = true;
    RUN(IN(ACK, 0, 10, 0));
    rig.refuse_open = false;
    RUN(IN(ACK, 10, 10, 0), IN(ACK, 0, 20, 0), RECEIVED(20), WRITE(600), OUT(ACK, 0, 536, 20), OUT(ACK, 536, 64, 20));
    rig_stop();
}

TEST(peers_that_never_finish_closing_are_bounded)
{
    script_start(1);
    for (uint16_t port = 1; port <= 16384; port++) {
        script.syn.source_port = port;
        rig.stream_count = 0;
        script_connect();
        rig_close(&rig.streams[0]);
        RUN(OUT(FIN, 0, 0, 0));
    }
    script.syn.source_port++;
    rig.stream_count = 0;
    script_connect();
    rig_close(&rig.streams[0]);
    rig_settle();
    require(rig_waiting() == 2);
    script.last_out = rig_take().tcp;
    assert_true((script.last_out.flags & TCP_RST) && script.last_out.destination_port == 1);
    rig_stop();
}

TEST(ended_connections_are_bounded)
{
    script_start(1);
    for (uint16_t port = 1; port < 9000; port++) {
        script.syn.source_port = port;
        script_connect();
        RUN(IN(RST, 0, 0, 0));
    }
    assert_in_range(rig.fake.heap.blocks, 8192, 8208); /* the table has a page for each 1,024 */
    RUN(WAIT_MS(66000));
    assert_in_range(rig.fake.heap.blocks, 1, 2);
    rig_stop();
}

TEST(an_idle_connection_costs_about_a_hundred_bytes_and_flows_spread_over_the_cores)
{
    const unsigned count = 2000;
    size_t used;

    script_start(4);
    used = rig.fake.heap.used;
    for (uint16_t port = 1; port <= count; port++) {
        script.syn.source_port = port;
        script_connect();
        RUN(IN(ACK, 0, 20, 0), WRITE(4), OUT(ACK, 0, 4, 20), IN(ACK, 20, 0, 4));
    }
    RUN(WAIT_MS(1001));
    assert_in_range((rig.fake.heap.used - used) / count, 88, 96);
    for (unsigned i = 0; i < rig.core_count; i++)
        assert_in_range(net_counters(rig.cores[i].net)->connections_opened, count / 5, count / 3);
    rig_stop();
}
