/* What a node dials: DHCP, DNS, time servers, collectors, and bridges, whose remote is the node itself. */
#include "config/bridges.h"
#include "tests/sim/allocations/neighbours.h"
#include "tests/sim/allocations/sweep.h"
#include "tests/unit/support/test.h"

#define DATE_AHEAD_US (INT64_C(100) * US_PER_S)
#define LARGE_BYTES   (100 * KIB)

static struct visitor *writer;
static struct visitor *reader;
static struct visitor *admin;

/* "here/up" leaves as "kept/up", and "kept/down" comes in as "here/down". The second bridge speaks MQTT 3.1.1, and
 * its prefix adds a level. */
static void add_bridges(struct world *world)
{
    static const struct bytes host = {(const uint8_t *)WORLD_SERVER_NAME ":8883", sizeof WORLD_SERVER_NAME + 4};
    static const struct bytes out = {(const uint8_t *)"up", 2};
    static const struct bytes in = {(const uint8_t *)"down", 4};
    static const struct bytes old_out = {(const uint8_t *)"old/#", 5};
    static struct config_bridge bridges[2];
    const struct test_certificate *certificate = TEST_ISSUE(world->pki, .issuer = world->ca, .name = "site");

    bridges[0] = bridges[1] = (struct config_bridge){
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
    bridges[1].name = BYTES_OF("old");
    bridges[1].protocol = BRIDGE_MQTT_3_1_1;
    bridges[1].out = (struct bytes_list){&old_out, 1};
    bridges[1].in.count = 0;
    bridges[1].local_prefix = NO_BYTES;
    bridges[1].max_attempts = 2;
    world->config.bridge = (struct config_bridge_list){bridges, ARRAY_SIZE(bridges)};
}

static void prepare(struct world *world)
{
    static const struct bytes operator_name = {(const uint8_t *)"operator", 8};
    static struct address server;
    struct config *config = &world->config;

    neighbours_start();
    neighbours.date_ahead_us = DATE_AHEAD_US;
    server = config->syslog.address = config->statsd.address = NEIGHBOUR_SERVER;
    config->network.mode = NETWORK_DHCP;
    config->time.servers = (struct address_list){&server, 1};
    config->roles.operators = (struct bytes_list){&operator_name, 1};
    config->limits.topic_levels = 8;
    add_bridges(world);
    admin = visitor_create(config->tls.port, "operator");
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

/* The remote hangs up on the first, which is too deep there. It gets a trial, and is then dropped. */
static bool pass_a_suspect(void)
{
    visitor_forget(reader);
    return visitor_connects(reader, "reader") && ASK(reader, "82[0001 [] `kept/old` 01]") &&
           visitor_connects(writer, "writer") && ASK(writer, "32[`old/2/3/4/5/6/7/8` 0001 [] 'deep']") &&
           ASK(writer, "32[`old` 0002 []]") && visitor_hears(reader, "kept/old");
}

static bool delete_a_queue(void)
{
    visitor_forget(admin);
    if (!visitor_connects(admin, "operator"))
        return false;
    SAY(admin, "30[`$SYS/admin/request` [] '1 sessions delete bridge:old' 0a]");
    return visitor_hears(admin, "Deleted 1 session");
}

TEST(links)
{
    sweep_node(&(struct scenario){.prepare = prepare,
                                  .steps = STEPS(STEP(use_the_servers), STEP(cross_outwards), STEP(cross_inwards),
                                                 STEP(pass_a_suspect), STEP(delete_a_queue))});
}
