/* `status`: every figure that has a name. */
#include "admin/commands.h"
#include "admin/figures.h"

static void write_status(struct census_wait *wait, const struct census *census)
{
    struct request *request = CONTAINER_OF(wait, struct request, census_wait);
    struct writer *out = &request->out;
    bool is_in_labels = false;

    for (struct sample sample = {0}; figures_next(census, &sample);) {
        const struct figure *figure = sample.figure;

        if (!figure->name)
            continue;
        if (sample.is_first && is_in_labels)
            json_end_object(out);
        is_in_labels = figure->label != NULL;
        if (sample.is_first && is_in_labels)
            json_begin_object(out, figure->name);

        if (sample.text) {
            json_string(out, figure->name, sample.text);
        } else {
            json_begin_value(out, is_in_labels ? sample.label : figure->name);
            figures_write_number(out, &sample);
        }
    }
    if (is_in_labels)
        json_end_object(out);
    request_finish(request);
}

static void run_status(struct request *request)
{
    request->census_wait.ready = write_status;
    census_take(request->admin, &request->census_wait);
}

const struct command status_commands[] = {
    {"status", "", "the broker's figures", .run = run_status},
    {0},
};
