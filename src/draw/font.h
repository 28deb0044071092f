/* Monospaced text on a canvas. The font has Latin-1; any other character, and each malformed byte, is a box. */
#pragma once

#include "base/bytes.h"
#include "draw/canvas.h"

/* The font as it was drawn for one size. mk/fonts.py makes these. */
struct face {
    int width;
    int height;
    const uint8_t *glyphs; /* rows of whole bytes, with the leftmost pixel in the top bit */
};

extern const struct face face_6x12, face_8x16, face_12x24, face_16x32;

struct font {
    const struct face *face;
    int scale;
    int width; /* of a cell: half its height */
    int height;
};

/* The largest font whose cells are at most `height` high: 12, 16, 24, 32, 48, 64, ... Never smaller than 12. */
struct font font_for_height(int height);

/* These paint only the ink, so fill the background first. (x, y) is the top left of the first cell. */
void draw_character(const struct canvas *canvas, struct font font, int x, int y, uint32_t code_point, uint32_t colour);

/* One line of UTF-8. Returns the x of the next cell. */
int draw_text(const struct canvas *canvas, struct font font, int x, int y, struct bytes text, uint32_t colour);

/* How many cells draw_text would take. */
int text_cells(struct bytes text);

/* As much of the start of `text` as takes `cells`. */
struct bytes text_first_cells(struct bytes text, int cells);
