/* Whole connections over a link that loses, reorders and doubles frames, all from a seed. */
#include <stdlib.h>

#include "tests/unit/net/peer.h"
#include "tests/unit/net/rig.h"
#include "tests/unit/support/test.h"

#define PEERS       3
#define LINK_FRAMES 1024
#define DELAY_US    5000

struct weather {
    unsigned cores;
    unsigned loss_per_mille;
    unsigned late_per_mille;
    unsigned doubled_per_mille;
    bool shortages; /* of memory, and of room in the device and the relay */
    bool stalls;    /* either end stops reading for a while */
};

struct flight {
    struct instant arrival;
    bool to_server;
    struct wire_frame *frame;
};

struct client {
    struct peer peer;
    size_t written;
    size_t read;
    size_t served;
};

static struct weather weather;
static struct client clients[PEERS];
static struct flight flights[LINK_FRAMES]; /* in the order of arrival */
static unsigned flight_count;
static size_t stream_size;

static uint32_t pick(uint32_t bound)
{
    return fake_env_pick(&rig.own, bound);
}

static bool chance(unsigned per_mille)
{
    return pick(1000) < per_mille;
}

static void launch(const struct wire_frame *frame, bool to_server)
{
    unsigned copies = chance(weather.loss_per_mille) ? 0 : 1 + chance(weather.doubled_per_mille);

    for (; copies > 0 && flight_count < LINK_FRAMES; copies--) {
        uint32_t delay_us = DELAY_US + (chance(weather.late_per_mille) ? pick(4 * DELAY_US) : 0);
        struct flight flight = {instant_plus_us(rig.fake.env.now, delay_us), to_server, malloc(sizeof *frame)};
        unsigned index = flight_count++;

        require(flight.frame);
        *flight.frame = *frame;
        for (; index > 0 && flights[index - 1].arrival.us > flight.arrival.us; index--)
            flights[index] = flights[index - 1];
        flights[index] = flight;
    }
}

static void flush_client(struct client *client)
{
    struct wire_frame frame;

    while (peer_output(&client->peer, rig.fake.env.now, &frame))
        launch(&frame, true);
}

static void land_frames(void)
{
    while (flight_count > 0 && instant_reached(flights[0].arrival, rig.fake.env.now)) {
        struct flight flight = flights[0];

        memmove(flights, flights + 1, --flight_count * sizeof flight);
        if (flight.to_server)
            rig_queue_frame(weather.late_per_mille > 0 ? pick(weather.cores) : weather.cores - 1, flight.frame);
        for (unsigned i = 0; i < PEERS && !flight.to_server; i++) {
            peer_input(&clients[i].peer, rig.fake.env.now, wire_bytes(flight.frame));
            flush_client(&clients[i]);
        }
        free(flight.frame);
    }
}

static bool is_stalled(unsigned phase)
{
    return weather.stalls && rig.fake.env.now.us / (700 * US_PER_MS) % 3 == phase;
}

static void run_client(struct client *client)
{
    static uint8_t data[PEER_BUFFER_SIZE];
    size_t size = is_stalled(1) ? 0 : peer_read(&client->peer, data, sizeof data);

    assert_bytes_equal(BYTES(data, size), rig_pattern(client->read, size));
    client->read += size;
    size = MIN(stream_size - client->written, (size_t)1 + pick(1u << pick(16)));
    client->written += peer_write(&client->peer, rig_pattern(client->written, size));
    if (client->written == stream_size)
        peer_close(&client->peer);
    flush_client(client);
}

static void serve(struct rig_stream *stream)
{
    struct client *client = &clients[stream->peer.port - 1];
    size_t size = MIN(stream_size - client->served, (size_t)1 + pick(1u << pick(15)));

    if (!stream->stream)
        return;
    rig_pause(stream, is_stalled(2));
    if (size > 0 && rig_queued(stream) < 100000 && rig_write(stream, rig_pattern(client->served, size)))
        client->served += size;
    if (client->served == stream_size && stream->ended) {
        rig.fake.heap.fail_in = 0; /* a close without memory is a reset */
        rig_close(stream);
    }
}

/* After the server has forgotten a connection, a late frame gets a reset: so that counts only before. */
static bool all_done(void)
{
    bool done = flight_count == 0;

    for (unsigned i = 0; i < PEERS; i++) {
        const struct peer *peer = &clients[i].peer;

        require(!peer->was_reset || peer->fin_received);
        done &= peer->fin_received && clients[i].read == stream_size;
    }
    return done;
}

static void step(void)
{
    struct instant next = instant_plus_us(rig.fake.env.now, 1 + pick(4000));

    if (weather.shortages) {
        rig.fake.heap.fail_in = chance(300) ? 1 + pick(4) : 0;
        rig.device_full = chance(50);
        rig.relay_full = chance(20);
    }
    land_frames();
    for (unsigned i = 0; i < PEERS; i++)
        run_client(&clients[i]);
    for (unsigned i = 0; i < rig.stream_count; i++)
        serve(&rig.streams[i]);
    rig_settle();
    for (const struct wire_frame *frame; (frame = rig_take_frame());)
        launch(frame, false);

    next = instant_earlier(next, rig_deadline());
    rig.fake.env.now = flight_count > 0 ? instant_earlier(next, flights[0].arrival) : next;
}

static void start_clients(void)
{
    static const char *const addresses[PEERS] = {"10.0.0.11", "10.0.0.12", "10.0.0.13"};

    for (uint16_t i = 0; i < PEERS; i++) {
        struct peer_options options = {
            .host = rig_host(addresses[i]),
            .port = i + 1,
            .server = rig_address("10.0.0.2"),
            .server_port = RIG_PORT,
            .first_sequence = UINT32_MAX - pick((uint32_t)stream_size), /* so that the numbers wrap */
            .mss = i == 2 ? 536 : 1460,
            .bare = i > 0 && pick(3) > 0,
        };

        peer_init(&clients[i].peer, &options);
        clients[i].written = clients[i].read = clients[i].served = 0;
    }
}

/* Returns how many segments the server sent again. */
static uint64_t run(uint64_t seed, struct weather chosen, size_t size)
{
    uint64_t retransmissions = 0;
    size_t blocks_at_start;

    weather = chosen;
    stream_size = size;
    rig_start(seed, weather.cores, rig_static_settings());
    rig.fake.heap.heap.capacity = weather.stalls ? 2 * MIB : 64 * MIB; /* small windows shut sooner */
    blocks_at_start = rig.fake.heap.blocks;
    start_clients();
    while (!all_done()) {
        require(rig.fake.env.now.us < UINT64_C(600) * US_PER_S);
        step();
    }

    assert_int_equal(rig.stream_count, PEERS);
    for (unsigned i = 0; i < PEERS; i++) {
        assert_bytes_equal(buffer_bytes(&rig.streams[i].received), rig_pattern(0, stream_size));
        assert_int_equal(rig.streams[i].why, STREAM_END_OF_INPUT);
    }

    /* With the peers gone, all that may stay is what each core knows of its neighbours. */
    rig.device_full = rig.relay_full = false;
    rig_advance_ms(200 * MS_PER_S);
    assert_in_range(rig.fake.heap.blocks - blocks_at_start, 0, 2 * PEERS + weather.cores);
    assert_int_equal(rig_deadline().us, NEVER.us);
    for (unsigned i = 0; i < weather.cores; i++)
        retransmissions += net_counters(rig.cores[i].net)->retransmissions;
    rig_stop();
    return retransmissions;
}

/* KEELMQ_TEST_SEEDS=1000 makes a long search of it. */
static void run_seeds(struct weather chosen)
{
    const char *asked = getenv("KEELMQ_TEST_SEEDS");
    uint64_t seeds = asked ? strtoull(asked, NULL, 10) : 3;
    uint64_t retransmissions = 0;

    for (uint64_t seed = 1; seed <= seeds; seed++)
        retransmissions += run(seed, chosen, 150000);
    assert_true(retransmissions > 0);
}

TEST(a_clean_link_needs_no_retransmission)
{
    assert_int_equal(run(1, (struct weather){.cores = 1}, 300000), 0);
    assert_int_equal(run(2, (struct weather){.cores = 4}, 300000), 0);
}

TEST(streams_survive_loss)
{
    run_seeds((struct weather){.cores = 1, .loss_per_mille = 20});
    run_seeds((struct weather){.cores = 1, .loss_per_mille = 120});
}

TEST(streams_survive_reordering_and_duplicates)
{
    run_seeds((struct weather){.cores = 3, .loss_per_mille = 10, .late_per_mille = 150, .doubled_per_mille = 50});
}

TEST(streams_survive_shut_windows)
{
    run_seeds((struct weather){.cores = 2, .loss_per_mille = 50, .late_per_mille = 20, .stalls = true});
}

TEST(streams_survive_every_shortage)
{
    run_seeds((struct weather){4, 30, 50, 20, .shortages = true, .stalls = true});
}
