/* What the screen looks like: a header with the status, the tail of the log, and a footer.
 *
 * It is a grid of character cells. Composing says what each should be, and drawing then brings a few at a time up to
 * date, so a step is short and only what changed is sent to the screen. It touches no device.
 */
#pragma once

#include "base/log_tail.h"
#include "draw/font.h"
#include "kernel/console/status.h"

struct view_cell {
    uint8_t character; /* Latin-1 */
    uint8_t ink;
    uint8_t paper;
    uint8_t quarter; /* 1 to 4: that part of the character at twice the size */
};

struct view {
    const struct status *status;
    struct log_tail *tail;
    struct canvas screen; /* only its size */
    struct font font;
    int columns; /* the last of each may be cut off */
    int rows;
    struct view_cell *wanted;
    struct view_cell *shown;
    uint32_t *tile;
    size_t next_cell;

    bool is_scrolled;    /* otherwise it follows the log */
    uint64_t first_line; /* on the screen */
    unsigned line_count; /* that are on it whole */
};

/* How much zeroed memory a screen of this size needs. It is at least 640 by 400. */
size_t view_memory_size(int width, int height);

/* `status` and `tail` are set already. */
void view_init(struct view *view, int width, int height, void *memory);

/* Something else has been on the screen. */
void view_forget(struct view *view);

/* Takes an `enum key`. */
void view_scroll(struct view *view, unsigned key);

void view_compose(struct view *view);

/* Draws the next piece that differs, and says where it belongs. False once the screen is as it was composed. */
MUST_USE bool view_draw(struct view *view, struct canvas *piece, struct rect *place);
