#include "draw/canvas.h"

struct rect canvas_clip(const struct canvas *canvas, struct rect area)
{
    int left = MAX(area.x, 0);
    int top = MAX(area.y, 0);
    int64_t right = MIN((int64_t)area.x + area.width, canvas->width);
    int64_t bottom = MIN((int64_t)area.y + area.height, canvas->height);

    if (right <= left || bottom <= top)
        return RECT(0, 0, 0, 0);
    return RECT(left, top, (int)(right - left), (int)(bottom - top));
}

struct canvas canvas_part(const struct canvas *canvas, struct rect area)
{
    area = canvas_clip(canvas, area);
    if (area.width == 0)
        return (struct canvas){0};
    return (struct canvas){canvas_row(canvas, area.y) + area.x, area.width, area.height, canvas->stride};
}

void canvas_fill(const struct canvas *canvas, struct rect area, uint32_t colour)
{
    struct canvas part = canvas_part(canvas, area);

    for (int y = 0; y < part.height; y++) {
        uint32_t *row = canvas_row(&part, y);

        for (int x = 0; x < part.width; x++)
            row[x] = colour;
    }
}

/* How many pixels a corner takes from the row that is `depth` rows from its edge. Distances are in half pixels, so
 * that they reach a pixel's centre. */
static int corner_inset(int radius, int depth)
{
    int rise = 2 * (radius - depth) - 1;
    int run = 2 * radius - 1;

    while (run * run + rise * rise > 4 * radius * radius)
        run -= 2;
    return radius - (run + 1) / 2;
}

void canvas_fill_rounded(const struct canvas *canvas, struct rect area, int radius, uint32_t colour)
{
    radius = MAX(MIN(radius, MIN(area.width, area.height) / 2), 0);
    canvas_fill(canvas, RECT(area.x, area.y + radius, area.width, area.height - 2 * radius), colour);
    for (int depth = 0; depth < radius; depth++) {
        int inset = corner_inset(radius, depth);
        int width = area.width - 2 * inset;

        canvas_fill(canvas, RECT(area.x + inset, area.y + depth, width, 1), colour);
        canvas_fill(canvas, RECT(area.x + inset, area.y + area.height - 1 - depth, width, 1), colour);
    }
}
