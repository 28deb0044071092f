/* Every figure that the broker shows, in one table, from which $SYS, `status` and the exporters are all written.
 *
 *     for (struct sample sample = {0}; figures_next(census, &sample);)
 */
#pragma once

#include "admin/census.h"

enum figure_kind {
    FIGURE_GAUGE,
    FIGURE_COUNTER, /* its name ends in _total */
    FIGURE_TEXT,
};

/* How a number in the census is shown. */
enum figure_unit {
    FIGURE_PLAIN,
    FIGURE_HUNDREDTHS,   /* with two decimals */
    FIGURE_MICROSECONDS, /* as seconds */
    FIGURE_DAYS_IN_SYS,  /* seconds, but whole days in $SYS */
};

/* Makes a figure an array. */
struct figure_label {
    const char *name;
    size_t count;
    const char *const *values;                             /* fit for a topic level; a NULL one is left out */
    void (*write_value)(struct writer *out, size_t index); /* if there are no `values` */
    size_t texts_offset;                                   /* failing both: where the census has them, as texts */
    bool leaves_out_zeros;
};

struct figure {
    const char *name;  /* in `status`, and behind "keelmq_" in metrics. NULL: only in $SYS. */
    const char *topic; /* below $SYS/broker/; a label's value is one more level */
    const char *help;
    size_t offset; /* in struct census */
    enum figure_kind kind;
    enum figure_unit unit;
    const struct figure_label *label; /* may be NULL */

    /* Words around the value in $SYS, where Mosquitto has them. They may be NULL. */
    const char *before;
    const char *after;
};

/* Ends with a row that has no topic. */
extern const struct figure figure_table[];

struct sample {
    const struct figure *figure;
    size_t index;
    bool is_first;  /* of its figure */
    char label[48]; /* the value; empty without one */
    int64_t number;
    const char *text; /* NULL unless it is FIGURE_TEXT */
};

/* Moves a sample, zeroed at first, on to the next one that is present. Labels and texts need no escaping. */
bool figures_next(const struct census *census, struct sample *sample);

/* As a decimal number, in the unit that its name says. */
void figures_write_number(struct writer *out, const struct sample *sample);
