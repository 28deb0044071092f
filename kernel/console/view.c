#include "kernel/console/view.h"

#include "base/date.h"
#include "base/utf8.h"
#include "kernel/console/keys.h"

#define TILE_CELLS 32

#define MARGIN       1
#define LABEL_WIDTH  13
#define HEADER_ROWS  7
#define REASON_ROWS  5
#define TIME_WIDTH   10
#define LOG_COLUMN   (MARGIN + TIME_WIDTH)
#define NO_CHARACTER 0x7f /* which the font draws as a box */
#define LATIN1_LAST  0xff

enum colour {
    UNKNOWN,
    BACKGROUND,
    PANEL,
    DIM,
    TEXT,
    BRIGHT,
    BLUE,
    GREEN,
    AMBER,
    RED,
    DARK_RED,
};

static const uint32_t palette[] = {
    [BACKGROUND] = 0x0d1420, [PANEL] = 0x1a2638, [DIM] = 0x7b8ba3,   [TEXT] = 0xc5cfdd, [BRIGHT] = 0xffffff,
    [BLUE] = 0x58b0f6,       [GREEN] = 0x46cc84, [AMBER] = 0xf2b84b, [RED] = 0xff7068,  [DARK_RED] = 0x6e1f24,
};

static const enum colour state_colours[] = {
    [SCREEN_STARTING] = BLUE,    [SCREEN_READY] = GREEN,  [SCREEN_NOT_DURABLE] = AMBER, [SCREEN_INSTALLING] = BLUE,
    [SCREEN_DIAGNOSTICS] = BLUE, [SCREEN_REFUSING] = RED, [SCREEN_HALTED] = RED,
};

static const struct {
    const char *label;
    enum colour ink;
} levels[] = {
    [LOG_ANNOUNCEMENT] = {"", BRIGHT}, [LOG_ERROR] = {"error: ", RED}, [LOG_WARNING] = {"warning: ", AMBER},
    [LOG_INFO] = {"", TEXT},           [LOG_DEBUG] = {"", DIM},
};

/* Rows from `top` to before `bottom`. Text goes on at `row`, and is seen only while that is among them. */
struct band {
    int top;
    int bottom;
    int row;
};

struct entry {
    struct log_entry logged;
    struct bytes text;
    uint8_t memory[LOG_RENDERED_MAX];
};

static void measure(struct view *view, int width, int height)
{
    view->screen = (struct canvas){.width = width, .height = height};
    view->font = font_for_height(MAX(16, MIN(width / 60, height / 40)));
    view->columns = (width + view->font.width - 1) / view->font.width;
    view->rows = (height + view->font.height - 1) / view->font.height;
}

static size_t cell_count(const struct view *view)
{
    return (size_t)view->columns * (size_t)view->rows;
}

static size_t tile_pixels(const struct view *view)
{
    return TILE_CELLS * (size_t)view->font.width * (size_t)view->font.height;
}

size_t view_memory_size(int width, int height)
{
    struct view view;

    measure(&view, width, height);
    return tile_pixels(&view) * sizeof *view.tile + 2 * cell_count(&view) * sizeof *view.wanted;
}

void view_init(struct view *view, int width, int height, void *memory)
{
    measure(view, width, height);
    view->tile = memory;
    view->wanted = (struct view_cell *)(view->tile + tile_pixels(view));
    view->shown = view->wanted + cell_count(view);
    view->next_cell = cell_count(view);
}

void view_forget(struct view *view)
{
    memset(view->shown, UNKNOWN, cell_count(view) * sizeof *view->shown);
    view->next_cell = cell_count(view);
    view->is_scrolled = false;
}

static int right_edge(const struct view *view)
{
    return view->screen.width / view->font.width - MARGIN;
}

static struct view_cell *cell_at(const struct view *view, int column, int row)
{
    return &view->wanted[row * view->columns + column];
}

static void fill_rows(struct view *view, int top, int bottom, enum colour paper)
{
    for (struct view_cell *cell = cell_at(view, 0, top); cell < cell_at(view, 0, bottom); cell++)
        *cell = (struct view_cell){.character = ' ', .paper = (uint8_t)paper};
}

static void put_text(struct view *view, int column, int row, struct bytes text, enum colour ink)
{
    for (struct reader in = reader_of(text); in.left > 0 && column < right_edge(view); column++) {
        uint32_t code_point = utf8_read(&in);

        cell_at(view, column, row)->character = code_point <= LATIN1_LAST ? (uint8_t)code_point : NO_CHARACTER;
        cell_at(view, column, row)->ink = code_point == ' ' ? UNKNOWN : (uint8_t)ink;
    }
}

/* ASCII, two rows high. Returns the next column. */
static int put_large(struct view *view, int column, int row, const char *text, enum colour ink, enum colour paper)
{
    for (; *text != '\0'; text++, column += 2) {
        for (uint8_t part = 0; part < 4; part++)
            *cell_at(view, column + part % 2, row + part / 2) =
                (struct view_cell){(uint8_t)*text, (uint8_t)ink, (uint8_t)paper, (uint8_t)(part + 1)};
    }
    return column;
}

/* Takes a row's worth off the front: up to a space, unless that would waste much of the row. */
static struct bytes take_row(struct bytes *text, int width)
{
    struct bytes row = text_first_cells(*text, width);

    for (size_t size = row.size; row.size < text->size && size > row.size / 2; size--) {
        if (text->data[size] == ' ') {
            *text = bytes_after(*text, size + 1);
            return bytes_first(row, size);
        }
    }
    *text = bytes_after(*text, row.size);
    return row;
}

static void put_wrapped(struct view *view, struct band *band, int column, struct bytes text, enum colour ink)
{
    do {
        struct bytes row = take_row(&text, right_edge(view) - column);

        if (band->row >= band->top && band->row < band->bottom)
            put_text(view, column, band->row, row, ink);
        band->row++;
    } while (text.size > 0);
}

static int rows_for(struct view *view, int column, struct bytes text)
{
    struct band unseen = {0};

    put_wrapped(view, &unseen, column, text, TEXT);
    return unseen.row;
}

static void put_field(struct view *view, int row, const char *label, const char *value)
{
    put_text(view, MARGIN, row, bytes_from_string(label), DIM);
    put_text(view, MARGIN + LABEL_WIDTH, row, bytes_from_string(value[0] ? value : "none"), value[0] ? BRIGHT : DIM);
}

/* Returns the row that follows it. */
static int compose_header(struct view *view)
{
    enum screen_state state = status_state(view->status);
    const char *name = status_state_name(state);
    int column = right_edge(view) - 2 * ((int)strlen(name) + 2);
    struct bytes reason = bytes_from_string(view->status->reason);
    struct band band = {.top = HEADER_ROWS + 1, .row = HEADER_ROWS + 1};

    fill_rows(view, 0, HEADER_ROWS, PANEL);
    put_large(view, put_large(view, MARGIN, 1, "Keel", BRIGHT, PANEL), 1, "MQ", BLUE, PANEL);
    column = put_large(view, column, 1, " ", BACKGROUND, state_colours[state]);
    column = put_large(view, column, 1, name, BACKGROUND, state_colours[state]);
    put_large(view, column, 1, " ", BACKGROUND, state_colours[state]);
    put_field(view, 4, "Address", view->status->address);
    put_field(view, 5, "Fingerprint", view->status->fingerprint);
    if (reason.size == 0)
        return HEADER_ROWS;

    band.bottom = band.top + MIN(rows_for(view, MARGIN, reason), REASON_ROWS);
    fill_rows(view, HEADER_ROWS, band.bottom + 1, DARK_RED);
    put_wrapped(view, &band, MARGIN, reason, BRIGHT);
    return band.bottom + 1;
}

static void compose_footer(struct view *view, int row)
{
    struct bytes outlook = bytes_from_string(view->status->outlook);

    fill_rows(view, row, view->rows, PANEL);
    if (outlook.size > 0)
        put_text(view, MARGIN, row, outlook, BRIGHT);
    else if (view->is_scrolled)
        put_text(view, MARGIN, row, BYTES_OF("These are earlier lines. End shows the latest."), AMBER);
    else if (view->status->keys_scroll)
        put_text(view, MARGIN, row, BYTES_OF("Page Up and Page Down scroll the log."), DIM);
}

/* As log_tail_read. The text has its level, and no date. */
static bool read_entry(const struct view *view, uint64_t number, struct entry *entry)
{
    struct writer text = writer_of(entry->memory, sizeof entry->memory);

    if (!log_tail_read(view->tail, number, &entry->logged))
        return false;
    write_format(&text, "%s%.*s", levels[entry->logged.level].label, BYTES_ARG(log_entry_text(&entry->logged)));
    entry->text = writer_bytes(&text);
    return true;
}

static void put_entry(struct view *view, struct band *band, const struct entry *entry)
{
    struct date date = date_from_unix(entry->logged.unix_time_s);
    char memory[TIME_WIDTH];
    struct writer time = writer_of(memory, sizeof memory);

    write_format(&time, "%02u:%02u:%02u", date.hour, date.minute, date.second);
    if (entry->logged.level != LOG_ANNOUNCEMENT)
        put_text(view, MARGIN, band->row, writer_bytes(&time), DIM);
    put_wrapped(view, band, LOG_COLUMN, entry->text, levels[entry->logged.level].ink);
}

/* The earliest line from which the rest of the log fits in `rows`; but at least the last line. */
static uint64_t find_latest_page(struct view *view, int rows)
{
    uint64_t end = log_tail_end(view->tail);
    uint64_t first = end;
    struct entry entry;

    while (first > 0 && read_entry(view, first - 1, &entry) && entry.logged.number == first - 1) {
        rows -= rows_for(view, LOG_COLUMN, entry.text);
        if (rows < 0 && first < end)
            break;
        first--;
    }
    return first;
}

static void compose_log(struct view *view, struct band band)
{
    struct bytes prompt = bytes_from_string(view->status->prompt);
    int prompt_rows = prompt.size > 0 ? rows_for(view, LOG_COLUMN, prompt) : 0;
    uint64_t latest = find_latest_page(view, band.bottom - band.top - prompt_rows);
    struct entry entry;

    if (read_entry(view, view->first_line, &entry))
        view->first_line = entry.logged.number;
    view->is_scrolled = view->is_scrolled && view->first_line < latest;
    if (!view->is_scrolled)
        view->first_line = latest;

    view->line_count = 0;
    while (band.row < band.bottom && read_entry(view, view->first_line + view->line_count, &entry)) {
        put_entry(view, &band, &entry);
        view->line_count += band.row <= band.bottom;
    }
    put_wrapped(view, &band, LOG_COLUMN, prompt, BLUE);
}

void view_compose(struct view *view)
{
    int footer_row = view->screen.height / view->font.height - 1;
    int top;

    fill_rows(view, 0, view->rows, BACKGROUND);
    top = compose_header(view) + 1;
    compose_log(view, (struct band){.top = top, .bottom = footer_row - 1, .row = top});
    compose_footer(view, footer_row);
    view->next_cell = 0;
}

/* Composing keeps it within the log. */
void view_scroll(struct view *view, unsigned key)
{
    uint64_t lines = key == KEY_UP || key == KEY_DOWN ? 1 : key == KEY_HOME ? UINT64_MAX : view->line_count / 2 + 1;

    if (key == KEY_UP || key == KEY_PAGE_UP || key == KEY_HOME) {
        view->first_line -= MIN(lines, view->first_line);
        view->is_scrolled = true;
    } else if (key == KEY_DOWN || key == KEY_PAGE_DOWN) {
        view->first_line += lines;
    } else if (key == KEY_END) {
        view->is_scrolled = false;
    }
}

static bool is_shown(const struct view *view, size_t index)
{
    return memcmp(&view->wanted[index], &view->shown[index], sizeof *view->shown) == 0;
}

static void draw_cell(const struct view *view, const struct canvas *canvas, struct view_cell cell)
{
    struct font font = view->font;
    int part = cell.quarter > 0 ? cell.quarter - 1 : 0;

    canvas_fill(canvas, canvas_bounds(canvas), palette[cell.paper]);
    if (cell.character != ' ')
        draw_character(canvas, cell.quarter > 0 ? font_for_height(2 * font.height) : font, -(part % 2) * font.width,
                       -(part / 2) * font.height, cell.character, palette[cell.ink]);
}

bool view_draw(struct view *view, struct canvas *piece, struct rect *place)
{
    struct font font = view->font;
    int column;
    int row;
    int count;

    while (view->next_cell < cell_count(view) && is_shown(view, view->next_cell))
        view->next_cell++;
    if (view->next_cell == cell_count(view))
        return false;

    column = (int)view->next_cell % view->columns;
    row = (int)view->next_cell / view->columns;
    count = MIN(view->columns - column, TILE_CELLS);
    while (is_shown(view, view->next_cell + (size_t)count - 1))
        count--;

    *place = canvas_clip(&view->screen, RECT(column * font.width, row * font.height, count * font.width, font.height));
    *piece = (struct canvas){view->tile, place->width, place->height, (size_t)place->width};
    for (int index = 0; index < count; index++, view->next_cell++) {
        struct canvas cell = canvas_part(piece, RECT(index * font.width, 0, font.width, font.height));

        view->shown[view->next_cell] = view->wanted[view->next_cell];
        draw_cell(view, &cell, view->shown[view->next_cell]);
    }
    return true;
}
