/* What servers answer over UDP. */
#include "net/dhcp_message.h"
#include "net/dns_message.h"
#include "net/sntp.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/net/samples.h"

#define UDP_PAYLOAD_AT (ETHERNET_HEADER_SIZE + IPV4_HEADER_SIZE + 8)

static bool run_dhcp(struct bytes input)
{
    struct dhcp_reply reply;

    if (!dhcp_parse_reply(input, &reply))
        return false;
    require(reply.setup.name_server_count <= DHCP_NAME_SERVERS_MAX);
    return true;
}

static void sow_dhcp(void)
{
    struct wire_frame ack = samples_dhcp(DHCP_ACK, 1, "10.0.0.50",
                                         BYTES_OF("\x01\4\xff\xff\0\0\x03\4\x0a\0\0\1\x06\4\x0a\0\0\3\x33\4\0\0\1\0"
                                                  "\x3a\4\0\0\0\x40\x79\7\x10\xc0\xa8\x0a\0\0\4\x34\1\1\xff"));

    fuzz_seed(bytes_after(wire_bytes(&ack), UDP_PAYLOAD_AT));
}

FUZZ_TARGET(dhcp, sow_dhcp, run_dhcp, 3000)

static bool answers(struct bytes input, enum dns_type type)
{
    struct dns_question question = {0x0102, type, BYTES_OF("a.example")};
    struct dns_answer answer;

    if (!dns_parse_answer(input, &question, &answer))
        return false;
    require(answer.count <= (answer.result == DNS_ANSWERED ? DNS_ADDRESSES_MAX : 0));
    return answer.count > 0;
}

static bool run_dns(struct bytes input)
{
    return answers(input, DNS_A) || answers(input, DNS_AAAA);
}

static void sow_dns(void)
{
    fuzz_seed(BYTES_OF("\1\2\x81\x80\0\1\0\2\0\0\0\0\1a\7example\0\0\1\0\1"
                       "\xc0\x0c\0\5\0\1\0\0\0\x3c\0\4\1b\xc0\x0e\xc0\x27\0\1\0\1\0\0\1\0\0\4\xc0\0\2\1"));
    fuzz_seed(BYTES_OF("\1\2\x81\x80\0\1\0\1\0\0\0\0\1A\7example\0\0\x1c\0\1"
                       "\xc0\x0c\0\x1c\0\1\0\0\0\x3c\0\x10\x20\1\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\1"));
}

FUZZ_TARGET(dns, sow_dns, run_dns, 3000)

#define TIME_SERVERS  3
#define SNTP_SIZE     48
#define SNTP_ECHO_AT  24
#define SNTP_NONCE_AT 40
#define PIVOT_S       INT64_C(1800000000)
#define ERA_S         (INT64_C(1) << 32)

static struct flow flows[TIME_SERVERS];
static uint64_t nonces[TIME_SERVERS];

static struct flow *open_flow(struct datagrams *from, const struct endpoint *peer, struct datagram_handler *handler)
{
    (void)from;
    flows[peer->port] = (struct flow){*peer, handler};
    return &flows[peer->port];
}

static void close_flow(struct datagrams *from, struct flow *flow)
{
    (void)from;
    flow->handler = NULL;
}

static void note_nonce(struct datagrams *from, struct flow *flow, struct bytes request)
{
    (void)from;
    nonces[flow->peer.port] = load_le64(request.data + SNTP_NONCE_AT);
}

/* The servers reply in turn. The nonce is mixed in, so that zeros are its echo. */
static bool vote(struct sntp *sntp, struct bytes *replies)
{
    int64_t date_us;

    sntp_begin_round(sntp, PIVOT_S);
    for (size_t i = 0; i < TIME_SERVERS; i++) {
        struct bytes part = fuzz_take_part(replies);
        uint8_t *reply = fuzz_copy(part);

        if (part.size >= SNTP_SIZE)
            store_le64(reply + SNTP_ECHO_AT, load_le64(reply + SNTP_ECHO_AT) ^ nonces[i]);
        fake_env_advance_ms(&fuzz_fake, part.size);
        if (flows[i].handler)
            flows[i].handler->received(flows[i].handler, &flows[i], BYTES(reply, part.size));
    }
    if (!sntp_end_round(sntp, &date_us))
        return false;
    date_us += (int64_t)fuzz_fake.env.now.us;
    require(date_us / (int64_t)US_PER_S > PIVOT_S - ERA_S && date_us / (int64_t)US_PER_S < PIVOT_S + ERA_S);
    return true;
}

static bool run_sntp(struct bytes input)
{
    struct datagrams datagrams = {open_flow, close_flow, note_nonce};
    bool has_date = false;
    struct sntp sntp;

    sntp_init(&sntp, &fuzz_fake.env, &datagrams);
    for (uint16_t i = 0; i < TIME_SERVERS; i++)
        sntp_add_server(&sntp, (struct endpoint){.port = i});
    for (; input.size > 0; fake_env_advance_ms(&fuzz_fake, 3600 * MS_PER_S))
        has_date |= vote(&sntp, &input);
    return has_date;
}

static void sow_sntp(void)
{
    static const uint8_t date[SNTP_SIZE] = {0x24, 2, [32] = 0xee, [40] = 0xee};
    static const uint8_t kiss[SNTP_SIZE] = {0x24, 0, [12] = 'R', 'A', 'T', 'E'};
    struct writer out = fuzz_writer(KIB);

    for (size_t i = 0; i < 2 * TIME_SERVERS; i++) {
        write_bytes(&out, BYTES(i == 1 ? kiss : date, SNTP_SIZE));
        write_bytes(&out, BYTES_OF(NEXT));
    }
    fuzz_seed(writer_bytes(&out));
}

FUZZ_TARGET(sntp, sow_sntp, run_sntp, 2000)
