/* Pixels in memory that the caller owns. All drawing is clipped, so any coordinates will do, and none reads a pixel:
 * a canvas may be a framebuffer, which is slow to read. */
#pragma once

#include "base/base.h"

struct canvas {
    uint32_t *pixels; /* each 0x00RRGGBB */
    int width;
    int height;
    size_t stride; /* in pixels, from one row to the next */
};

struct rect {
    int x;
    int y;
    int width;
    int height;
};

#define RECT(x, y, width, height) ((struct rect){(x), (y), (width), (height)})

static inline struct rect canvas_bounds(const struct canvas *canvas)
{
    return RECT(0, 0, canvas->width, canvas->height);
}

static inline uint32_t *canvas_row(const struct canvas *canvas, int y)
{
    return canvas->pixels + (size_t)y * canvas->stride;
}

/* The part of `area` that lies on the canvas. All zeros if there is none. */
struct rect canvas_clip(const struct canvas *canvas, struct rect area);

/* That part as a canvas of its own, on the same pixels. */
struct canvas canvas_part(const struct canvas *canvas, struct rect area);

void canvas_fill(const struct canvas *canvas, struct rect area, uint32_t colour);

/* Leaves the corners as they were. */
void canvas_fill_rounded(const struct canvas *canvas, struct rect area, int radius, uint32_t colour);
