#include "admin/figures.h"

/* False if it is left out. */
static bool read_label(const struct census *census, struct sample *sample)
{
    const struct figure_label *label = sample->figure->label;
    struct writer out = writer_of(sample->label, sizeof sample->label);

    if (label && label->values && label->values[sample->index])
        write_format(&out, "%s", label->values[sample->index]);
    else if (label && label->write_value)
        label->write_value(&out, sample->index);
    else if (label && label->texts_offset > 0)
        write_format(&out, "%s", (const char *)census + label->texts_offset + sample->index * CENSUS_TEXT_SIZE);
    writer_string(&out);
    return !label || out.size > 0;
}

static bool read_sample(const struct census *census, struct sample *sample)
{
    const struct figure *figure = sample->figure;
    const char *member = (const char *)census + figure->offset;

    sample->text = figure->kind == FIGURE_TEXT ? member : NULL;
    sample->number = figure->kind == FIGURE_TEXT ? 1 : (int64_t)load_le64(member + sample->index * sizeof(uint64_t));
    if (sample->number == FIGURE_ABSENT || (sample->number == 0 && figure->label && figure->label->leaves_out_zeros))
        return false;
    return read_label(census, sample);
}

bool figures_next(const struct census *census, struct sample *sample)
{
    const struct figure *previous = sample->figure;

    if (previous)
        sample->index++;
    else
        sample->figure = figure_table;
    for (; sample->figure->topic; sample->figure++, sample->index = 0) {
        for (; sample->index < (sample->figure->label ? sample->figure->label->count : 1); sample->index++) {
            sample->is_first = sample->figure != previous;
            if (read_sample(census, sample))
                return true;
        }
    }
    return false;
}

static void write_decimal(struct writer *out, int64_t number, uint32_t scale, int decimals)
{
    uint64_t size = number < 0 ? -(uint64_t)number : (uint64_t)number;

    write_format(out, "%s%llu.%0*u", number < 0 ? "-" : "", (unsigned long long)(size / scale), decimals,
                 (unsigned)(size % scale));
}

void figures_write_number(struct writer *out, const struct sample *sample)
{
    if (sample->figure->unit == FIGURE_HUNDREDTHS)
        write_decimal(out, sample->number, 100, 2);
    else if (sample->figure->unit == FIGURE_MICROSECONDS)
        write_decimal(out, sample->number, US_PER_S, 6);
    else
        write_format(out, "%lld", (long long)sample->number);
}
