/* Connections that we open. */
#include "tests/unit/net/rig.h"
#include "tests/unit/support/test.h"

#define PEER_SEQUENCE 5000

static struct wire_host peer, us;
static struct transport *transport;
static struct dial dial;
static struct stream *stream;
static unsigned answers;

static void take_answer(struct dial *answered, struct stream *opened)
{
    require(answered == &dial);
    stream = opened;
    answers++;
}

/* Returns the SYN. */
static struct tcp_segment start(uint64_t seed)
{
    peer = rig_host("10.0.0.9");
    us = rig_us("10.0.0.2");
    rig_start(seed, 4, rig_static_settings());
    transport = net_transport(rig.cores[0].net);
    dial = (struct dial){{peer.address, 8883}, take_answer, NULL};
    answers = 0;
    require(transport->dial(transport, &dial));
    rig_settle();
    rig_discard();
    rig_deliver(wire_arp(&peer, &us, false));
    return rig_take().tcp;
}

static void answer(const struct tcp_segment *syn, uint8_t flags, uint32_t acknowledged)
{
    struct tcp_segment segment = {
        8883,        syn->source_port,         PEER_SEQUENCE,    syn->sequence + acknowledged, flags, 4000,
        .mss = 1460, .has_window_shift = true, .window_shift = 3};

    rig_deliver(wire_tcp(&peer, &us, &segment));
}

TEST(a_dialled_connection_is_this_cores_and_heeds_the_unscaled_window_of_the_answer)
{
    for (uint64_t seed = 0; seed < 8; seed++) {
        struct tcp_segment syn = start(seed);
        size_t sent = 0;

        assert_int_equal(syn.flags, TCP_SYN);
        answer(&syn, TCP_SYN | TCP_ACK, 1);
        require(answers == 1 && stream);
        assert_int_equal(rig_take().tcp.acknowledgement, PEER_SEQUENCE + 1);
        answer(&syn, TCP_SYN | TCP_ACK, 1); /* as if that were lost */
        assert_int_equal(rig_take().tcp.flags, TCP_ACK);

        memset(transport->extend(transport, stream, 9000), 'x', 9000);
        rig_settle();
        while (rig_waiting() > 0)
            sent += rig_take().tcp.data.size;
        assert_in_range(sent, 2000, 4000);
        rig_stop();
    }
}

TEST(only_a_reset_for_our_syn_refuses_it)
{
    struct tcp_segment syn = start(1);

    answer(&syn, TCP_RST | TCP_ACK, 2);
    answer(&syn, TCP_RST, 1);
    answer(&syn, TCP_SYN | TCP_ACK, 0);
    assert_int_equal(answers, 0);
    assert_int_equal(rig_take().tcp.flags, TCP_RST);
    answer(&syn, TCP_RST | TCP_ACK, 1);
    assert_true(answers == 1 && !stream);
    rig_stop();
}

TEST(the_syn_is_repeated_ever_later_until_we_hang_up)
{
    struct tcp_segment syn = start(1);

    for (uint64_t wait_ms = 1000; wait_ms <= 4000; wait_ms *= 2) {
        assert_int_equal(rig_await_ms(10000), wait_ms);
        assert_int_equal(rig_take().tcp.sequence, syn.sequence);
    }
    transport->hang_up(transport, &dial);
    answer(&syn, TCP_SYN | TCP_ACK, 1);
    assert_true(answers == 0 && rig_take().tcp.flags == TCP_RST);

    dial.peer.address = rig_address("127.0.0.1");
    assert_false(transport->dial(transport, &dial));
    rig_stop();
}
