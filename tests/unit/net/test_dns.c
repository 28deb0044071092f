#include "base/host.h"
#include "net/lookup.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

#define NAME                 "\3Hub\7example\0"
#define HEAD(flags, answers) "\x12\x34" flags "\0\1\0" answers "\0\0\0\0" NAME "\0\1\0\1"
#define ASKED                "\xc0\x0c"
#define A(ttl, last)         "\0\1\0\1\0\0\0" ttl "\0\4\xc0\0\2" last

static const struct dns_question question = {0x1234, DNS_A, {(const uint8_t *)"hub.example", 11}};
static struct dns_answer answer;

static struct dns_answer parsed(struct bytes message)
{
    require(dns_parse_answer(message, &question, &answer));
    return answer;
}

TEST(a_host_is_a_name_or_an_address_and_a_port)
{
    static const char *const wrong[] = {"hub",   "hub:",     ":1",    "hub:0",   "hub:65536", "hub:1x",  "a..b:1",
                                        "a b:1", "::1:1883", "[::1]", "[hub]:1", "[::1:1",    "1.2.3:1", "tcp://hub:1"};
    struct host host;

    require(host_parse(BYTES_OF("hub-1.example.:8883"), &host));
    assert_bytes_equal(host.name, BYTES_OF("hub-1.example"));
    assert_true(host.port == 8883 && address_is_none(&host.address));
    require(host_parse(BYTES_OF("[2001:db8::1]:1"), &host));
    assert_string_equal(address_text(&host.address).text, "2001:db8::1");
    require(host_parse(BYTES_OF("192.0.2.1:65535"), &host));
    assert_true(address_is_ipv4(&host.address));
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
        assert_false(host_parse(bytes_from_string(wrong[i]), &host));
}

TEST(aliases_are_followed_and_the_records_of_strangers_are_not)
{
    parsed(BYTES_OF(HEAD("\x81\x80", "\4") "\5other\0" A("\1", "\x63") ASKED "\0\5\0\1\0\0\0\x1e\0\4\1x\xc0\x10"
                                                                             "\1X\7example\0" A("\x3c", "\7")
                                                                                 ASKED A("\1", "\x62")));
    assert_int_equal(answer.count, 1);
    assert_string_equal(address_text(answer.addresses).text, "192.0.2.7");
    assert_int_equal(answer.ttl_s, 30);
}

TEST(an_answer_to_anything_else_is_ignored_and_a_broken_one_is_a_failure)
{
    struct bytes good = BYTES_OF(HEAD("\x81\x80", "\1") ASKED A("\1", "\7"));
    static const size_t telling[] = {1, 2, 5, 13, 26, 28};
    uint8_t changed[64];

    for (size_t i = 0; i < ARRAY_SIZE(telling); i++) {
        bytes_copy(changed, good);
        changed[telling[i]] ^= 0x80;
        assert_false(dns_parse_answer(BYTES(changed, good.size), &question, &answer));
    }
    for (size_t size = 0; size < good.size; size++)
        assert_true(!dns_parse_answer(bytes_first(good, size), &question, &answer) ||
                    answer.result == DNS_SERVER_FAILED);
    assert_int_equal(parsed(BYTES_OF(HEAD("\x81\x80", "\1") "\xc0\x1d" A("\1", "\7"))).result, DNS_SERVER_FAILED);
    assert_int_equal(parsed(BYTES_OF(HEAD("\x81\x83", "\0"))).result, DNS_NO_SUCH_NAME);
    assert_int_equal(parsed(BYTES_OF(HEAD("\x83\x80", "\2") ASKED A("\1", "\7") ASKED)).count, 1);
}

static struct fake_env fake;
static struct flow flow;
static unsigned open_flows, query_count;
static uint8_t queries[2][DATAGRAM_MAX];

static struct flow *open_flow(struct datagrams *datagrams, const struct endpoint *peer,
                              struct datagram_handler *handler)
{
    (void)datagrams;
    open_flows++;
    flow = (struct flow){*peer, handler};
    return &flow;
}

static void close_flow(struct datagrams *datagrams __attribute__((unused)), struct flow *closed)
{
    require(closed == &flow && open_flows-- == 1);
}

static void send_query(struct datagrams *datagrams __attribute__((unused)), struct flow *to, struct bytes query)
{
    require(to == &flow);
    bytes_copy(queries[query_count++ % 2], query);
}

static void reply(unsigned family, struct bytes record)
{
    size_t size = sizeof HEAD("\0\0", "\0") - 1;

    queries[family][2] = 0x81;
    queries[family][7] = record.size > 0;
    bytes_copy(queries[family] + size, record);
    flow.handler->received(flow.handler, &flow, BYTES(queries[family], size + record.size));
}

static void wait_out(struct lookup *lookup)
{
    fake.env.now = lookup_deadline(lookup);
    lookup_run(lookup);
}

TEST(a_lookup_moves_on_from_a_silent_server_and_holds_for_its_ttl)
{
    const struct address servers[] = {address_from_ipv4(0x0a000001), address_from_ipv4(0x0a000002)};
    struct datagrams datagrams = {open_flow, close_flow, send_query};
    struct lookup lookup;

    fake_env_init(&fake, 1);
    lookup_init(&lookup, &fake.env, &datagrams);
    lookup_start(&lookup, question.name, servers, 2);
    wait_out(&lookup);
    assert_true(address_equal(&flow.peer.address, &servers[1]));
    reply(1, BYTES_OF(ASKED "\0\x1c\0\1\0\0\0\x3c\0\x10\x20\1\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\1"));
    reply(0, BYTES_OF(ASKED A("\x0a", "\7")));
    lookup_run(&lookup);
    assert_int_equal(lookup.count, 2);
    assert_string_equal(address_text(&lookup.addresses[1]).text, "2001:db8::1");

    fake_env_advance_ms(&fake, 9999);
    lookup_start(&lookup, question.name, servers, 2);
    assert_false(lookup_is_busy(&lookup));
    fake_env_advance_ms(&fake, 1);
    lookup_start(&lookup, question.name, servers, 2);
    reply(0, NO_BYTES);
    reply(1, NO_BYTES);
    lookup_run(&lookup);
    assert_true(!lookup_is_busy(&lookup) && lookup.count == 0 && strstr(lookup.failure, "no address"));

    query_count = 0;
    for (lookup_start(&lookup, question.name, servers, 2); lookup_is_busy(&lookup);)
        wait_out(&lookup);
    assert_true(query_count == 8 && open_flows == 0 && strstr(lookup.failure, "no DNS server answers"));
}
