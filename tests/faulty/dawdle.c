/* Linked into the faulty kernel: handlers that hold their core when a message has one of these words in it. */
#include "base/text.h"
#include "broker/state.h"
#include "edge/internal.h"
#include "kernel/clock.h"
#include "kernel/console/console.h"
#include "kernel/core.h"
#include "net/net.h"

#define DAWDLE_US (100 * US_PER_MS)
#define FREEZE_MS 2000

typeof(broker_take_note) __real_broker_take_note, __wrap_broker_take_note;
typeof(inbound_take_stream) __real_inbound_take_stream, __wrap_inbound_take_stream;
typeof(net_poll) __real_net_poll, __wrap_net_poll;

static atomic_bool must_freeze;

static bool has(struct bytes text, const char *word)
{
    return text_find(text, bytes_from_string(word)) < text.size;
}

/* By what it is charged, so that a loaded host cannot cut it short. */
static void dawdle(const struct env *env, uint64_t us)
{
    while (env->ran_us < us)
        continue;
}

static void await_stall(void)
{
    struct instant before;
    struct instant now = clock_now();

    log_announce(&console_log, "awaiting a stall");
    do {
        console_poll();
        before = now;
        now = clock_now();
    } while (instant_us_between(before, now) < US_PER_S);
}

void __wrap_broker_take_note(struct broker *broker, unsigned edge, const struct note *note)
{
    if (has(note_body(note), "dawdle-in-broker"))
        dawdle(broker->env, DAWDLE_US);
    if (has(note_body(note), "dawdle-for-ever"))
        dawdle(broker->env, UINT64_MAX);
    if (has(note_body(note), "await-stall"))
        await_stall();
    if (has(note_body(note), "freeze-core-0"))
        must_freeze = true;
    __real_broker_take_note(broker, edge, note);
}

void __wrap_inbound_take_stream(struct edge *edge, struct connection *connection, uint8_t *data, size_t size)
{
    if (has(BYTES(data, size), "dawdle-in-edge"))
        dawdle(edge->env, DAWDLE_US);
    __real_inbound_take_stream(edge, connection, data, size);
}

/* To the other cores, this is a vCPU that its host has stopped. */
bool __wrap_net_poll(struct net *net)
{
    if (core_index() == 0 && atomic_exchange(&must_freeze, false)) {
        struct instant end = instant_plus_ms(clock_now(), FREEZE_MS);

        while (!instant_reached(end, clock_now()))
            continue;
        log_announce(&console_log, "thawed");
    }
    return __real_net_poll(net);
}
