#include "net/sntp.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

#define TODAY_S     INT64_C(1800000000)
#define NTP_EPOCH_S INT64_C(2208988800)
#define PACKET_SIZE 48
#define ONE_SECOND  ((int64_t)US_PER_S)
#define NO_MAJORITY INT64_MIN

static struct fake_env fake;
static struct sntp sntp;
static struct server {
    struct flow flow;
    bool is_open;
    unsigned requests;
    uint8_t packet[PACKET_SIZE]; /* the request, and then the reply */
} servers[SNTP_SERVERS_MAX];

static struct flow *open_flow(struct datagrams *datagrams, const struct endpoint *peer,
                              struct datagram_handler *handler)
{
    (void)datagrams;
    servers[peer->port].flow = (struct flow){*peer, handler};
    servers[peer->port].is_open = true;
    return &servers[peer->port].flow;
}

static void close_flow(struct datagrams *datagrams, struct flow *flow)
{
    (void)datagrams;
    servers[flow->peer.port].is_open = false;
}

static void take_request(struct datagrams *datagrams, struct flow *flow, struct bytes data)
{
    (void)datagrams;
    require(data.size == PACKET_SIZE && data.data[0] == 0x23);
    bytes_copy(servers[flow->peer.port].packet, data);
    servers[flow->peer.port].requests++;
}

static void begin(uint16_t count)
{
    static struct datagrams datagrams = {open_flow, close_flow, take_request};

    fake_env_init(&fake, 1);
    fake.env.now.us = 0;
    memset(servers, 0, sizeof servers);
    sntp_init(&sntp, &fake.env, &datagrams);
    for (uint16_t i = 0; i < count; i++)
        sntp_add_server(&sntp, (struct endpoint){.port = i});
    sntp_begin_round(&sntp, TODAY_S);
}

static uint64_t timestamp_of(int64_t offset_us)
{
    uint64_t us = (uint64_t)((TODAY_S + NTP_EPOCH_S) * ONE_SECOND + offset_us);

    return (us / US_PER_S) << 32 | (((us % US_PER_S) << 32) + US_PER_S - 1) / US_PER_S;
}

static uint8_t *prepare(unsigned server, int64_t offset_us)
{
    uint8_t *packet = servers[server].packet;

    packet[0] = 0x24;
    packet[1] = 2;
    memcpy(packet + 24, packet + 40, 8);
    store_be64(packet + 32, timestamp_of(offset_us));
    store_be64(packet + 40, timestamp_of(offset_us));
    return packet;
}

static void deliver(unsigned server, size_t size)
{
    struct flow *flow = &servers[server].flow;

    flow->handler->received(flow->handler, flow, BYTES(servers[server].packet, size));
}

static void answer(unsigned server, int64_t offset_us)
{
    prepare(server, offset_us);
    deliver(server, PACKET_SIZE);
}

static int64_t verdict(void)
{
    int64_t date_at_zero_us;
    bool has_majority = sntp_end_round(&sntp, &date_at_zero_us);

    for (size_t i = 0; i < SNTP_SERVERS_MAX; i++)
        assert_false(servers[i].is_open);
    return has_majority ? date_at_zero_us - TODAY_S * ONE_SECOND : NO_MAJORITY;
}

TEST(the_median_of_a_majority_wins)
{
    static const struct {
        uint16_t servers;
        unsigned answers;
        int64_t offsets_ms[5];
        int64_t verdict_ms;
    } cases[] = {
        {1, 1, {7}, 7},
        {2, 1, {7}, NO_MAJORITY},
        {2, 2, {0, 1000}, 500},
        {2, 2, {0, 1001}, NO_MAJORITY},
        {3, 3, {900, 100, 200}, 200},
        {3, 3, {10, 86400000, 20}, 15},
        {3, 3, {-86400000, 10, 20}, 15},
        {3, 3, {0, 2000, 4000}, NO_MAJORITY},
        {3, 2, {10, 20}, 15},
        {4, 4, {0, 0, 5000, 5000}, NO_MAJORITY},
        {5, 5, {5000, 0, 5000, 2, 4}, 2},
        {5, 2, {0, 0}, NO_MAJORITY},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        begin(cases[i].servers);
        for (unsigned server = 0; server < cases[i].answers; server++)
            answer(server, cases[i].offsets_ms[server] * 1000);
        assert_int_equal(instant_reached(sntp.round_ends, fake.env.now), cases[i].answers == cases[i].servers);
        assert_int_equal(verdict(), cases[i].verdict_ms == NO_MAJORITY ? NO_MAJORITY : cases[i].verdict_ms * 1000);
    }
}

TEST(half_of_the_round_trip_is_allowed_for_and_a_slow_answer_is_void)
{
    begin(1);
    fake_env_advance_ms(&fake, 300);
    store_be64(prepare(0, 100000) + 40, timestamp_of(200000));
    deliver(0, PACKET_SIZE);
    assert_int_equal(verdict(), 0);

    begin(1);
    fake_env_advance_ms(&fake, 1500);
    answer(0, 0);
    assert_int_equal(verdict(), NO_MAJORITY);
    assert_int_equal(sntp.servers[0].status, SNTP_TOO_SLOW);
}

TEST(a_date_after_2036_is_in_the_next_era)
{
    int64_t offset_us = INT64_C(20) * 365 * 86400 * ONE_SECOND;

    require(timestamp_of(offset_us) < timestamp_of(0));
    begin(1);
    answer(0, offset_us);
    assert_int_equal(verdict(), offset_us);
}

TEST(a_forged_or_repeated_answer_changes_nothing)
{
    uint8_t request[PACKET_SIZE];

    for (size_t flaw = 0; flaw < 4; flaw++) {
        uint8_t *packet;

        begin(1);
        memcpy(request, servers[0].packet, sizeof request);
        packet = prepare(0, 60 * ONE_SECOND);
        packet[31] ^= flaw == 0;                                /* the origin */
        packet[0] = flaw == 1 ? 0x25 : flaw == 2 ? 0x14 : 0x24; /* a broadcast; version 2 */
        deliver(0, flaw == 3 ? PACKET_SIZE - 1 : PACKET_SIZE);

        for (int64_t offset_us = 0; offset_us <= ONE_SECOND; offset_us += ONE_SECOND) {
            memcpy(servers[0].packet, request, sizeof request);
            answer(0, offset_us);
        }
        assert_int_equal(verdict(), 0);
    }
}

TEST(a_server_that_does_not_know_the_time_has_no_vote)
{
    static const struct {
        size_t offset;
        size_t size;
        uint8_t value;
    } flaws[] = {{0, 1, 0xe4}, {1, 1, 16}, {1, 1, 0}, {5, 1, 3}, {9, 1, 2}, {32, 8, 0}, {40, 8, 0}, {32, 1, 0xff}};

    for (size_t i = 0; i < ARRAY_SIZE(flaws); i++) {
        begin(1);
        memset(prepare(0, 0) + flaws[i].offset, flaws[i].value, flaws[i].size);
        deliver(0, PACKET_SIZE);
        assert_int_equal(verdict(), NO_MAJORITY);
        assert_int_equal(sntp.servers[0].status, SNTP_UNSYNCHRONIZED);
    }
}

static void kiss(unsigned server, struct bytes code)
{
    uint8_t *packet = prepare(server, 0);

    packet[1] = 0;
    bytes_copy(packet + 12, code);
    deliver(server, PACKET_SIZE);
}

TEST(a_kiss_of_death_is_obeyed)
{
    begin(2);
    kiss(0, BYTES_OF("DENY"));
    kiss(1, BYTES_OF("RATE"));
    for (unsigned seconds = 16; seconds <= 64; seconds += 16) {
        assert_int_equal(verdict(), NO_MAJORITY);
        fake_env_advance_ms(&fake, 16000);
        sntp_begin_round(&sntp, TODAY_S);
        assert_int_equal(servers[0].requests, 1);
        assert_int_equal(servers[1].requests, seconds < 64 ? 1 : 2);
    }
}
