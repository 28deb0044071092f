/* `history`: the telemetry log, a page at a time. The records are the result's attachment. */
#include "store/history.h"

#include "admin/commands.h"
#include "admin/stored.h"
#include "base/utf8.h"
#include "mqtt/topic.h"

/* A page ends after so many steps that have found nothing. */
#define STEPS_PER_PAGE 16

struct replay_state {
    struct history_query query;
    uint32_t steps;
    uint32_t gaps;
};

static void take_step(struct store_call *call, enum call_result result, struct bytes reply);

static void ask(struct request *request)
{
    const struct replay_state *state = request->state;

    stored_ask(request, CALL_HISTORY, BYTES(&state->query, sizeof state->query), request->words.items[0], take_step);
}

static void take_step(struct store_call *call, enum call_result result, struct bytes reply)
{
    struct request *request = stored_take_reply(call, result, reply);
    struct reader in = reader_of(reply);
    struct replay_state *state;
    struct history_step step;

    if (!request)
        return;
    read_copy(&in, &step, sizeof step);
    state = request->state;
    state->query.place = step.next;
    state->gaps += step.gaps;
    if (in.left == 0 && !step.is_last && ++state->steps < STEPS_PER_PAGE) {
        ask(request);
        return;
    }
    json_unsigned(&request->out, "gaps", state->gaps);
    stored_write_cursor(request, BYTES(&step.next, sizeof step.next), step.is_last);
    request_finish_with(request, read_rest(&in));
}

static bool read_time(struct request *request, const char *option, int64_t *unix_time_ms)
{
    uint64_t number = (uint64_t)*unix_time_ms;

    if (!request_number_option(request, option, INT64_MAX, &number))
        return false;
    *unix_time_ms = (int64_t)number;
    return true;
}

static void run_history(struct request *request)
{
    struct bytes filter = request->words.items[0];
    struct replay_state *state;

    if (request->is_from_console) {
        request_fail(request, "usage", "the console shows no records; use `keelmq admin history`");
        return;
    }
    if (filter.size > UINT16_MAX || !utf8_is_text(filter) || !mqtt_filter_is_valid(filter)) {
        request_fail(request, "usage", "\"%.*s\" is not a topic filter",
                     BYTES_ARG(bytes_first(filter, WORD_QUOTED_MAX)));
        return;
    }
    state = request_state(request, sizeof *state);
    if (!state)
        return;
    state->query = (struct history_query){.since_ms = INT64_MIN, .until_ms = INT64_MAX};
    if (read_time(request, "--since", &state->query.since_ms) &&
        read_time(request, "--until", &state->query.until_ms) &&
        stored_read_cursor(request, &state->query.place, sizeof state->query.place))
        ask(request);
}

const struct command history_commands[] = {
    {"history", "FILTER [--since MS] [--until MS] [--after CURSOR]", "replays the telemetry log", .least_words = 1,
     .most_words = 1, .run = run_history},
    {0},
};
