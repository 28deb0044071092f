#include "admin/figures.h"
#include "admin/state.h"

#define TEXT_MAX_BYTES (64 * KIB)

/* Scrapes that come faster share a census. */
#define PAUSE_MS 20

static void write_sample(struct writer *out, const struct sample *sample)
{
    const struct figure *figure = sample->figure;
    const char *suffix = sample->text ? "_info" : "";

    if (sample->is_first)
        write_format(out, "# HELP keelmq_%s%s %s.\n# TYPE keelmq_%s%s %s\n", figure->name, suffix, figure->help,
                     figure->name, suffix, figure->kind == FIGURE_COUNTER ? "counter" : "gauge");
    write_format(out, "keelmq_%s%s", figure->name, suffix);
    if (sample->text)
        write_format(out, "{value=\"%s\"}", sample->text);
    else if (figure->label)
        write_format(out, "{%s=\"%s\"}", figure->label->name, sample->label);
    write_u8(out, ' ');
    figures_write_number(out, sample);
    write_u8(out, '\n');
}

void metrics_write(struct writer *out, const struct census *census)
{
    for (struct sample sample = {0}; figures_next(census, &sample);) {
        if (sample.figure->name)
            write_sample(out, &sample);
    }
}

static bool deliver(struct errand *errand, struct site *site)
{
    metrics_port_answer(site->metrics, &CONTAINER_OF(errand, struct metrics, errand)->answer);
    return true;
}

void metrics_clear(struct admin *admin)
{
    heap_free(admin->env->heap, admin->metrics.text);
    admin->metrics.text = NULL;
}

static void end_round(struct errand *errand)
{
    struct admin *admin = CONTAINER_OF(errand, struct admin, metrics.errand);

    metrics_clear(admin);
    admin->metrics.not_before = instant_plus_ms(admin->env->now, PAUSE_MS);
}

static void compose(struct census_wait *wait, const struct census *census)
{
    struct admin *admin = CONTAINER_OF(wait, struct admin, metrics.wait);
    struct metrics *metrics = &admin->metrics;
    struct writer ailment = writer_of(metrics->ailment, sizeof metrics->ailment);
    struct writer text = writer_of(heap_alloc(admin->env->heap, TEXT_MAX_BYTES), TEXT_MAX_BYTES);

    if (text.data)
        metrics_write(&text, census);
    write_format(&ailment, "the disk is %s\n", census->disk.state);
    metrics->text = text.data;
    metrics->answer.exposition = text.failed ? NO_BYTES : writer_bytes(&text);
    metrics->answer.ailment = census->is_healthy ? NULL : writer_string(&ailment);
    metrics->errand = (struct errand){.visit = deliver, .done = end_round};
    errand_start(&admin->host->errands, &metrics->errand);
}

struct instant metrics_deadline(const struct admin *admin)
{
    return admin->host->is_scraped ? admin->metrics.not_before : NEVER;
}

void metrics_run(struct admin *admin)
{
    if (!instant_reached(metrics_deadline(admin), admin->env->now))
        return;
    admin->host->is_scraped = false;
    admin->metrics.not_before = NEVER;
    admin->metrics.wait.ready = compose;
    census_take(admin, &admin->metrics.wait);
}
