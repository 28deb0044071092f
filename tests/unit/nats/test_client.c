#include "base/text.h"
#include "nats/api.h"
#include "tests/unit/nats/rig.h"
#include "tests/unit/support/test.h"

#define STREAM_INFO(last) "{\"created\":\"2026-01-01T00:00:00Z\",\"state\":{\"first_seq\":1,\"last_seq\":" #last "}}"
#define ERROR(code)       "{\"error\":{\"err_code\":" #code ",\"description\":\"no\"}}"
#define STORED_AT(time)   "{\"message\":{\"time\":\"" time "\"}}"
#define NEW_YEAR_NS       UINT64_C(1767225600000000000)
#define EXPIRED(pending)  "NATS/1.0 408 Request Timeout\r\nNats-Pending-Messages: " #pending "\r\n\r\n"
#define FULL(pending)     "NATS/1.0 409 Message Size Exceeds MaxBytes\r\nNats-Pending-Messages: " #pending "\r\n\r\n"
#define HEARTBEAT(last)   "NATS/1.0 100 Idle Heartbeat\r\nNats-Last-Consumer: " #last "\r\n\r\n"
#define NO_RESPONDERS     "NATS/1.0 503\r\n\r\n"

static struct fake_env fake;
static struct nats_rig rig;

static void say(const char *text)
{
    nats_rig_feed(&rig, bytes_from_string(text));
}

static void reply(const struct nats_request *request, const char *text)
{
    require(request->number != 0);
    nats_rig_reply(&rig, request, bytes_from_string(text));
}

static bool has_sent(const char *text)
{
    return text_find(buffer_bytes(&rig.sent), bytes_from_string(text)) < buffer_size(&rig.sent);
}

/* Passes over all that was sent up to the end of `text`. */
static void expect_sent(const char *text)
{
    nats_rig_turn(&rig);
    if (!has_sent(text))
        fail_msg("no \"%s\" in \"%.*s\"", text, BYTES_ARG(buffer_bytes(&rig.sent)));
    buffer_consume(&rig.sent, fake.env.heap,
                   text_find(buffer_bytes(&rig.sent), bytes_from_string(text)) + strlen(text));
}

static void expect_story(const char *story)
{
    assert_bytes_equal(writer_bytes(&rig.teller), bytes_from_string(story));
    rig.teller.size = 0;
}

static void open_rig(void)
{
    fake_env_init(&fake, 1);
    nats_rig_open(&rig, &fake);
}

static void greet(void)
{
    say(NATS_RIG_INFO "PONG\r\n");
    expect_sent("}\r\nPING\r\nSUB _INBOX.");
}

static void come_up(void)
{
    open_rig();
    greet();
    expect_story("up ");
}

static void close_rig(void)
{
    nats_rig_close(&rig);
    assert_int_equal(fake.heap.blocks, 0);
}

static void tell_outcome(enum nats_outcome outcome)
{
    static const char *const words[] = {"done", "lost", "large", "late", "nobody", "refused"};

    write_format(&rig.teller, "%s ", words[outcome]);
}

static void answered(struct nats_request *request, enum nats_outcome outcome, const struct nats_message *message)
{
    require(request->number == 0 && (message != NULL) == (outcome == NATS_DONE));
    tell_outcome(outcome);
}

static void appended(struct nats_append *append, enum nats_outcome outcome)
{
    require(append->request.number == 0);
    tell_outcome(outcome);
}

TEST(a_message_is_read_only_when_it_is_whole)
{
    struct bytes whole = BYTES_OF("hmsg a.b  7\tr.s 27 31\r\nNATS/1.0 409 Gone\r\nK: v\r\n\r\nx\r\ny\r\n");
    struct nats_operation operation;

    for (size_t size = 0; size < whole.size; size++) {
        assert_int_equal(nats_parse(bytes_first(whole, size), &operation), NATS_PARSE_INCOMPLETE);
        assert_in_range(operation.size, size + 1, whole.size);
    }
    assert_int_equal(nats_parse(whole, &operation), NATS_PARSE_DONE);
    assert_int_equal(operation.size, whole.size);
    assert_int_equal(operation.subscription_id, 7);
    assert_int_equal(operation.message.status, 409);
    assert_int_equal(operation.message.size, 37);
    assert_bytes_equal(operation.message.status_text, BYTES_OF("Gone"));
    assert_bytes_equal(operation.message.reply_to, BYTES_OF("r.s"));
    assert_bytes_equal(nats_header(&operation.message, "K"), BYTES_OF("v"));
    assert_bytes_equal(operation.message.payload, BYTES_OF("x\r\ny"));
}

TEST(malformed_operations_are_refused)
{
    static const char *const cases[] = {
        "\r\n",           "HTTP/1.1 400\r\n", "MSG a 1\r\n",          "MSG a b 0\r\n",      "MSG a 1 r s 0\r\n",
        "MSG a 1 -1\r\n", "HMSG a 1 5 4\r\n", "MSG a 1 67108865\r\n", "MSG a 1 1\r\nxy\r\n"};
    static const uint8_t endless[NATS_LINE_MAX];
    struct nats_operation operation;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_int_equal(nats_parse(bytes_from_string(cases[i]), &operation), NATS_PARSE_MALFORMED);
    assert_int_equal(nats_parse(BYTES(endless, sizeof endless), &operation), NATS_PARSE_MALFORMED);
}

TEST(times_are_read_to_the_nanosecond)
{
    struct json object;

    require(json_parse(BYTES_OF("{\"a\":\"2026-01-01T00:00:01.00000002Z\",\"b\":\"2026-01-01T05:30:00+05:30\","
                                "\"c\":\"0001-01-01T00:00:00Z\",\"d\":5}"),
                       &object, NULL));
    assert_int_equal(api_time_ns(object, "a"), NEW_YEAR_NS + NS_PER_S + 20);
    assert_int_equal(api_time_ns(object, "b"), NEW_YEAR_NS);
    assert_int_equal(api_time_ns(object, "c") + api_time_ns(object, "d") + api_time_ns(object, "e"), 0);
}

TEST(it_logs_in_and_publishes_up_to_the_limit)
{
    static const uint8_t large[4097];
    struct nats_publish publish = {BYTES_OF("a"), BYTES_OF("id"), .head = BYTES_OF("x"), .body = BYTES_OF("y")};

    open_rig();
    rig.config.user_name = BYTES_OF("node");
    rig.config.password = BYTES_OF("a\"b");
    say(NATS_RIG_INFO);
    expect_sent("\"user\":\"node\",\"pass\":\"a\\\"b\"}\r\nPING\r\n");
    assert_int_equal(nats_publish(rig.nats, &publish), NATS_DOWN);
    say("+OK\r\nPONG\r\nPING\r\n");
    expect_sent("PONG\r\n");
    assert_int_equal(nats_publish(rig.nats, &publish), NATS_DONE);
    expect_sent("HPUB a 29 31\r\nNATS/1.0\r\nNats-Msg-Id: id\r\n\r\nxy\r\n");

    publish = (struct nats_publish){BYTES_OF("a"), .body = BYTES(large, sizeof large)};
    assert_int_equal(nats_publish(rig.nats, &publish), NATS_TOO_LARGE);
    publish.body.size--;
    assert_int_equal(nats_publish(rig.nats, &publish), NATS_DONE);
    expect_sent("PUB a 4096\r\n");
    close_rig();
}

TEST(a_server_that_will_not_do_is_left_for_the_next_configured_one)
{
    static const struct {
        const char *said;
        const char *logged;
        bool wants_tls;
    } cases[] = {
        {"", "does not say INFO", false},
        {NATS_RIG_INFO, "does not answer the login", false},
        {"220 mail.example\r\n", "not the NATS protocol", false},
        {"PONG\r\n", "does not start with INFO", false},
        {"INFO {\r\n", "INFO is malformed", false},
        {"INFO {\"max_payload\":4096}\r\n", "no headers", false},
        {"INFO {\"headers\":true,\"max_payload\":10}\r\n", "max_payload is below", false},
        {"INFO {\"headers\":true,\"max_payload\":4096,\"tls_required\":true}\r\n", "requires TLS", false},
        {NATS_RIG_INFO, "offers no TLS", true},
        {"INFO {\"headers\":true,\"max_payload\":4096,\"tls_required\":true}\r\nPO", "goes on without TLS", true},
        {NATS_RIG_INFO "MSG a 1 60000000\r\n", "not the NATS protocol", false},
        {NATS_RIG_INFO "-ERR 'Authorization Violation'\r\n", "refuses us: 'Authorization Violation'", false},
        {NATS_RIG_INFO "PONG\r\n", "no longer answers", false},
        {NATS_RIG_INFO "PONG\r\nINFO {\"max_payload\":4096,\"ldm\":true,\"connect_urls\":[\"192.0.2.9:1\"]}\r\n",
         "about to stop", false},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        open_rig();
        rig.config.tls = cases[i].wants_tls;
        say(cases[i].said);
        for (unsigned s = 0; s < 30 && nats_status(rig.nats).failures == 0; s++)
            nats_rig_wait_ms(&rig, MS_PER_S);
        if (!fake_env_logged(&fake, cases[i].logged))
            fail_msg("\"%s\" was not logged", cases[i].logged);
        assert_string_equal(endpoint_text(&rig.peer).text, "192.0.2.2:4222");
        close_rig();
    }
}

TEST(a_server_that_answers_pings_is_kept_unless_it_does_not_read)
{
    static const uint8_t payload[4096];

    come_up();
    for (unsigned i = 0; i < 5; i++) {
        nats_rig_wait_ms(&rig, 10000);
        expect_sent("PING\r\n");
        say("PONG\r\n-ERR 'Permissions Violation for Publish to \"a\"'\r\n");
    }
    while (!nats_is_congested(rig.nats))
        nats_publish(rig.nats, &(struct nats_publish){BYTES_OF("a"), .body = BYTES(payload, sizeof payload)});
    expect_story("");
    for (unsigned i = 0; i < 2000 && nats_status(rig.nats).is_up; i++)
        say("PING\r\n");
    expect_story("down ");
    require(fake_env_logged(&fake, "Permissions Violation") && fake_env_logged(&fake, "does not read"));
    close_rig();
}

TEST(a_message_that_would_fill_the_memory_is_refused_at_its_start)
{
    come_up();
    fake.env.heap->capacity = 32 * MIB;
    say("MSG a 1 9000000\r\n");
    expect_story("down ");
    require(fake_env_logged(&fake, "this node's memory is too small"));
    close_rig();
}

TEST(each_request_is_answered_once)
{
    static const uint32_t timeouts_ms[] = {5000, 1000, 5000, 5000, 5000};
    struct nats_request requests[ARRAY_SIZE(timeouts_ms)];
    struct nats_request late;

    come_up();
    for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
        requests[i] = (struct nats_request){.answered = answered};
        require(
            !nats_request(rig.nats, &requests[i], &(struct nats_publish){.subject = BYTES_OF("a")}, timeouts_ms[i]));
    }
    late = requests[1];
    reply(&requests[2], "");
    reply(&requests[0], NO_RESPONDERS);
    nats_rig_wait_ms(&rig, 1000);
    reply(&late, "");
    nats_cancel(&requests[3]);
    nats_rig_hang_up(&rig);
    expect_story("done nobody late lost down ");
    close_rig();
}

static void find_stream(const char *info)
{
    for (unsigned i = 0; i < 200 && rig.stream.request.number == 0; i++)
        nats_rig_wait_ms(&rig, 10);
    expect_sent("PUB $JS.API.STREAM.INFO.log ");
    reply(&rig.stream.request, info);
}

static void give_consumer(const char *start)
{
    expect_sent("PUB $JS.API.CONSUMER.CREATE.log.");
    expect_sent(start);
    reply(&rig.reader.request, "{\"num_pending\":3}");
    expect_sent("PUB $JS.API.CONSUMER.MSG.NEXT.log.");
}

static void start_reading(void)
{
    come_up();
    nats_rig_read(&rig, (struct nats_position){0});
    find_stream(STREAM_INFO(0));
    give_consumer("\"opt_start_seq\":1,");
    expect_story("opened ");
}

static void deliver(unsigned sequence, unsigned number)
{
    char memory[128];
    struct writer reply_to = writer_of(memory, sizeof memory);

    write_format(&reply_to, "$JS.ACK.%slog.c.1.%u.%u.1767225601000000000.7%s", number % 2 ? "" : "_.account.", sequence,
                 number, number % 2 ? "" : ".random");
    nats_rig_deliver(&rig, rig.reader.subscription.id, writer_bytes(&reply_to), NO_BYTES, BYTES_OF("m"));
}

static void end_pull(const char *status)
{
    nats_rig_deliver(&rig, rig.reader.subscription.id, NO_BYTES, bytes_from_string(status), NO_BYTES);
}

TEST(a_missing_stream_is_created)
{
    come_up();
    nats_rig_read(&rig, (struct nats_position){0});
    find_stream(ERROR(10059));
    expect_sent("PUB $JS.API.STREAM.CREATE.log ");
    expect_sent("\"num_replicas\":3,\"max_age\":3600000000000,\"max_bytes\":-1,");
    reply(&rig.stream.request, ERROR(10058));
    require(!rig.stream.is_ready && fake_env_logged(&fake, "stream log cannot be created: JetStream says: no"));
    find_stream(STREAM_INFO(9));
    require(rig.stream.is_ready && rig.stream.state.last_sequence == 9 && rig.stream.state.created_ns == NEW_YEAR_NS);
    close_rig();
}

TEST(a_server_that_cannot_reach_the_stream_is_left)
{
    come_up();
    nats_rig_read(&rig, (struct nats_position){0});
    find_stream(NO_RESPONDERS);
    find_stream(ERROR(10008));
    for (unsigned i = 0; i < 6; i++) /* 7 s, as an election may take */
        find_stream("{\"state\":{},\"cluster\":{\"replicas\":[]}}");
    expect_story("");
    require(fake_env_logged(&fake, "stream log cannot be reached: it has no leader"));
    say("PONG\r\n");
    nats_rig_wait_ms(&rig, 14000);
    expect_story("down ");
    require(fake_env_logged(&fake, "stream log: JetStream does not answer"));
    close_rig();
}

TEST(an_append_that_fails_puts_the_stream_in_doubt)
{
    static const char *const answers[] = {
        "{\"seq\":4,\"duplicate\":true}", ERROR(10054), ERROR(10077), "{}", "x", NO_RESPONDERS};
    struct nats_append append = {.answered = appended};

    start_reading();
    for (size_t i = 0; i < ARRAY_SIZE(answers); i++) {
        require(!nats_append(&rig.stream, &append, &(struct nats_publish){BYTES_OF("log.a"), .id = BYTES_OF("1")}));
        reply(&append.request, answers[i]);
        assert_int_equal(append.sequence, i == 0 ? 4 : 0);
        assert_int_equal(append.is_duplicate, i == 0);
        assert_int_equal(rig.stream.is_ready, i < 2);
        if (!rig.stream.is_ready)
            find_stream(STREAM_INFO(4));
    }
    expect_story("done large refused refused refused nobody ");
    close_rig();
}

TEST(a_paused_reader_asks_for_no_more)
{
    start_reading();
    nats_reader_set_paused(&rig.reader, true);
    for (unsigned i = 1; i <= NATS_BATCH_MESSAGES; i++)
        deliver(2 * i, i);
    require(rig.reader.position.sequence == 1024 && rig.reader.pending == 7 && !has_sent("NEXT"));
    nats_reader_set_paused(&rig.reader, false);
    expect_sent("{\"batch\":512,\"max_bytes\":1048576,");
    close_rig();
}

TEST(a_message_above_a_batch_comes_alone)
{
    start_reading();
    end_pull(FULL(512));
    expect_sent("{\"batch\":1,\"max_bytes\":134217728,");
    deliver(1, 1);
    expect_sent("{\"batch\":512,");
    deliver(2, 2);
    end_pull(FULL(511));
    expect_sent("{\"batch\":512,");
    expect_story("1:m 2:m ");
    close_rig();
}

TEST(heartbeats_and_the_end_of_an_earlier_pull_keep_the_consumer)
{
    start_reading();
    for (unsigned i = 1; i <= NATS_BATCH_MESSAGES; i++)
        deliver(i, i);
    expect_sent("NEXT");
    expect_sent("\"idle_heartbeat\":5000000000,\"expires\":3600000000000}");
    end_pull("NATS/1.0 409 Batch Completed\r\nNats-Pending-Messages: 0\r\n\r\n");
    for (unsigned i = 0; i < 10; i++) {
        nats_rig_wait_ms(&rig, 5000);
        end_pull(HEARTBEAT(512));
    }
    require(rig.reader.pending == 0 && !has_sent("NEXT"));
    end_pull(EXPIRED(512));
    expect_sent("NEXT");
    require(nats_reader_is_open(&rig.reader) && rig.reader.consumers == 1);
    close_rig();
}

static void skip_one(void)
{
    deliver(3, 3);
}

static void lose_the_last(void)
{
    end_pull(EXPIRED(510));
}

static void lose_the_latest(void)
{
    end_pull(HEARTBEAT(2));
}

static void lose_the_consumer(void)
{
    end_pull(NO_RESPONDERS);
}

static void fall_silent(void)
{
    nats_rig_wait_ms(&rig, 10000);
}

static void reconnect(void)
{
    nats_rig_hang_up(&rig);
    greet();
    expect_story("down up ");
}

static void fall_behind(void)
{
    rig.stream.appended_sequence = 2;
    end_pull(HEARTBEAT(1));
    require(nats_reader_is_open(&rig.reader));
    end_pull(HEARTBEAT(1));
}

TEST(after_any_mishap_the_reader_goes_on_where_it_was)
{
    static void (*const mishaps[])(void) = {skip_one,    lose_the_last, lose_the_latest, lose_the_consumer,
                                            fall_silent, reconnect,     fall_behind};

    for (size_t i = 0; i < ARRAY_SIZE(mishaps); i++) {
        start_reading();
        deliver(1, 1);
        expect_story("1:m ");
        mishaps[i]();
        require(!nats_reader_is_open(&rig.reader));
        find_stream(STREAM_INFO(3));
        expect_sent("{\"seq\":1}");
        reply(&rig.reader.request, STORED_AT("2026-01-01T00:00:01Z"));
        give_consumer("\"opt_start_seq\":2,");
        deliver(1, 1); /* from a replica that is behind */
        deliver(2, 2);
        expect_story("opened 2:m ");
        close_rig();
    }
}

TEST(a_position_of_another_stream_is_noticed)
{
    static const struct {
        struct nats_position after;
        const char *stored;
        bool is_replaced;
    } cases[] = {
        {{5, NEW_YEAR_NS + 1}, STORED_AT("2026-01-01T00:00:02Z"), true},
        {{5, 0}, STORED_AT("2026-01-01T00:00:02Z"), false},
        {{5, NEW_YEAR_NS + 1}, ERROR(10037), false},
        {{5, NEW_YEAR_NS - 1}, ERROR(10037), true},
        {{10, 0}, ERROR(10037), true},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        come_up();
        nats_rig_read(&rig, cases[i].after);
        find_stream(STREAM_INFO(9));
        reply(&rig.reader.request, cases[i].stored);
        give_consumer(cases[i].is_replaced ? "\"opt_start_seq\":1," : "\"opt_start_seq\":6,");
        expect_story(cases[i].is_replaced ? "replaced " : "opened ");
        close_rig();
    }
}

TEST(a_stream_that_is_behind_has_lost_its_end_only_if_its_messages_are_newer)
{
    for (uint64_t read_s = 0; read_s <= 2; read_s += 2) { /* `deliver` says 1 s */
        come_up();
        nats_rig_read(&rig, (struct nats_position){10, NEW_YEAR_NS + read_s * NS_PER_S});
        find_stream(STREAM_INFO(9));
        reply(&rig.reader.request, ERROR(10037));
        give_consumer("\"opt_start_seq\":9,");
        deliver(9, 1);
        assert_int_equal(rig.reader.position.sequence, read_s > 0 ? 10 : 0);
        if (read_s == 0) {
            find_stream(STREAM_INFO(9));
            give_consumer("\"opt_start_seq\":1,");
        }
        expect_story(read_s > 0 ? "opened " : "opened replaced ");
        close_rig();
    }
}
