#include "admin/sys.h"

#include "admin/figures.h"
#include "base/date.h"

#define REFRESH_S 10

#define DIAG_TOPIC "$SYS/diag/report"

#define TOPIC_MAX_BYTES   128
#define PAYLOAD_MAX_BYTES CENSUS_TEXT_SIZE

/* Subscriptions that wait for a census. One beyond these gets its figures with the next refresh. */
#define GREETINGS_MAX 256

struct greeting {
    struct census_wait wait;
    struct link link;
    struct admin *admin;
    struct caller caller;
    size_t filter_size;
    uint8_t filter[];
};

struct posting {
    struct bytes topic;
    struct bytes payload;
    uint8_t topic_memory[TOPIC_MAX_BYTES];
    uint8_t payload_memory[PAYLOAD_MAX_BYTES];
};

/* Rounded down, so that 0 is the last day and a negative number is too late. */
static int64_t whole_days(int64_t seconds)
{
    return seconds / SECONDS_PER_DAY - (seconds % SECONDS_PER_DAY < 0);
}

static void compose(struct posting *posting, const struct sample *sample)
{
    struct writer topic = writer_of(posting->topic_memory, sizeof posting->topic_memory);
    struct writer payload = writer_of(posting->payload_memory, sizeof posting->payload_memory);
    const struct figure *figure = sample->figure;

    write_format(&topic, "$SYS/broker/%s%s%s", figure->topic, figure->label ? "/" : "", sample->label);
    write_format(&payload, "%s", figure->before ? figure->before : "");
    if (sample->text)
        write_format(&payload, "%s", sample->text);
    else if (figure->unit == FIGURE_DAYS_IN_SYS)
        write_format(&payload, "%lld", (long long)whole_days(sample->number));
    else
        figures_write_number(&payload, sample);
    write_format(&payload, "%s", figure->after ? figure->after : "");
    posting->topic = writer_bytes(&topic);
    posting->payload = writer_bytes(&payload);
}

static void expect_listeners(struct admin *admin)
{
    admin->sys.next_refresh = instant_earlier(admin->sys.next_refresh, instant_plus_s(admin->env->now, REFRESH_S));
}

static void refresh(struct census_wait *wait, const struct census *census)
{
    struct admin *admin = CONTAINER_OF(wait, struct admin, sys.wait);
    struct posting posting;

    for (struct sample sample = {0}; figures_next(census, &sample);) {
        compose(&posting, &sample);
        if (desk_publish(admin->broker, posting.topic, posting.payload, true))
            expect_listeners(admin);
    }
}

static void free_greeting(struct greeting *greeting)
{
    link_remove(&greeting->wait.link);
    link_remove(&greeting->link);
    greeting->admin->sys.greeting_count--;
    heap_free(greeting->admin->env->heap, greeting);
}

static void greet(struct census_wait *wait, const struct census *census)
{
    struct greeting *greeting = CONTAINER_OF(wait, struct greeting, wait);
    struct admin *admin = greeting->admin;
    struct bytes filter = BYTES(greeting->filter, greeting->filter_size);
    struct posting posting;

    for (struct sample sample = {0}; figures_next(census, &sample);) {
        compose(&posting, &sample);
        desk_greet(admin->broker, greeting->caller, filter, posting.topic, posting.payload);
    }
    if (admin->host->diag_report.size > 0)
        desk_greet(admin->broker, greeting->caller, filter, BYTES_OF(DIAG_TOPIC), admin->host->diag_report);
    free_greeting(greeting);
}

void sys_take_interest(struct admin *admin, struct caller caller, struct bytes filter, bool wants_retained)
{
    struct greeting *greeting;

    expect_listeners(admin);
    if (!wants_retained || admin->sys.greeting_count == GREETINGS_MAX)
        return;
    greeting = heap_alloc(admin->env->heap, sizeof *greeting + filter.size);
    if (!greeting)
        return;
    *greeting = (struct greeting){.wait.ready = greet, .admin = admin, .caller = caller, .filter_size = filter.size};
    bytes_copy(greeting->filter, filter);
    list_append(&admin->sys.greetings, &greeting->link);
    admin->sys.greeting_count++;
    census_take(admin, &greeting->wait);
}

void sys_init(struct admin *admin)
{
    admin->sys.wait.ready = refresh;
    admin->sys.next_refresh = NEVER;
    list_init(&admin->sys.greetings);
}

void sys_clear(struct admin *admin)
{
    LIST_FOR_EACH_SAFE (link, &admin->sys.greetings)
        free_greeting(CONTAINER_OF(link, struct greeting, link));
}

void sys_run(struct admin *admin)
{
    if (!instant_reached(admin->sys.next_refresh, admin->env->now))
        return;
    admin->sys.next_refresh = NEVER;
    census_take(admin, &admin->sys.wait);
}

struct instant sys_deadline(const struct admin *admin)
{
    return admin->sys.next_refresh;
}
