#include "base/date.h"

#include "node/internal.h"

#define REVIEW_INTERVAL_S    3600
#define COMPLAINT_INTERVAL_S 3600

/* RFC 4330 10: until the date is right, rounds are this far apart, and failures double that. */
#define RETRY_S 16u

struct date_text {
    char text[sizeof "2026-12-25T04:44:23Z"];
};

static struct date_text text_of(int64_t date_us)
{
    struct date_text text;
    struct writer out = writer_of(text.text, sizeof text.text);

    write_date(&out, date_us / US_PER_S);
    writer_string(&out);
    return text;
}

static void step_and_publish(struct node *node, struct env *env, int64_t step_us)
{
    struct node_date *date = &node->upkeep.date;

    if (step_us != 0) {
        node->platform->step_date(node->platform, step_us);
        env->unix_time_s = node->platform->date_us(node->platform, env->now) / US_PER_S;
    }
    date->source = date->calendar.source;
    date->floor_s = (uint32_t)MIN(date->calendar.floor_s, (int64_t)UINT32_MAX);
}

void date_take_floor(struct node *node, int64_t floor_s, const char *name)
{
    struct calendar *calendar = &node->upkeep.date.calendar;
    int64_t date_us;
    int64_t step_us;

    if (!node->platform->date_us)
        return;
    date_us = node->platform->date_us(node->platform, node->env->now);
    step_us = calendar_take_floor(calendar, node->env->now, date_us, MIN(floor_s, (int64_t)UINT32_MAX));
    step_and_publish(node, node->env, step_us);
    if (step_us > 0 && calendar->source == DATE_FROM_FLOOR)
        log_warning(node->env->log,
                    "time: the clock says %s, which is before %s; going on from %s. "
                    "Set the machine's clock, or time.servers.",
                    text_of(date_us).text, name, text_of(date_us + step_us).text);
}

void date_review(struct node_core *core)
{
    struct node *node = core->node;
    struct instant now = core->env->now;

    if (!node->upkeep.date.has_started)
        return;
    node->upkeep.date.next_review = instant_plus_s(now, REVIEW_INTERVAL_S);
    step_and_publish(node, core->env,
                     calendar_review(&node->upkeep.date.calendar, now, node->platform->date_us(node->platform, now)));
    node->platform->wake(node->platform, node->broker_core);
}

/* One that fails is made good by the next. */
void date_save(struct node_core *core)
{
    struct node *node = core->node;
    uint32_t floor_s = node->upkeep.date.floor_s;
    uint8_t request[sizeof(uint64_t)];

    if (LIKELY(floor_s <= node->upkeep.date.saved_floor_s) || !node->has_store || !core->is_serving)
        return;
    store_le64(request, floor_s);
    if (store_call(&node->store_line, NULL, CALL_SAVE_TIME_FLOOR, BYTES(request, sizeof request)))
        node->upkeep.date.saved_floor_s = floor_s;
}

static void start(struct node_core *core)
{
    const struct config_time *config = &core->node->config->time;
    struct node_date *date = &core->node->upkeep.date;

    sntp_init(&date->sntp, core->env, core->node->upkeep.datagrams);
    for (size_t i = 0; core->node->upkeep.datagrams && i < config->servers.count; i++) {
        sntp_add_server(&date->sntp, (struct endpoint){config->servers.items[i], (uint16_t)config->port});
        date->logged[i] = SNTP_ANSWERED;
    }
    date->calendar.has_servers = date->sntp.server_count > 0;
    date->calendar.max_step_s = config->max_step_s;
    date->next_round = date->calendar.has_servers ? core->env->now : NEVER;
    date->synchronized = core->env->now;
    date->has_started = true;
}

static void log_servers(struct node_date *date, struct log *log)
{
    for (size_t i = 0; i < date->sntp.server_count; i++) {
        const struct sntp_server *server = &date->sntp.servers[i];

        if (server->status != date->logged[i])
            log_line(log, server->status == SNTP_ANSWERED ? LOG_INFO : LOG_WARNING, "time: server %s %s",
                     address_text(&server->endpoint.address).text, sntp_status_text(server->status));
        date->logged[i] = server->status;
    }
}

static bool may_complain(struct node_date *date, struct instant now)
{
    date->failed_rounds++;
    if (!instant_reached(date->next_complaint, now))
        return false;
    date->next_complaint = instant_plus_s(now, COMPLAINT_INTERVAL_S);
    return true;
}

static enum calendar_outcome take_vote(struct node_core *core, int64_t voted_us)
{
    struct node *node = core->node;
    struct node_date *date = &node->upkeep.date;
    struct log *log = core->env->log;
    bool was_confirmed = date->calendar.is_confirmed;
    int64_t date_us = node->platform->date_us(node->platform, core->env->now);
    int64_t step_us;
    enum calendar_outcome outcome = calendar_take_vote(&date->calendar, date_us, voted_us, &step_us);

    step_and_publish(node, core->env, step_us);
    date->steps += outcome == CALENDAR_STEPPED || outcome == CALENDAR_LIMITED;
    if (outcome == CALENDAR_STEPPED)
        log_info(log, "time: stepped from %s to %s", text_of(date_us).text, text_of(voted_us).text);
    else if (outcome == CALENDAR_LIMITED)
        log_warning(log, "time: the servers say %s; time.max_step_s allows a step from %s to %s",
                    text_of(voted_us).text, text_of(date_us).text, text_of(date_us + step_us).text);
    else if (outcome == CALENDAR_BELOW_FLOOR && may_complain(date, core->env->now))
        log_warning(log, "time: the servers say %s, which is ignored: it is before the floor, %s",
                    text_of(voted_us).text, text_of(date->calendar.floor_s * US_PER_S).text);
    if (outcome != CALENDAR_AGREES)
        return outcome;

    date->synchronized = core->env->now;
    date->next_complaint = core->env->now;
    if (!was_confirmed) {
        log_info(log, "time: synchronized at %s", text_of(voted_us).text);
        date_review(core);
    }
    return outcome;
}

/* Returns the seconds until the next. */
static uint32_t end_round(struct node_core *core)
{
    struct node_date *date = &core->node->upkeep.date;
    uint32_t interval_s = core->node->config->time.poll_interval_s;
    enum calendar_outcome outcome = CALENDAR_BELOW_FLOOR;
    int64_t date_at_zero_us;
    bool has_majority = sntp_end_round(&date->sntp, &date_at_zero_us);

    log_servers(date, core->env->log);
    if (has_majority)
        outcome = take_vote(core, date_at_zero_us + (int64_t)core->env->now.us);
    else if (may_complain(date, core->env->now))
        log_warning(core->env->log, "time: no majority of time.servers agrees to within a second; the clock runs on");

    date->retry_s = MIN(outcome == CALENDAR_BELOW_FLOOR ? MAX(2 * date->retry_s, RETRY_S) : RETRY_S, interval_s);
    return outcome == CALENDAR_AGREES ? interval_s : date->retry_s;
}

static void keep(struct node_core *core)
{
    struct node_date *date = &core->node->upkeep.date;
    struct instant now = core->env->now;

    if (!date->has_started)
        start(core);
    if (instant_reached(date->next_review, now))
        date_review(core);
    if (instant_reached(date->sntp.round_ends, now))
        date->next_round = instant_plus_s(now, end_round(core));
    if (instant_reached(date->next_round, now)) {
        date->next_round = NEVER;
        sntp_begin_round(&date->sntp, date->calendar.floor_s);
    }
}

static bool is_keeper(const struct node_core *core)
{
    return core->index == NETWORK_CORE && core->is_serving && core->node->platform->date_us;
}

struct instant date_deadline(const struct node_core *core)
{
    const struct node_date *date = &core->node->upkeep.date;

    if (!is_keeper(core))
        return NEVER;
    return instant_earlier(date->next_review, instant_earlier(date->next_round, date->sntp.round_ends));
}

void date_run(struct node_core *core)
{
    if (UNLIKELY(instant_reached(date_deadline(core), core->env->now)))
        keep(core);
    core->env->date_is_floor = core->node->upkeep.date.source == DATE_FROM_FLOOR;
    if (core->broker)
        date_save(core);
}

void date_destroy(struct node *node)
{
    int64_t unused;

    sntp_end_round(&node->upkeep.date.sntp, &unused);
}

void date_count(const struct node_core *core, struct census *census)
{
    static const char *const sources[] = {
        [DATE_FROM_MACHINE] = "machine", [DATE_FROM_FLOOR] = "floor", [DATE_FROM_SERVERS] = "servers"};
    const struct node_date *date = &core->node->upkeep.date;
    struct writer source = writer_of(census->clock.source, sizeof census->clock.source);

    write_format(&source, "%s", sources[date->calendar.source]);
    writer_string(&source);
    census->clock.is_below_floor = date->calendar.source == DATE_FROM_FLOOR;
    census->clock.floor_s = date->calendar.floor_s;
    census->clock.synchronized_age_s =
        date->calendar.has_servers ? (int64_t)(instant_us_between(date->synchronized, core->env->now) / US_PER_S)
                                   : FIGURE_ABSENT;
    census->clock.steps = date->steps;
    census->clock.failed_rounds = date->failed_rounds;
}
