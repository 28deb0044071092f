#include "kernel/console/view.h"

#include "base/utf8.h"
#include "kernel/console/keys.h"

#define TILE_CELLS 32

#define MARGIN       1
#define LABEL_WIDTH  13
#define HEADER_ROWS  7
#define REASON_ROWS  5
#define TIME_WIDTH   10
#define PAGE_LINES   10
#define NO_CHARACTER 0x7f /* which the font draws as a box */
#define LATIN1_LAST  0xff

/* As log_render writes it: 2026-12-25T08:49:37Z and a space. */
#define DATE_SIZE   21
#define TIME_OFFSET 11
#define TIME_SIZE   8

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

/* Rows from `top` to before `bottom`. Text goes on at `row`, and is seen only while that is among them. */
struct band {
    int top;
    int bottom;
    int row;
};

struct entry {
    struct bytes time;
    struct bytes text;
    enum colour ink;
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
    view->scrolled_to = 0;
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

/* Returns its row. */
static int compose_footer(struct view *view)
{
    int row = view->screen.height / view->font.height - 1;
    struct bytes outlook = bytes_from_string(view->status->outlook);

    fill_rows(view, row, view->rows, PANEL);
    if (outlook.size > 0)
        put_text(view, MARGIN, row, outlook, BRIGHT);
    else if (view->scrolled_to != 0)
        put_text(view, MARGIN, row, BYTES_OF("These are earlier lines. End shows the latest."), AMBER);
    else if (view->status->state == SCREEN_READY)
        put_text(view, MARGIN, row, BYTES_OF("Page Up and Page Down scroll the log."), DIM);
    return row;
}

/* Returns where the next line starts. */
static uint64_t read_entry(const struct view *view, uint64_t position, struct entry *entry)
{
    size_t size = history_read(view->history, &position, entry->memory, sizeof entry->memory);
    struct bytes rest = BYTES(entry->memory, size);
    struct bytes line = bytes_split(&rest, '\n');
    bool has_date = line.size >= DATE_SIZE && line.data[TIME_OFFSET - 1] == 'T' && line.data[DATE_SIZE - 2] == 'Z';

    entry->time = has_date ? BYTES(line.data + TIME_OFFSET, TIME_SIZE) : NO_BYTES;
    entry->text = bytes_after(line, has_date ? DATE_SIZE : 0);
    entry->ink = has_date ? TEXT : BRIGHT;
    if (bytes_start_with(entry->text, BYTES_OF("warning: ")))
        entry->ink = AMBER;
    if (bytes_start_with(entry->text, BYTES_OF("error: ")))
        entry->ink = RED;
    return position - rest.size;
}

/* It fills the band from the top, and once that is full, ends at the bottom. */
static void compose_log(struct view *view, struct band band)
{
    struct bytes prompt = bytes_from_string(view->status->prompt);
    uint64_t end = view->scrolled_to != 0 ? view->scrolled_to : view->history->end;
    uint64_t position = end;
    int rows = prompt.size > 0 ? rows_for(view, MARGIN + TIME_WIDTH, prompt) : 0;
    struct entry entry;

    view->first_line = end;
    while (rows < band.bottom - band.top && position > view->history->start) {
        position = history_line_before(view->history, position);
        read_entry(view, position, &entry);
        rows += rows_for(view, MARGIN + TIME_WIDTH, entry.text);
        if (rows <= band.bottom - band.top)
            view->first_line = position;
    }

    band.row = MIN(band.top, band.bottom - rows);
    while (position < end && band.row < band.bottom) {
        position = read_entry(view, position, &entry);
        if (band.row >= band.top)
            put_text(view, MARGIN, band.row, entry.time, DIM);
        put_wrapped(view, &band, MARGIN + TIME_WIDTH, entry.text, entry.ink);
    }
    put_wrapped(view, &band, MARGIN + TIME_WIDTH, prompt, BLUE);
}

void view_compose(struct view *view)
{
    struct band band;

    if (view->scrolled_to <= view->history->start)
        view->scrolled_to = 0;
    fill_rows(view, 0, view->rows, BACKGROUND);
    band.top = compose_header(view) + 1;
    band.bottom = compose_footer(view) - 1;
    compose_log(view, band);
    view->next_cell = 0;
}

void view_scroll(struct view *view, unsigned key)
{
    const struct history *history = view->history;
    uint64_t end = view->scrolled_to != 0 ? view->scrolled_to : history->end;
    unsigned lines = key == KEY_UP || key == KEY_DOWN ? 1 : key == KEY_HOME ? UINT16_MAX : PAGE_LINES;
    struct entry entry;

    if (key == KEY_UP || key == KEY_PAGE_UP || key == KEY_HOME) {
        for (; lines > 0 && view->first_line > history->start; lines--) {
            view->first_line = history_line_before(history, view->first_line);
            end = history_line_before(history, end);
        }
    } else if (key == KEY_DOWN || key == KEY_PAGE_DOWN) {
        for (; lines > 0 && end < history->end; lines--) {
            view->first_line = read_entry(view, view->first_line, &entry);
            end = read_entry(view, end, &entry);
        }
    } else if (key == KEY_END) {
        end = history->end;
    }
    view->scrolled_to = end < history->end ? end : 0;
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
