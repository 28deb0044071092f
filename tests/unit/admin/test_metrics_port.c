#include "admin/admin.h"
#include "admin/metrics_port.h"
#include "tests/unit/edge/edge_rig.h"

#define PORT 9883

static struct admin_host host;
static struct config_metrics settings;
static struct metrics_port *port;
static struct stream_handler *handler;
static struct rig_client peers[10];

static void wake(struct errands *errands, unsigned core)
{
    (void)errands;
    (void)core;
}

static void start(void)
{
    edge_rig_configure();
    edge_rig_start();
    memset(peers, 0, sizeof peers);
    errands_init(&host.errands, 1, 0, wake);
    settings = (struct config_metrics){.enabled = true, .port = PORT, .allow_from = {&edge_rig.allowed, 1}};
    port = metrics_port_create(&edge_rig.fake.env, &settings, &host, edge_handler(edge_rig.edge));
    require(port);
    metrics_port_set_transport(port, &edge_rig.transport);
    handler = metrics_port_handler(port);
}

static void stop(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
        buffer_clear(&peers[i].sent, edge_rig.own.env.heap);
    heap_free(edge_rig.fake.env.heap, port);
    edge_rig_stop();
}

static void ask(struct rig_client *peer, const char *request)
{
    uint8_t copy[64];
    struct bytes text = bytes_from_string(request);

    bytes_copy(copy, text);
    require(handler->opened(handler, &peer->stream, PORT, &peer->peer));
    handler->received(handler, &peer->stream, copy, text.size);
    fake_env_advance_ms(&edge_rig.fake, 1);
}

TEST(a_peer_that_neither_finishes_nor_reads_is_ended_in_time)
{
    start();
    ask(&peers[0], "GET /metrics HTTP/1.1\r\n");
    ask(&peers[1], "GET /metrics HTTP/1.1\r\n\r\n");
    metrics_port_answer(port, &(struct metrics_answer){.exposition = BYTES_OF("a 1\n")});
    assert_true(buffer_size(&peers[0].sent) == 0 && buffer_size(&peers[1].sent) > 0);

    fake_env_advance_ms(&edge_rig.fake, 9990);
    metrics_port_run(port);
    assert_false(peers[0].is_aborted || peers[1].is_aborted);
    while (metrics_port_deadline(port).us != NEVER.us) {
        edge_rig.fake.env.now = metrics_port_deadline(port);
        metrics_port_run(port);
    }
    assert_true(peers[0].is_aborted && peers[1].is_aborted);
    stop();
}

TEST(the_oldest_is_displaced_unless_it_waits_for_us)
{
    start();
    ask(&peers[0], "GET /health HTTP/1.1\r\n\r\n");
    for (size_t i = 1; i < ARRAY_SIZE(peers); i++)
        ask(&peers[i], "G");
    for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
        assert_int_equal(peers[i].is_aborted, i == 1 || i == 2);

    metrics_port_answer(port, &(struct metrics_answer){.ailment = "the disk is full\n"});
    assert_true(bytes_start_with(buffer_bytes(&peers[0].sent), BYTES_OF("HTTP/1.1 503 ")));
    stop();
}
