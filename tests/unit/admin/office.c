#include "tests/unit/admin/office.h"

#include "broker/desk.h"
#include "mqtt/write.h"
#include "tests/unit/edge/edge_rig.h"
#include "tests/unit/tls/pki.h"

#define TURNS_MAX 100000

struct office office;

static struct test_pki *pki;
static struct tls_server *tls_server;
static struct site site;
static void (*write_to_fake)(struct log *log, enum log_level level, struct bytes line);

static void write_line(struct log *log, enum log_level level, struct bytes line)
{
    log_tail_add(&office.tail, stage.fake.env.unix_time_s, level, line);
    write_to_fake(log, level, line);
}

static void wake(struct errands *errands, unsigned core)
{
    (void)errands;
    (void)core;
}

static void count(struct admin_host *host, const struct site *where, struct census *census)
{
    (void)host;
    census->core_load_percent[where->index] = 7;
}

static void open_site(void)
{
    struct env *env = &edge_rig.own.env;
    const struct test_certificate *ca;
    const struct test_certificate *server;
    char memory[LOG_LINE_MAX];
    struct writer error = writer_of(memory, sizeof memory);

    edge_rig_configure();
    edge_rig_start();
    pki = test_pki_create(1, env->unix_time_s);
    ca = TEST_ISSUE(pki, .usage = TEST_USAGE_CA, .name = "ca");
    server = TEST_ISSUE(pki, .issuer = ca, .usage = TEST_USAGE_SERVER, .name = "server");
    tls_server = tls_server_create(env,
                                   &(struct tls_settings){
                                       .credentials[0] = {server->chain, server->chain_length, server->key},
                                       .client_cas = &ca->der,
                                       .client_ca_count = 1,
                                   },
                                   &error);
    require(tls_server);
    site =
        (struct site){.env = &stage.fake.env, .edge = edge_rig.edge, .tls = tls_core_create(env, tls_server, &error)};
    require(site.tls);
}

void office_open(void)
{
    memset(&office, 0, sizeof office);
    open_site();
    write_to_fake = stage.fake.log.log.write;
    stage.fake.log.log.write = write_line;
    stage.fake.log.log.level = LOG_INFO;
    stage_settle();
    store_line_init(&office.store_line, NULL);
    office.host.count = count;
    office.host.log_tail = &office.tail;
    office.host.store_line = &office.store_line;
    errands_init(&office.host.errands, 1, 0, wake);
    office.admin = admin_create(&stage.fake.env, stage.broker, &office.host);
    require(office.admin);
}

void office_close(void)
{
    admin_destroy(office.admin);
    refusals_clear(&office.host.refusals, stage.fake.env.heap);
    stage_stop();
    tls_core_destroy(site.tls);
    tls_server_destroy(&edge_rig.own.env, tls_server);
    test_pki_destroy(pki);
    edge_rig_stop();
}

void office_settle(void)
{
    unsigned turns = 0;

    do {
        require(turns++ < TURNS_MAX);
        if (errands_await(&office.host.errands, 0)) {
            office.errand_stops++;
            errands_serve(&office.host.errands, &site);
        }
        admin_run(office.admin);
        stage_settle();
    } while (errands_await(&office.host.errands, 0) ||
             instant_reached(admin_deadline(office.admin), stage.fake.env.now));
}

void office_advance_ms(uint64_t ms)
{
    struct instant end = instant_plus_ms(stage.fake.env.now, ms);

    office_settle();
    while (!instant_reached(end, stage.fake.env.now)) {
        struct instant next = instant_earlier(admin_deadline(office.admin), end);

        stage_advance_ms((instant_us_between(stage.fake.env.now, next) + US_PER_MS - 1) / US_PER_MS);
        office_settle();
    }
}

struct peer *office_connect(const char *who, const char *client_id, bool persistent)
{
    struct peer *peer = stage_open(who);

    stage_send(peer, "10[`MQTT` 04 %02x 0000 `%s`]", persistent ? 0 : 2, client_id);
    require(peer->accepted && stage_take(peer).size == 4);
    return peer;
}

void office_publish(struct peer *peer, uint8_t flags, const char *topic, struct bytes payload)
{
    static uint8_t memory[128 * KIB];
    struct writer out = writer_of(memory, sizeof memory);
    struct mqtt_content content = {.topic = bytes_from_string(topic), .payload = payload};
    struct mqtt_envelope envelope = {.version = MQTT_VERSION_3_1_1, .qos = flags >> 1 & 3, .packet_id = 1};
    struct mqtt_publish_sizes sizes = mqtt_measure_publish(&content, &envelope);

    mqtt_write_publish_head(&out, &content, &envelope, &sizes);
    mqtt_write_publish_tail(&out, &content, envelope.version);
    require(!out.failed);
    memory[0] |= flags;
    stage_send_bytes(peer, writer_bytes(&out));
}

struct office_message office_take(struct peer *peer)
{
    struct bytes packet = stage_take(peer);
    struct mqtt_publish publish;
    struct mqtt_header header;

    if (packet.size == 0)
        return (struct office_message){0};
    require(mqtt_read_header(packet, &header) == MQTT_HEADER_COMPLETE && header.type == MQTT_PUBLISH);
    require(mqtt_parse_publish(mqtt_body(packet, &header), MQTT_VERSION_3_1_1, header.flags, &publish) == MQTT_SUCCESS);
    return (struct office_message){publish.topic, publish.payload, publish.retain};
}

struct json office_take_result(struct peer *peer)
{
    struct office_message message = office_take(peer);
    struct json result;

    assert_bytes_equal(message.topic, BYTES_OF("$SYS/admin/result"));
    require(json_parse(message.payload, &result, NULL));
    return result;
}

struct json office_ask(struct peer *peer, const char *format, ...)
{
    uint8_t memory[KIB];
    struct writer line = writer_of(memory, sizeof memory);
    va_list arguments;

    write_format(&line, "1 ");
    va_start(arguments, format);
    write_format_list(&line, format, arguments);
    va_end(arguments);
    office_publish(peer, 0, DESK_REQUEST_TOPIC, writer_bytes(&line));
    office_advance_ms(100);
    return office_take_result(peer);
}

struct json office_success(struct json result)
{
    if (json_member(result, "result").type != JSON_OBJECT)
        fail_msg("%.*s", BYTES_ARG(result.text));
    return json_member(result, "result");
}

uint64_t office_number(struct json object, const char *key)
{
    uint64_t number = 0;

    require(json_read_unsigned(json_member(object, key), UINT64_MAX, &number));
    return number;
}
