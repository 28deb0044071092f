/* The layout: a title, three columns of panels, and a line at the foot. Every length follows from the font's. */
#include "diag/dashboard.h"

#include "diag/disk_speed.h"
#include "diag/topics.h"

#define GRID_COLUMNS 106 /* the least that the font leaves */
#define GRID_LINES   40

#define COLUMNS    3
#define PANELS_MAX 3 /* in a column */
#define LINES_MIN  4 /* that a panel keeps when its column is too full */

#define NS_PER_MS UINT64_C(1000000)

struct topic {
    const char *title;
    const char *subtitle;
    uint32_t accent;
    topic_filler *fill;
};

static const struct topic columns[COLUMNS][PANELS_MAX] = {
    {
        {"PROCESSOR", "", COLOUR_TEAL, topic_processor},
        {"MEMORY", "", COLOUR_TEAL, topic_memory},
        {"ENTROPY", "credited at boot", COLOUR_GREEN, topic_entropy},
    },
    {
        {"HANDSHAKE", "mutual TLS 1.3", COLOUR_VIOLET, topic_handshakes},
        {"NETWORK", "", COLOUR_BLUE, topic_network},
    },
    {
        {"DISKS", "latency of 4 KiB", COLOUR_BLUE, topic_disks},
        {"PCI", "", COLOUR_BLUE, topic_pci},
    },
};

struct layout {
    const struct canvas *canvas;
    const struct diag_report *report;
    struct font font;
    int gap;          /* around panels */
    int padding;      /* inside them */
    int title_height; /* of a panel, with the space below */
    int head_height;
    int foot_height;
    int line_height;
};

static struct layout layout_of(const struct canvas *canvas, const struct diag_report *report)
{
    struct font font = font_for_height(MIN(canvas->height / GRID_LINES, 2 * canvas->width / GRID_COLUMNS));

    return (struct layout){
        .canvas = canvas,
        .report = report,
        .font = font,
        .gap = font.height / 2,
        .padding = font.height / 2,
        .title_height = font.height * 4 / 3,
        .head_height = font.height * 3,
        .foot_height = font.height * 2,
    };
}

static struct rect column_area(const struct layout *layout, int column)
{
    int pitch = (layout->canvas->width - layout->gap) / COLUMNS;

    return RECT(layout->gap + column * pitch, layout->head_height, pitch - layout->gap,
                layout->canvas->height - layout->head_height - layout->foot_height);
}

static struct panel panel_in(const struct layout *layout, struct rect area)
{
    int cells = (area.width - 2 * layout->padding) / layout->font.width;

    return (struct panel){
        .font = layout->font,
        .x = area.x + (area.width - cells * layout->font.width) / 2,
        .y = area.y + layout->padding,
        .columns = cells,
        .line_height = layout->line_height,
    };
}

/* The lines of a column's panels, and the height that there is for them. */
struct demand {
    int panels;
    int lines[PANELS_MAX];
    int total;
    int room;
};

static struct demand demand_of(const struct layout *layout, int column)
{
    struct rect area = column_area(layout, column);
    struct demand demand = {.room = area.height + layout->gap};

    for (; demand.panels < PANELS_MAX && columns[column][demand.panels].fill; demand.panels++) {
        struct panel counter = panel_in(layout, area);

        columns[column][demand.panels].fill(&counter, layout->report);
        demand.lines[demand.panels] = counter.lines;
        demand.total += counter.lines;
        demand.room -= layout->gap + 2 * layout->padding + layout->title_height;
    }
    return demand;
}

/* The lowest panels give way first. */
static void shorten_to_fit(struct demand *demand, int line_height)
{
    for (int i = demand->panels - 1; i >= 0; i--) {
        int excess = demand->total - demand->room / line_height;
        int cut = MAX(MIN(excess, demand->lines[i] - LINES_MIN), 0);

        demand->lines[i] -= cut;
        demand->total -= cut;
    }
}

static void draw_panel(const struct layout *layout, const struct topic *topic, struct rect area, int lines, bool is_cut)
{
    struct panel panel = panel_in(layout, area);

    canvas_fill_rounded(layout->canvas, area, layout->font.height / 3, COLOUR_PANEL);
    panel.canvas = layout->canvas;
    panel.accent = topic->accent;
    panel.lines_max = 1;
    panel_pair(&panel, topic->title, topic->accent, topic->subtitle, COLOUR_DIM);

    panel.y += layout->title_height + (layout->line_height - layout->font.height) / 2;
    panel.lines = 0;
    panel.lines_max = lines - is_cut;
    topic->fill(&panel, layout->report);
    if (is_cut) {
        panel.lines = panel.lines_max++;
        panel_pair(&panel, "", 0, "more in the JSON", COLOUR_AMBER);
    }
}

static void draw_column(const struct layout *layout, int column, struct demand wanted)
{
    struct rect area = column_area(layout, column);
    int bottom = area.y + area.height;
    struct demand given = wanted;

    shorten_to_fit(&given, layout->line_height);
    for (int i = 0; i < given.panels; i++) {
        int spare = (given.room - given.total * layout->line_height) / given.panels;
        int height = 2 * layout->padding + layout->title_height + given.lines[i] * layout->line_height + spare;

        area.height = i == given.panels - 1 ? bottom - area.y : height;
        draw_panel(layout, &columns[column][i], area, given.lines[i], given.lines[i] < wanted.lines[i]);
        area.y += area.height + layout->gap;
    }
}

/* A line across the canvas, in the middle of a band. */
static struct panel strip_of(const struct layout *layout, int y, int height)
{
    struct panel strip = panel_in(layout, RECT(layout->gap, 0, layout->canvas->width - 2 * layout->gap, 0));

    canvas_fill(layout->canvas, RECT(0, y, layout->canvas->width, height), COLOUR_BACKGROUND);
    strip.canvas = layout->canvas;
    strip.y = y + (height - layout->font.height) / 2;
    strip.lines_max = 1;
    return strip;
}

static void draw_head(const struct layout *layout)
{
    const struct diag_report *report = layout->report;
    struct panel strip = strip_of(layout, 0, layout->head_height);
    struct font large = font_for_height(2 * layout->font.height);
    int y = (layout->head_height - large.height) / 2;
    int x = draw_text(layout->canvas, large, strip.x, y, BYTES_OF("KeelMQ"), COLOUR_TEAL);

    draw_text(layout->canvas, large, x + large.width, y, BYTES_OF("diagnostics"), COLOUR_TEXT);
    panel_pair(&strip, "", 0,
               phrase("%s by %s \u00b7 %s \u00b7 in %s", report->architecture, report->loader, report->date,
                      phrase_duration(report->duration_ms * NS_PER_MS).text)
                   .text,
               COLOUR_DIM);
}

const char *dashboard_prompt(const struct diag_report *report)
{
    for (size_t i = 0; i < report->disks.list.count; i++) {
        if (diag_write_test_is_on_offer(&report->disks.items[i]))
            return "To test writes, in unallocated space only, type WIPE and Enter: ";
    }
    return NULL;
}

void dashboard_draw_status(const struct canvas *canvas, const struct diag_report *report, const char *text)
{
    struct layout layout = layout_of(canvas, report);
    struct panel strip = strip_of(&layout, canvas->height - layout.foot_height, layout.foot_height);
    const char *line = *text ? text : dashboard_prompt(report);

    panel_pair(&strip, line ?: "", COLOUR_AMBER, "JSON on the serial port", COLOUR_DIM);
}

void dashboard_draw(const struct canvas *canvas, const struct diag_report *report)
{
    struct layout layout = layout_of(canvas, report);
    struct demand demands[COLUMNS];

    /* Lines are as far apart as the fullest column allows. */
    layout.line_height = layout.font.height * 3 / 2;
    for (int column = 0; column < COLUMNS; column++) {
        demands[column] = demand_of(&layout, column);
        layout.line_height = MIN(layout.line_height, demands[column].room / MAX(demands[column].total, 1));
    }
    layout.line_height = MAX(layout.line_height, layout.font.height);

    canvas_fill(canvas, canvas_bounds(canvas), COLOUR_BACKGROUND);
    draw_head(&layout);
    for (int column = 0; column < COLUMNS; column++)
        draw_column(&layout, column, demands[column]);
    dashboard_draw_status(canvas, report, "");
}
