/* A panel of the dashboard, filled line by line. Without a canvas it only counts its lines. */
#pragma once

#include "draw/font.h"

enum colour {
    COLOUR_BACKGROUND = 0x0b111b,
    COLOUR_PANEL = 0x151e2d,
    COLOUR_TRACK = 0x243247,
    COLOUR_DIM = 0x8798b0,
    COLOUR_TEXT = 0xe6edf6,
    COLOUR_TEAL = 0x3fd0c0,
    COLOUR_BLUE = 0x5fa8ff,
    COLOUR_VIOLET = 0xb18cff,
    COLOUR_GREEN = 0x68d680,
    COLOUR_AMBER = 0xffc14d,
    COLOUR_RED = 0xff6b6b,
};

struct panel {
    const struct canvas *canvas;
    struct font font;
    int x;
    int y;
    int columns;
    int line_height;
    int lines_max; /* later lines are counted, and not drawn */
    int lines;
    uint32_t accent;
};

/* Short texts are passed by value, so that they can be made among a call's arguments. */
struct phrase {
    char text[128];
};

PRINTF(1, 2) struct phrase phrase(const char *format, ...);
struct phrase phrase_count(uint64_t count);       /* 12,345 */
struct phrase phrase_size(uint64_t bytes);        /* 1.50 GiB */
struct phrase phrase_speed(uint64_t bytes_per_s); /* 11.2 GB/s */
struct phrase phrase_duration(uint64_t ns);       /* 834 us */

/* One line. If both do not fit, the left is cut. */
void panel_pair(struct panel *panel, const char *left, uint32_t left_colour, const char *right, uint32_t right_colour);
void panel_fact(struct panel *panel, const char *label, const char *value);

/* As many lines as it takes: none for an empty text. */
void panel_paragraph(struct panel *panel, const char *text, uint32_t colour);

/* A fact with a bar that is `part` of `whole`. The bar starts after `label_columns`. */
void panel_bar(struct panel *panel, const char *label, int label_columns, uint64_t part, uint64_t whole,
               const char *value);

/* A line that parts two sections, and names the second. */
void panel_rule(struct panel *panel, const char *name);
