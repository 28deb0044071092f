#include "net/lookup.h"

#define ROUNDS     2
#define TIMEOUT_MS 2000
#define TTL_MAX_S  86400u

/* Once one family has addresses, the other is waited for only this long (RFC 8305 3). */
#define STRAGGLER_MS 50

static void take_datagram(struct datagram_handler *handler, struct flow *flow, struct bytes data)
{
    struct lookup *lookup = CONTAINER_OF(handler, struct lookup, handler);
    struct instant now = lookup->env->now;
    bool is_complete = true;

    (void)flow;
    for (__auto_type family = lookup->families; family < lookup->families + LOOKUP_FAMILIES; family++) {
        family->is_answered = family->is_answered || dns_parse_answer(data, &family->question, &family->answer);
        is_complete &= family->is_answered;
        if (family->is_answered && family->answer.count > 0)
            lookup->deadline = instant_earlier(lookup->deadline, instant_plus_ms(now, STRAGGLER_MS));
    }
    if (is_complete)
        lookup->deadline = now;
}

void lookup_init(struct lookup *lookup, struct env *env, struct datagrams *datagrams)
{
    *lookup = (struct lookup){.env = env, .datagrams = datagrams, .handler.received = take_datagram};
    lookup->families[0].question.type = DNS_A;
    lookup->families[1].question.type = DNS_AAAA;
}

void lookup_cancel(struct lookup *lookup)
{
    if (lookup->flow)
        lookup->datagrams->close(lookup->datagrams, lookup->flow);
    lookup->flow = NULL;
}

static void ask_next_server(struct lookup *lookup)
{
    while (!lookup->flow && lookup->tries < ROUNDS * lookup->server_count) {
        struct endpoint server = {lookup->servers[lookup->tries++ % lookup->server_count], DNS_PORT};

        lookup->flow = lookup->datagrams->open(lookup->datagrams, &server, &lookup->handler);
    }
    lookup->deadline = instant_plus_ms(lookup->env->now, TIMEOUT_MS);
    for (size_t i = 0; i < LOOKUP_FAMILIES && lookup->flow; i++) {
        uint8_t memory[DNS_QUERY_MAX];
        struct writer query = writer_of(memory, sizeof memory);

        lookup->families[i].is_answered = false;
        lookup->families[i].question.id = (uint16_t)random_u32(lookup->env->random);
        dns_write_query(&query, &lookup->families[i].question);
        lookup->datagrams->send(lookup->datagrams, lookup->flow, writer_bytes(&query));
    }
}

void lookup_start(struct lookup *lookup, struct bytes name, const struct address *servers, size_t server_count)
{
    if (lookup_is_busy(lookup) || (lookup->count > 0 && !instant_reached(lookup->expires, lookup->env->now)))
        return;
    lookup->count = 0;
    lookup->failure = server_count > 0 ? "no DNS server answers" : "there is no DNS server; set network.dns_servers";
    lookup->server_count = (unsigned)MIN(server_count, (size_t)LOOKUP_SERVERS_MAX);
    for (unsigned i = 0; i < lookup->server_count; i++)
        lookup->servers[i] = servers[i];
    for (size_t i = 0; i < LOOKUP_FAMILIES; i++)
        lookup->families[i].question.name = name;
    lookup->tries = 0;
    ask_next_server(lookup);
}

/* False if another server might know better. */
static bool conclude(struct lookup *lookup)
{
    uint32_t ttl_s = TTL_MAX_S;
    bool is_final = true;

    for (__auto_type family = lookup->families; family < lookup->families + LOOKUP_FAMILIES; family++) {
        const struct dns_answer *answer = &family->answer;

        if (family->is_answered && answer->result == DNS_SERVER_FAILED)
            lookup->failure = "the DNS server reports a failure";
        is_final &= family->is_answered && answer->result != DNS_SERVER_FAILED;
        for (unsigned i = 0; family->is_answered && i < answer->count; i++) {
            lookup->addresses[lookup->count++] = answer->addresses[i];
            ttl_s = MIN(ttl_s, answer->ttl_s);
        }
    }
    lookup->expires = instant_plus_s(lookup->env->now, ttl_s);
    if (is_final)
        lookup->failure = "DNS has no address for that name";
    return is_final || lookup->count > 0;
}

void lookup_run(struct lookup *lookup)
{
    if (!instant_reached(lookup_deadline(lookup), lookup->env->now))
        return;
    lookup_cancel(lookup);
    if (!conclude(lookup))
        ask_next_server(lookup);
}
