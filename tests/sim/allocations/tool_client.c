/* What only the tool does with the TLS client: a core of its own, and tickets. The server never fails here. */
#include "tests/sim/allocations/failures.h"
#include "tests/sim/allocations/sweep.h"
#include "tests/unit/support/test.h"
#include "tests/unit/tls/link.h"
#include "tls/client.h"

static struct fake_env fake;
static struct tls_rig rig;
static struct tls_link *server;
static struct buffer to_server;

static uint8_t *extend(struct tls_sink *sink __attribute__((unused)), size_t size)
{
    return buffer_extend(&to_server, rig.fake.env.heap, size);
}

static struct tls_sink sink = {extend};

static struct bytes ask_server(void)
{
    failures.heap = NULL;
    tls_link_deliver(server, buffer_bytes(&to_server));
    buffer_clear(&to_server, rig.fake.env.heap);
    failures.heap = fake.env.heap;
    return buffer_bytes(&server->to_client);
}

static struct tls_ticket *shake_hands(struct tls_core *core, struct tls_handshake *handshake)
{
    struct bytes input = ask_server();
    struct tls_records *records;
    struct tls_ticket *ticket;

    if (tls_handshake_feed(handshake, &input, &sink) != TLS_DONE)
        return NULL;
    buffer_clear(&server->to_client, rig.fake.env.heap);
    tls_client_await_ticket(handshake);
    records = tls_handshake_take_records(handshake);
    if (!records)
        return NULL;
    ticket = tls_client_find_ticket(handshake, ask_server());
    tls_records_free(core, records);
    return ticket;
}

static struct tls_ticket *get_ticket(struct tls_core *core, struct tls_client *client, const struct tls_ticket *earlier)
{
    struct tls_handshake *handshake = tls_client_connect(client, earlier, &sink);
    struct tls_ticket *ticket = NULL;

    if (handshake) {
        failures.heap = NULL;
        server = tls_link_create(&rig, (struct test_client_options){0});
        ticket = shake_hands(core, handshake);
        tls_handshake_free(handshake);
        tls_link_destroy(server);
    }
    buffer_clear(&to_server, rig.fake.env.heap);
    return ticket;
}

static bool connect_and_resume(void)
{
    struct tls_client_settings settings = {.server_name = BYTES_OF(WORLD_SERVER_NAME),
                                           .cas = &rig.ca->der,
                                           .ca_count = 1,
                                           .credential = tls_rig_credential(rig.device)};
    char memory[LOG_LINE_MAX];
    struct writer error = writer_of(memory, sizeof memory);
    struct tls_core *core = tls_core_create_for_clients(&fake.env);
    struct tls_client *client = core ? tls_client_create(core, &settings, &error) : NULL;
    struct tls_ticket *first = client ? get_ticket(core, client, NULL) : NULL;
    struct tls_ticket *second = first ? get_ticket(core, client, first) : NULL;
    bool went_well = second != NULL;

    tls_ticket_free(first);
    tls_ticket_free(second);
    if (client)
        tls_client_destroy(client);
    if (core)
        tls_core_destroy(core);
    return went_well;
}

TEST(the_tools_tls_client)
{
    fake_env_init(&fake, 1);
    tls_rig_init(&rig);
    rig.settings.credentials[0] =
        tls_rig_credential(TEST_ISSUE(rig.pki, .name = "server", .issuer = rig.ca, .usage = TEST_USAGE_SERVER,
                                      .alternative_names = "DNS:" WORLD_SERVER_NAME));
    tls_rig_start(&rig);
    sweep_steps(&fake.heap, STEPS(STEP(connect_and_resume)));
    tls_rig_finish(&rig);
}
