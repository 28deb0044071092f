#include "admin/statsd.h"

#define INTERVAL_S 10
#define LINES_MAX  320 /* for one sample */

/* A census that finds the last one unsent is skipped. The next makes up for its counts. */
static void take_census(struct census_wait *wait, const struct census *census)
{
    struct statsd *statsd = CONTAINER_OF(wait, struct statsd, wait);

    if (statsd->is_sending)
        return;
    statsd->previous = statsd->census;
    statsd->census = *census;
    statsd->sent = (struct sample){0};
    statsd->is_sending = true;
    statsd->errands->wake(statsd->errands, statsd->sender);
}

void statsd_init(struct statsd *statsd, struct errands *errands, unsigned sender)
{
    statsd->wait.ready = take_census;
    statsd->errands = errands;
    statsd->sender = sender;
}

void statsd_gather(struct statsd *statsd, struct admin *admin, struct instant now)
{
    if (!instant_reached(statsd->next_census, now))
        return;
    statsd->next_census = instant_plus_s(now, INTERVAL_S);
    census_take(admin, &statsd->wait);
}

static void write_line(struct writer *out, struct sample sample, int64_t number)
{
    sample.number = number;
    write_format(out, "keelmq.%s%s%s:", sample.figure->name, sample.figure->label ? "." : "", sample.label);
    figures_write_number(out, &sample);
    write_format(out, "|%s\n", sample.figure->kind == FIGURE_COUNTER ? "c" : "g");
}

static void write_sample(struct writer *out, const struct sample *sample, const struct census *previous)
{
    const struct figure *figure = sample->figure;
    int64_t before;

    if (!figure->name || figure->kind == FIGURE_TEXT)
        return;
    if (figure->kind == FIGURE_GAUGE) {
        if (sample->number < 0) /* which statsd takes for a change */
            write_line(out, *sample, 0);
        write_line(out, *sample, sample->number);
        return;
    }
    before = (int64_t)load_le64((const char *)previous + figure->offset + sample->index * sizeof(uint64_t));
    write_line(out, *sample, sample->number - (before >= 0 && before <= sample->number ? before : 0));
}

/* False if nothing is left for another. */
static bool fill_datagram(struct statsd *statsd, struct writer *out)
{
    for (struct sample next = statsd->sent; figures_next(&statsd->census, &next); statsd->sent = next) {
        uint8_t memory[LINES_MAX];
        struct writer lines = writer_of(memory, sizeof memory);

        write_sample(&lines, &next, &statsd->previous);
        if (lines.size > out->capacity - out->size)
            return true;
        write_bytes(out, writer_bytes(&lines));
    }
    return false;
}

void statsd_send(struct statsd *statsd, struct instant now)
{
    bool has_more = statsd->is_sending;

    while (has_more && collector_is_ready(&statsd->collector, now)) {
        uint8_t memory[DATAGRAM_MAX];
        struct writer out = writer_of(memory, sizeof memory);

        has_more = fill_datagram(statsd, &out);
        if (out.size > 0)
            collector_send(&statsd->collector, now, bytes_first(writer_bytes(&out), out.size - 1));
        if (!has_more)
            statsd->is_sending = false;
    }
}

struct instant statsd_send_deadline(const struct statsd *statsd)
{
    return statsd->is_sending ? collector_deadline(&statsd->collector) : NEVER;
}
