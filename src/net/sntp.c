#include "net/sntp.h"

#include "base/reader.h"

/* RFC 5905 7.3 */
#define PACKET_SIZE         48
#define TRANSMIT_OFFSET     40
#define VERSION             4
#define OLDEST_VERSION      3
#define MODE_CLIENT         3
#define MODE_SERVER         4
#define LEAP_UNSYNCHRONIZED 3
#define STRATUM_KISS        0
#define STRATUM_MAX         15
#define SHORT_ONE_SECOND    0x10000u
#define UNIX_EPOCH_S        INT64_C(2208988800)

#define ROUND_MS     2000
#define AGREEMENT_US ((int64_t)US_PER_S)

/* An answer is wrong by up to half of this. It also discards one that a stall has held up. */
#define ROUND_TRIP_MAX_US US_PER_S

#define REST_MIN_S 64u
#define REST_MAX_S 86400u

struct reply {
    uint8_t leap;
    uint8_t version;
    uint8_t mode;
    uint8_t stratum;
    uint64_t root_distance; /* in 2^-16 s */
    struct bytes reference;
    uint64_t origin;
    uint64_t received;
    uint64_t transmitted;
};

static bool parse(struct bytes data, struct reply *out)
{
    struct reader in = reader_of(data);
    uint8_t first = read_u8(&in);

    out->leap = first >> 6;
    out->version = first >> 3 & 0x7;
    out->mode = first & 0x7;
    out->stratum = read_u8(&in);
    read_skip(&in, 2); /* its poll interval and precision */
    out->root_distance = read_be32(&in) / 2;
    out->root_distance += read_be32(&in);
    out->reference = read_bytes(&in, 4);
    read_skip(&in, sizeof(uint64_t)); /* when it was last set */
    out->origin = read_be64(&in);
    out->received = read_be64(&in);
    out->transmitted = read_be64(&in);
    return !in.failed && out->mode == MODE_SERVER && out->version >= OLDEST_VERSION && out->version <= VERSION;
}

/* RFC 5905 6 */
static int64_t date_us_of(uint64_t timestamp, int64_t pivot_s)
{
    int32_t from_pivot_s = (int32_t)((uint32_t)(timestamp >> 32) - (uint32_t)(pivot_s + UNIX_EPOCH_S));

    return (pivot_s + from_pivot_s) * US_PER_S + (int64_t)((timestamp & UINT32_MAX) * US_PER_S >> 32);
}

/* RFC 5905 7.4 */
static enum sntp_status take_kiss(struct sntp_server *server, struct bytes code)
{
    if (bytes_equal(code, BYTES_OF("DENY")) || bytes_equal(code, BYTES_OF("RSTR")))
        return SNTP_DENIED;
    if (!bytes_equal(code, BYTES_OF("RATE")))
        return SNTP_UNSYNCHRONIZED;
    server->rest_s = MIN(MAX(2 * server->rest_s, REST_MIN_S), REST_MAX_S);
    return SNTP_RESTING;
}

/* RFC 4330 5 */
static enum sntp_status take_reply(struct sntp_server *server, const struct reply *reply)
{
    struct instant now = server->sntp->env->now;
    uint64_t round_trip_us = instant_us_between(server->asked, now);
    int64_t received_us = date_us_of(reply->received, server->sntp->pivot_s);
    int64_t held_us = date_us_of(reply->transmitted, server->sntp->pivot_s) - received_us;

    if (reply->stratum == STRATUM_KISS)
        return take_kiss(server, reply->reference);
    if (reply->leap == LEAP_UNSYNCHRONIZED || reply->stratum > STRATUM_MAX || reply->root_distance > SHORT_ONE_SECOND ||
        reply->received == 0 || reply->transmitted == 0 || held_us < 0 || held_us > ROUND_TRIP_MAX_US)
        return SNTP_UNSYNCHRONIZED;
    if (round_trip_us > ROUND_TRIP_MAX_US)
        return SNTP_TOO_SLOW;
    server->date_at_zero_us = received_us + held_us / 2 - (int64_t)(server->asked.us + round_trip_us / 2);
    return SNTP_ANSWERED;
}

static void end_early_if_done(struct sntp *sntp)
{
    for (size_t i = 0; i < sntp->server_count; i++) {
        if (sntp->servers[i].is_awaited)
            return;
    }
    sntp->round_ends = sntp->env->now;
}

/* Whoever has not seen the request cannot answer it, and so cannot spoil the true answer either. */
static void received(struct datagram_handler *handler, struct flow *flow, struct bytes data)
{
    struct sntp_server *server = CONTAINER_OF(handler, struct sntp_server, handler);
    struct reply reply;

    (void)flow;
    if (!server->is_awaited || !parse(data, &reply) || reply.origin != server->nonce)
        return;
    server->is_awaited = false;
    server->status = take_reply(server, &reply);
    server->rests_until = instant_plus_s(server->asked, server->rest_s);
    end_early_if_done(server->sntp);
}

void sntp_init(struct sntp *sntp, struct env *env, struct datagrams *datagrams)
{
    *sntp = (struct sntp){.env = env, .datagrams = datagrams, .round_ends = NEVER};
}

void sntp_add_server(struct sntp *sntp, struct endpoint endpoint)
{
    ASSERT(sntp->server_count < SNTP_SERVERS_MAX);
    sntp->servers[sntp->server_count++] =
        (struct sntp_server){.handler = {received}, .sntp = sntp, .endpoint = endpoint};
}

static void ask(struct sntp *sntp, struct sntp_server *server)
{
    uint8_t request[PACKET_SIZE] = {VERSION << 3 | MODE_CLIENT};

    if (server->status == SNTP_DENIED)
        return;
    server->status = instant_reached(server->rests_until, sntp->env->now) ? SNTP_SILENT : SNTP_RESTING;
    if (server->status == SNTP_SILENT)
        server->flow = sntp->datagrams->open(sntp->datagrams, &server->endpoint, &server->handler);
    if (!server->flow)
        return;
    random_fill(sntp->env->random, request + TRANSMIT_OFFSET, sizeof server->nonce);
    server->nonce = load_be64(request + TRANSMIT_OFFSET);
    server->asked = sntp->env->now;
    server->is_awaited = true;
    sntp->datagrams->send(sntp->datagrams, server->flow, BYTES(request, sizeof request));
}

void sntp_begin_round(struct sntp *sntp, int64_t pivot_s)
{
    sntp->pivot_s = pivot_s;
    sntp->round_ends = instant_plus_ms(sntp->env->now, ROUND_MS);
    for (size_t i = 0; i < sntp->server_count; i++)
        ask(sntp, &sntp->servers[i]);
    end_early_if_done(sntp);
}

/* Returns how many there are, the earliest date first. */
static size_t sort_answers(struct sntp *sntp, struct sntp_server **sorted)
{
    size_t count = 0;

    for (struct sntp_server *server = sntp->servers; server < sntp->servers + sntp->server_count; server++) {
        size_t place = count;

        if (server->status != SNTP_ANSWERED)
            continue;
        for (count++; place > 0 && sorted[place - 1]->date_at_zero_us > server->date_at_zero_us; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = server;
    }
    return count;
}

static bool vote(struct sntp *sntp, int64_t *date_at_zero_us)
{
    struct sntp_server *sorted[SNTP_SERVERS_MAX];
    size_t count = sort_answers(sntp, sorted);
    size_t best_first = 0;
    size_t best_size = 0;

    for (size_t first = 0, last = 0; last < count; last++) {
        while (sorted[last]->date_at_zero_us - sorted[first]->date_at_zero_us > AGREEMENT_US)
            first++;
        if (last - first + 1 > best_size) {
            best_first = first;
            best_size = last - first + 1;
        }
    }
    if (best_size <= sntp->server_count / 2)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (i < best_first || i >= best_first + best_size)
            sorted[i]->status = SNTP_OUTVOTED;
    }
    *date_at_zero_us = sorted[best_first + (best_size - 1) / 2]->date_at_zero_us / 2 +
                       sorted[best_first + best_size / 2]->date_at_zero_us / 2;
    return true;
}

bool sntp_end_round(struct sntp *sntp, int64_t *date_at_zero_us)
{
    sntp->round_ends = NEVER;
    for (struct sntp_server *server = sntp->servers; server < sntp->servers + sntp->server_count; server++) {
        if (server->flow)
            sntp->datagrams->close(sntp->datagrams, server->flow);
        server->flow = NULL;
        server->is_awaited = false;
    }
    return vote(sntp, date_at_zero_us);
}

const char *sntp_status_text(enum sntp_status status)
{
    static const char *const texts[] = {
        [SNTP_SILENT] = "did not answer",
        [SNTP_ANSWERED] = "answered",
        [SNTP_OUTVOTED] = "is outvoted",
        [SNTP_UNSYNCHRONIZED] = "does not know the time",
        [SNTP_TOO_SLOW] = "took more than a second",
        [SNTP_RESTING] = "wants to be asked less often",
        [SNTP_DENIED] = "denies us access, and is not asked again",
    };

    return texts[status];
}
