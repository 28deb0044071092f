/* What a node dials: DHCP, DNS, time servers, collectors, and a bridge, whose remote is the node itself. */
#include "config/bridges.h"
#include "tests/sim/allocations/neighbours.h"
#include "tests/sim/allocations/sweep.h"
#include "tests/unit/support/test.h"

#define DATE_AHEAD_US (INT64_C(100) * US_PER_S)
#define LARGE_BYTES   (100 * KIB)

static struct visitor *writer;
static struct visitor *reader;

/* "here/up" leaves as "kept/up", and "kept/down" comes in as "here/down". */
static void add_bridge(struct world *world)
{
    static const struct bytes host = {(const uint8_t *)WORLD_SERVER_NAME ":8883", sizeof WORLD_SERVER_NAME + 4};
    static const struct bytes out = {(const uint8_t *)"up", 2};
    static const struct bytes in = {(const uint8_t *)"down", 4};
    static struct config_bridge bridge;
    const struct test_certificate *certificate = TEST_ISSUE(world->pki, .issuer = world->ca, .name = "site");

    bridge = (struct config_bridge){
        .name = BYTES_OF("mirror"),
        .address = {&host, 1},
        .tls = true,
        .ca = {&world->ca->der, 1},
        .cert = {certificate->chain, certificate->chain_length},
        .key = certificate->key,
        .keep_alive_s = 10,
        .out = {&out, 1},
        .in = {&in, 1},
        .qos = 1,
        .local_prefix = BYTES_OF("here/"),
        .remote_prefix = BYTES_OF("kept/"),
    };
    world->config.bridge = (struct config_bridge_list){&bridge, 1};
}

static void prepare(struct world *world)
{
    static struct address server;
    struct config *config = &world->config;

    neighbours_start();
    neighbours.date_ahead_us = DATE_AHEAD_US;
    server = config->syslog.address = config->statsd.address = NEIGHBOUR_SERVER;
    config->network.mode = NETWORK_DHCP;
    config->time.servers = (struct address_list){&server, 1};
    add_bridge(world);
    writer = visitor_create(config->plain.port, NULL);
    reader = visitor_create(config->plain.port, NULL);
}

static bool has_used_every_server(void)
{
    return neighbours.syslog_datagrams > 0 && neighbours.statsd_datagrams > 0 &&
           fleet.world.date_offset_us > DATE_AHEAD_US - (int64_t)US_PER_S;
}

static bool use_the_servers(void)
{
    return fleet_run_until(has_used_every_server, 600);
}

/* What the bridge's broker has acknowledged must reach the remote's subscriber. */
static bool cross_outwards(void)
{
    unsigned number = sweep_next_number();

    visitor_forget(reader);
    if (!visitor_connects(reader, "reader") || !ASK(reader, "82[0001 [] `kept/up` 01]") ||
        !visitor_connects(writer, "writer") || !ASK(writer, "32[`here/up` 0001 [] '#%u' 0a *%zu]", number, LARGE_BYTES))
        return false;
    sweep_note_promise("kept/up", number);
    return visitor_hears(reader, "kept/up");
}

static bool cross_inwards(void)
{
    visitor_forget(reader);
    return visitor_connects(reader, "reader") && ASK(reader, "82[0001 [] `here/down` 01]") &&
           visitor_connects(writer, "writer") && ASK(writer, "32[`kept/down` 0001 [] *%zu]", LARGE_BYTES) &&
           visitor_hears(reader, "here/down");
}

TEST(links)
{
    sweep_node(&(struct scenario){.prepare = prepare,
                                  .steps = STEPS(STEP(use_the_servers), STEP(cross_outwards), STEP(cross_inwards))});
}
