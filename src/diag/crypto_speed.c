#include "diag/crypto_speed.h"

#include "base/date.h"
#include "crypto/pki.h"
#include "crypto/primitives.h"
#include "tls/client.h"

#define SERVER_NAME       "localhost"
#define CLIENT_NAME       "device"
#define FLIGHT_MAX        (8 * KIB)
#define FLIGHTS_MAX       3
#define HANDSHAKE_BUDGETS 8
#define BATCH_MIN_US      200 /* so that the clock's steps do not show */

struct side {
    struct tls_sink sink;
    struct tls_core *core;
    struct tls_handshake *handshake;
    enum tls_progress progress;
    uint64_t busy_us;
    struct writer flight; /* what it has to send */
    uint8_t memory[FLIGHT_MAX];
    struct samples costs_ns;
};

struct rig {
    struct diag_crypto *result;
    struct env *env;
    struct stopwatch *stopwatch;
    unsigned budget_ms;
    struct arena arena;
    struct bytes authority;
    struct tls_credential server_credential;
    struct tls_credential client_credential;
    struct side server;
    struct side client;
    struct samples primitive_ns;
};

static bool issue(struct pki *pki, struct pki_request request, enum pki_purpose purpose, struct tls_credential *out)
{
    static const char *const hosts[] = {SERVER_NAME};
    struct pki_credential made;

    request.purpose = purpose;
    request.common_name = bytes_from_string(purpose == PKI_FOR_SERVER ? SERVER_NAME : CLIENT_NAME);
    request.hosts = hosts;
    request.host_count = purpose == PKI_FOR_SERVER;
    if (!pki_make_credential(pki, &request, &made))
        return false;
    *out = (struct tls_credential){&made.certificate->der, 1, made.key->der};
    return true;
}

static bool make_certificates(struct rig *rig)
{
    struct pki *pki = pki_open(&rig->arena, rig->env->random);
    struct pki_credential authority;
    struct pki_request request = {
        .purpose = PKI_FOR_AUTHORITY,
        .common_name = BYTES_OF("diagnostics"),
        .not_before_s = MAX(rig->env->unix_time_s - SECONDS_PER_DAY, INT64_C(0)),
        .not_after_s = rig->env->unix_time_s + SECONDS_PER_DAY,
    };
    bool made = pki && pki_make_credential(pki, &request, &authority);

    if (made) {
        rig->authority = authority.certificate->der;
        request.issuer = &authority;
        made = issue(pki, request, PKI_FOR_SERVER, &rig->server_credential) &&
               issue(pki, request, PKI_FOR_CLIENT, &rig->client_credential);
    }
    pki_close(pki);
    return made;
}

/* The median of batches, which a pause of the core does not move. False if a run failed. */
static bool time_primitive(struct rig *rig, struct primitives *primitives, struct diag_primitive *timed)
{
    struct instant start = stopwatch_now(rig->stopwatch);
    struct samples *samples = &rig->primitive_ns;

    samples->count = 0;
    do {
        struct instant batch = stopwatch_now(rig->stopwatch);
        uint64_t runs = 0;
        uint64_t batch_us;

        do {
            if (!primitives_run(primitives))
                return false;
            runs++;
        } while ((batch_us = stopwatch_us_since(rig->stopwatch, batch)) < BATCH_MIN_US);
        samples_add(samples, batch_us * NS_PER_US / runs);
        timed->runs += runs;
    } while (samples->count < SAMPLES_MAX && stopwatch_within(rig->stopwatch, start, rig->budget_ms));
    timed->median_ns = samples_percentile(samples, 50);
    return true;
}

static void time_primitives(struct rig *rig)
{
    struct primitives *primitives = primitives_open(rig->env, rig->client_credential.chain[0]);

    for (size_t i = 0; i < primitives_count(); i++) {
        struct diag_primitive timed = {0};

        DIAG_SET(timed.name, "%s", primitives_name(i));

        /* The first run also fills the library's caches. */
        if (!primitives || !primitives_choose(primitives, i) || !primitives_run(primitives) ||
            !time_primitive(rig, primitives, &timed))
            DIAG_SET(rig->result->problem, "%s failed, or memory ran out", timed.name);
        else
            *DIAG_ADD_SURELY(&rig->result->primitives) = timed;
    }
    primitives_close(primitives);
}

static uint8_t *extend_flight(struct tls_sink *sink, size_t size)
{
    return write_room(&CONTAINER_OF(sink, struct side, sink)->flight, size);
}

static void reset_side(struct side *side)
{
    side->sink.extend = extend_flight;
    side->flight = writer_of(side->memory, sizeof side->memory);
    side->progress = TLS_NEED_MORE;
    side->busy_us = 0;
}

/* Adds the time since `*mark` to a side's, and moves the mark. */
static void charge(struct rig *rig, struct side *side, struct instant *mark)
{
    struct instant now = stopwatch_now(rig->stopwatch);

    side->busy_us += instant_us_between(*mark, now);
    *mark = now;
}

static void deliver(struct side *from, struct side *to)
{
    struct bytes flight = writer_bytes(&from->flight);

    if (to->handshake && to->progress == TLS_NEED_MORE)
        to->progress = tls_handshake_feed(to->handshake, &flight, &to->sink);
    from->flight.size = 0;
}

/* As a connection does it: the records are taken, and the library's state is freed. */
static bool finish(struct side *side)
{
    struct tls_records *records = side->progress == TLS_DONE ? tls_handshake_take_records(side->handshake) : NULL;

    if (side->handshake)
        tls_handshake_free(side->handshake);
    if (records)
        tls_records_free(side->core, records);
    return records != NULL;
}

static bool shake_hands(struct rig *rig, struct tls_client *caller)
{
    struct side *client = &rig->client;
    struct side *server = &rig->server;
    struct instant mark = stopwatch_now(rig->stopwatch);
    bool done;

    reset_side(client);
    reset_side(server);
    client->handshake = tls_client_connect(caller, NULL, &client->sink);
    charge(rig, client, &mark);
    server->handshake = tls_handshake_start(server->core);
    for (unsigned flight = 0; flight < FLIGHTS_MAX && server->progress == TLS_NEED_MORE; flight++) {
        deliver(client, server);
        charge(rig, server, &mark);
        deliver(server, client);
        charge(rig, client, &mark);
    }
    done =
        server->progress == TLS_DONE && bytes_equal(tls_handshake_peer_name(server->handshake), BYTES_OF(CLIENT_NAME));
    done &= finish(server);
    charge(rig, server, &mark);
    done &= finish(client);
    charge(rig, client, &mark);
    return done;
}

static bool time_handshake(struct rig *rig, struct tls_client *caller, struct diag_handshake *timed)
{
    struct instant start = stopwatch_now(rig->stopwatch);

    rig->server.costs_ns.count = rig->client.costs_ns.count = 0;
    do {
        if (!shake_hands(rig, caller))
            return false;
        samples_add(&rig->server.costs_ns, rig->server.busy_us * NS_PER_US);
        samples_add(&rig->client.costs_ns, rig->client.busy_us * NS_PER_US);
    } while (++timed->runs < SAMPLES_MAX &&
             stopwatch_within(rig->stopwatch, start, (uint64_t)HANDSHAKE_BUDGETS * rig->budget_ms));
    timed->server_ns = samples_percentile(&rig->server.costs_ns, 50);
    timed->client_ns = samples_percentile(&rig->client.costs_ns, 50);
    return true;
}

static void time_group(struct rig *rig, const char *group, struct writer *error)
{
    struct tls_client_settings settings = {
        .server_name = BYTES_OF(SERVER_NAME),
        .cas = &rig->authority,
        .ca_count = 1,
        .credential = rig->client_credential,
        .groups = group,
    };
    struct tls_client *caller = tls_client_create(rig->client.core, &settings, error);
    struct diag_handshake timed = {0};

    DIAG_SET(timed.group, "%s", group);
    if (!caller || !shake_hands(rig, caller) || !time_handshake(rig, caller, &timed))
        DIAG_SET(rig->result->problem, "a handshake with %s failed, or memory ran out", group);
    else
        *DIAG_ADD_SURELY(&rig->result->handshakes) = timed;
    if (caller)
        tls_client_destroy(caller);
}

static void time_handshakes(struct rig *rig)
{
    static const char *const groups[] = {"X25519", "P-256", "X25519MLKEM768"};
    struct tls_settings settings = {
        .credentials = {rig->server_credential},
        .client_cas = &rig->authority,
        .client_ca_count = 1,
    };
    char text[DIAG_TEXT_SIZE];
    struct writer error = writer_of(text, sizeof text);
    struct tls_server *server = tls_server_create(rig->env, &settings, &error);
    struct tls_core *core = server ? tls_core_create(rig->env, server, &error) : NULL;

    rig->server.core = rig->client.core = core;
    for (size_t i = 0; core && i < ARRAY_SIZE(groups); i++)
        time_group(rig, groups[i], &error);
    if (error.size > 0)
        DIAG_SET(rig->result->problem, "%s", writer_string(&error));
    tls_core_destroy(core);
    tls_server_destroy(rig->env, server);
}

void diag_measure_crypto(struct diag_crypto *result, struct env *env, struct stopwatch *stopwatch, unsigned budget_ms)
{
    struct rig *rig = HEAP_NEW(env->heap, struct rig);

    if (!rig) {
        DIAG_SET(result->problem, "there is too little memory");
        return;
    }
    rig->result = result;
    rig->env = env;
    rig->stopwatch = stopwatch;
    rig->budget_ms = budget_ms;
    rig->arena.heap = env->heap;
    if (make_certificates(rig)) {
        time_primitives(rig);
        time_handshakes(rig);
    } else {
        DIAG_SET(result->problem, "there is too little memory to make certificates");
    }
    arena_clear(&rig->arena);
    heap_free(env->heap, rig);
}
