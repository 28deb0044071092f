#include "broker/desk.h"
#include "tests/unit/admin/office.h"

#define RETAIN    0x01
#define QOS_1     0x02
#define QOS_2     0x04
#define DUPLICATE 0x08

static struct peer *root;
static struct peer *lamp;

static void start(void)
{
    stage_start();
    office_open();
    root = office_connect("o c root", "r", false);
    lamp = office_connect("d c lamp", "l", false);
}

static void expect_error(struct json result, const char *code)
{
    if (!json_is(json_member(result, "error"), code))
        fail_msg("expected %s, got %.*s", code, BYTES_ARG(result.text));
}

static void subscribe(struct peer *peer, const char *filter)
{
    stage_subscribe(peer, 4, filter, 0);
    office_settle();
}

static size_t count_messages(struct peer *peer)
{
    size_t count = 0;

    while (office_take(peer).topic.size > 0)
        count++;
    return count;
}

TEST(a_result_goes_to_its_connection_only_and_the_request_to_nobody)
{
    struct peer *other;

    start();
    other = office_connect("o c root", "other", false);
    subscribe(other, "$SYS/admin/#");
    assert_bytes_equal(office_ask(root, "log level").text,
                       BYTES_OF("{\"id\":\"1\",\"ok\":true,\"result\":{\"level\":\"info\"}}"));
    stage_expect_nothing(root);
    stage_expect_nothing(other);
    office_close();
}

TEST(what_is_malformed_gets_an_error_and_is_logged)
{
    static const char *const cases[][2] = {
        {"", "malformed"},
        {"{\"command\":\"kick\"}", "malformed"},
        {"1 kick \xff", "malformed"},
        {"1", "unknown_command"},
        {"1 kicks lamp", "unknown_command"},
        {"1 kick", "usage"},
        {"1 kick lamp lamp", "usage"},
        {"1 kick \"lamp", "usage"},
        {"1 kick lamp --force", "usage"},
        {"1 kick lamp --client-id", "usage"},
        {"1 kick lamp\n\nattachment", "usage"},
        {"1 clients --after x", "usage"},
        {"1 retained delete a#", "usage"},
        {"1 retained --after 9", "not_found"},
        {"1 log level loud", "usage"},
        {"1 kick \"\\x00\\xff\"", "not_found"},
    };

    start();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint64_t lines = log_tail_end(&office.tail);

        office_publish(root, 0, DESK_REQUEST_TOPIC, bytes_from_string(cases[i][0]));
        office_settle();
        expect_error(office_take_result(root), cases[i][1]);
        stage_expect_nothing(root);
        assert_true(log_tail_end(&office.tail) > lines);
    }
    assert_false(lamp->closed);
    office_close();
}

TEST(only_a_live_operators_publish_is_a_command)
{
    struct peer *bridge;
    struct peer *dying;

    start();
    office_publish(root, RETAIN, DESK_REQUEST_TOPIC, BYTES_OF("1 kick lamp"));
    expect_error(office_take_result(root), "not_live");
    office_publish(root, RETAIN, DESK_CONSOLE_TOPIC, BYTES_OF("kick lamp"));
    assert_int_equal(stage_stats()->retained, 0);
    office_publish(root, DUPLICATE | QOS_1, DESK_REQUEST_TOPIC, BYTES_OF("1 kick lamp"));
    expect_error(office_take_result(root), "not_live");
    stage_expect(root, "40[0001]");
    office_publish(root, DUPLICATE | QOS_2, DESK_REQUEST_TOPIC, BYTES_OF("1 kick lamp"));
    expect_error(office_take_result(root), "not_live");
    stage_expect(root, "50[0001]");

    bridge = stage_open("o c root");
    stage_send(bridge, "10[`MQTT` 84 02 0000 `bridge`]");
    stage_expect(bridge, "20[00 00]");
    expect_error(office_ask(bridge, "kick lamp"), "not_live");

    dying = stage_open("o c root");
    stage_send(dying, "10[`MQTT` 04 26 0000 `dying` `" DESK_CONSOLE_TOPIC "` `kick lamp`]");
    stage_drop(dying);
    assert_true(fake_env_logged(&stage.fake, "a will cannot be a command"));
    assert_int_equal(stage_stats()->retained, 0);

    office_publish(office_connect("s c service", "s", false), 0, DESK_CONSOLE_TOPIC, BYTES_OF("kick lamp"));
    assert_true(fake_env_logged(&stage.fake, "only operators reach $SYS"));
    office_settle();
    assert_false(lamp->closed);
    office_close();
}

TEST(a_repeated_publish_of_qos_2_runs_once)
{
    start();
    office_publish(root, QOS_2, DESK_REQUEST_TOPIC, BYTES_OF("1 help"));
    office_publish(root, DUPLICATE | QOS_2, DESK_REQUEST_TOPIC, BYTES_OF("1 help"));
    office_settle();
    stage_expect(root, "50[0001]");
    stage_expect(root, "50[0001]");
    assert_int_equal(count_messages(root), 1);
    office_close();
}

TEST(a_flood_is_answered_one_for_one_and_spares_other_operators)
{
    size_t limited = 0;

    start();
    for (int i = 0; i < 1000; i++) {
        office_publish(root, 0, DESK_REQUEST_TOPIC, BYTES_OF("1 log level info"));
        office_settle();
        limited += json_is(json_member(office_take_result(root), "error"), "rate_limited");
    }
    assert_int_equal(limited, 1000 - 50);
    assert_true(log_tail_end(&office.tail) <= 50 + 100);
    office_run(office_connect("o c second", "s", false), "log level info");
    office_run(root, "log level info");
    office_close();
}

TEST(requests_under_way_are_bounded_and_outlive_their_caller)
{
    start();
    office_publish(root, 0, DESK_REQUEST_TOPIC, BYTES_OF("1 kick lamp"));
    for (int i = 0; i < 32; i++)
        office_publish(root, 0, DESK_REQUEST_TOPIC, BYTES_OF("1 status"));
    expect_error(office_take_result(root), "busy");
    stage_drop(root);
    office_settle();
    assert_true(lamp->closed);
    office_close();
}

TEST(an_operator_who_does_not_read_is_paused)
{
    size_t used;

    start();
    root->stalled = true;
    used = stage.fake.heap.used;
    for (int i = 0; i < 1000; i++) {
        office_publish(root, 0, DESK_REQUEST_TOPIC, BYTES_OF("1 status"));
        office_advance_ms(10);
    }
    assert_true(stage.fake.heap.used < used + 3 * MIB);
    assert_true(stage_stats()->messages_received < 1000);
    office_close();
}

TEST(a_result_above_the_clients_limit_becomes_an_error)
{
    struct peer *small;

    start();
    small = stage_open("o c root");
    stage_send(small, "10[`MQTT` 05 02 0000 [27 00000100] `small`]");
    require(stage_take(small).size > 0);
    stage_send(small, "30[`" DESK_REQUEST_TOPIC "` [] '1 help']");
    office_settle();
    assert_true(stage_take(small).size > 0 && !small->closed);
    assert_true(fake_env_logged(&stage.fake, "above your Maximum Packet Size"));
    office_close();
}

/* The operator is answered, or its connection is closed. Either way nothing leaks. */
TEST(any_allocation_may_fail)
{
    static const char *const lines[] = {"1 status", "1 client lamp", "1 retained", "1 retained delete #",
                                        "1 sessions delete lamp"};

    start();
    for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
        for (size_t fail_in = 1; fail_in < 12; fail_in++) {
            root = office_connect("o c root", "r", false);
            office_publish(root, RETAIN, "a/b", BYTES_OF("1"));
            office_connect("d c lamp", "l", true);
            stage.fake.heap.fail_in = fail_in;
            office_publish(root, 0, DESK_REQUEST_TOPIC, bytes_from_string(lines[i]));
            office_advance_ms(100);
            stage.fake.heap.fail_in = 0;
            assert_true(root->closed || count_messages(root) == 1);
        }
    }
    office_close();
}

TEST(sys_is_refreshed_only_while_somebody_listens)
{
    struct office_message message;
    size_t stops;

    start();
    office_advance_ms(60000);
    assert_int_equal(office.errand_stops, 0);
    assert_true(admin_deadline(office.admin).us == NEVER.us);

    subscribe(root, "$SYS/broker/clients/connected");
    message = office_take(root);
    assert_true(message.retain);
    assert_bytes_equal(message.payload, BYTES_OF("2"));
    stage_drop(lamp);
    office_advance_ms(9999);
    stage_expect_nothing(root);
    office_advance_ms(1);
    message = office_take(root);
    assert_false(message.retain);
    assert_bytes_equal(message.payload, BYTES_OF("1"));
    office_advance_ms(60000);
    assert_int_equal(count_messages(root), 6);
    assert_int_equal(stage_stats()->retained, 0);

    stage_drop(root);
    office_advance_ms(10000);
    stops = office.errand_stops;
    office_advance_ms(60000);
    assert_int_equal(office.errand_stops, stops);
    office_close();
}

TEST(sys_resumes_with_a_session_and_is_never_queued_or_stored)
{
    stage_start_durable();
    office_open();
    root = office_connect("o c root", "r", true);
    stage_subscribe(root, 4, "$SYS/broker/uptime", 1);
    office_advance_ms(10000);
    assert_int_equal(count_messages(root), 2);
    stage_drop(root);
    office_advance_ms(60000);
    root = office_connect("o c root", "r", true);
    office_advance_ms(10000);
    assert_bytes_equal(office_take(root).payload, BYTES_OF("80 seconds"));
    assert_int_equal(model_store.puts[TABLE_MESSAGES] + model_store.puts[TABLE_RETAINED], 0);
    office_close();
}

TEST(the_platforms_report_is_retained)
{
    start();
    office.host.diag_report = BYTES_OF("{}");
    subscribe(root, "$SYS/diag/+");
    stage_expect(root, "31[`$SYS/diag/report` '{}']");
    office_close();
}

TEST(a_rate_tends_to_what_happens_in_a_minute)
{
    start();
    for (int i = 0; i < 600; i++) {
        office_publish(lamp, 0, "devices/lamp/a", NO_BYTES);
        office_advance_ms(100);
    }

    /* 600 (1 - 1/e) is 379.27. */
    subscribe(root, "$SYS/broker/load/publish/received/1min");
    assert_bytes_equal(bytes_first(office_take(root).payload, 4), BYTES_OF("379."));
    office_close();
}

TEST(the_replay_and_the_live_log_join_with_no_gap)
{
    start();
    for (int i = 0; i < 1000; i++)
        log_announce(stage.fake.env.log, "%d", i);
    office_settle();
    log_announce(stage.fake.env.log, "1000");
    stage_subscribe(root, 4, "$SYS/console/out", 0);
    log_announce(stage.fake.env.log, "1001");
    office_settle();
    for (unsigned i = 1002 - LOG_TAIL_LINES; i < 1002; i++) {
        char memory[8];
        struct writer expected = writer_of(memory, sizeof memory);

        write_format(&expected, "%u", i);
        assert_bytes_equal(office_take(root).payload, writer_bytes(&expected));
    }
    stage_expect_nothing(root);
    assert_int_equal(office_number(office_run(root, "log --after 1"), "missed"), 1002 - LOG_TAIL_LINES - 1);
    office_close();
}
