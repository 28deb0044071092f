#include "diag/panel.h"

#include "base/writer.h"

#define VALUE_COLUMNS 10
#define CUT_MARK      "\u00bb"

struct phrase phrase(const char *format, ...)
{
    struct phrase made;
    struct writer out = writer_of(made.text, sizeof made.text);
    va_list arguments;

    va_start(arguments, format);
    write_format_list(&out, format, arguments);
    va_end(arguments);
    writer_string(&out);
    return made;
}

struct phrase phrase_count(uint64_t count)
{
    if (count < 1000)
        return phrase("%u", (unsigned)count);
    return phrase("%s,%03u", phrase_count(count / 1000).text, (unsigned)(count % 1000));
}

/* To three digits, in the largest of `units` that leaves a whole part. `units` ends with NULL. */
static struct phrase scaled(uint64_t value, unsigned step, const char *const *units)
{
    uint64_t unit = 1;

    for (; units[1] && value / unit >= step; units++)
        unit *= step;

    unsigned long long hundredths = (value * 100 + unit / 2) / unit;

    if (unit == 1 || hundredths >= 9995 || (step == KIB && value % unit == 0))
        return phrase("%llu %s", (hundredths + 50) / 100, *units);
    if (hundredths >= 1000)
        return phrase("%llu.%llu %s", (hundredths + 5) / 100, (hundredths + 5) / 10 % 10, *units);
    return phrase("%llu.%02llu %s", hundredths / 100, hundredths % 100, *units);
}

struct phrase phrase_size(uint64_t bytes)
{
    return scaled(bytes, KIB, (const char *const[]){"B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL});
}

struct phrase phrase_speed(uint64_t bytes_per_s)
{
    return scaled(bytes_per_s, 1000, (const char *const[]){"B/s", "kB/s", "MB/s", "GB/s", "TB/s", NULL});
}

struct phrase phrase_duration(uint64_t ns)
{
    return scaled(MIN(ns, UINT64_MAX / 200), 1000, (const char *const[]){"ns", "\u00b5s", "ms", "s", NULL});
}

static bool is_drawing(const struct panel *panel)
{
    return panel->canvas && panel->lines < panel->lines_max;
}

static int top_of_line(const struct panel *panel)
{
    return panel->y + panel->lines * panel->line_height;
}

static void put(const struct panel *panel, int column, struct bytes text, uint32_t colour)
{
    if (is_drawing(panel))
        draw_text(panel->canvas, panel->font, panel->x + column * panel->font.width, top_of_line(panel), text, colour);
}

static void put_within(const struct panel *panel, int columns, const char *string, uint32_t colour)
{
    struct bytes text = bytes_from_string(string);
    bool fits = text_cells(text) <= columns;

    put(panel, 0, fits ? text : text_first_cells(text, columns - 1), colour);
    if (!fits && columns > 0)
        put(panel, columns - 1, BYTES_OF(CUT_MARK), COLOUR_DIM);
}

/* A horizontal stroke through the middle of the line. Its ends are in pixels. */
static void put_stroke(const struct panel *panel, int x, int width, int thickness, uint32_t colour)
{
    struct rect stroke =
        RECT(panel->x + x, top_of_line(panel) + (panel->font.height - thickness) / 2, width, thickness);

    if (is_drawing(panel))
        canvas_fill_rounded(panel->canvas, stroke, thickness / 3, colour);
}

void panel_pair(struct panel *panel, const char *left, uint32_t left_colour, const char *right, uint32_t right_colour)
{
    struct bytes value = text_first_cells(bytes_from_string(right), panel->columns);
    int start = panel->columns - text_cells(value);

    put_within(panel, value.size > 0 ? start - 1 : start, left, left_colour);
    put(panel, start, value, right_colour);
    panel->lines++;
}

void panel_fact(struct panel *panel, const char *label, const char *value)
{
    panel_pair(panel, label, COLOUR_DIM, value, COLOUR_TEXT);
}

void panel_paragraph(struct panel *panel, const char *text, uint32_t colour)
{
    for (struct bytes rest = bytes_from_string(text); rest.size > 0; panel->lines++) {
        struct bytes line = text_first_cells(rest, MAX(panel->columns, 1));
        size_t end = line.size;

        while (end > 0 && end < rest.size && rest.data[end] != ' ')
            end--;
        put(panel, 0, end > 0 ? bytes_first(line, end) : line, colour);
        rest = bytes_after(rest, end > 0 ? end + 1 : line.size);
    }
}

void panel_bar(struct panel *panel, const char *label, int label_columns, uint64_t part, uint64_t whole,
               const char *value)
{
    int x = label_columns * panel->font.width;
    int width = (panel->columns - label_columns - VALUE_COLUMNS) * panel->font.width;
    int thickness = panel->font.height / 2;

    if (width > 0 && whole > 0) {
        int filled = (int)(MIN(part, whole) * 1000 / whole) * width / 1000;

        put_stroke(panel, x, width, thickness, COLOUR_TRACK);
        put_stroke(panel, x, MAX(filled, part > 0 ? thickness / 2 : 0), thickness, panel->accent);
    }
    panel_fact(panel, label, value);
}

void panel_rule(struct panel *panel, const char *name)
{
    int x = (*name ? text_cells(bytes_from_string(name)) + 1 : 0) * panel->font.width;

    put_stroke(panel, x, panel->columns * panel->font.width - x, MAX(panel->font.height / 16, 1), COLOUR_TRACK);
    panel_pair(panel, name, panel->accent, "", 0);
}
