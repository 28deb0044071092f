#include "draw/font.h"

#include "base/utf8.h"

#define ASCII_FIRST  0x20
#define ASCII_COUNT  95
#define LATIN1_FIRST 0xa0
#define LATIN1_COUNT 96

struct font font_for_height(int height)
{
    static const struct face *const faces[] = {&face_6x12, &face_8x16, &face_12x24, &face_16x32};
    struct font best = {faces[0], 1, faces[0]->width, faces[0]->height};

    for (size_t i = 0; i < ARRAY_SIZE(faces); i++) {
        const struct face *face = faces[i];
        int scale = height / face->height;

        /* A coarse face is not scaled up while a finer one fits. */
        if (scale > 0 && (face->height * scale >= best.height || best.face->height < face_12x24.height))
            best = (struct font){face, scale, face->width * scale, face->height * scale};
    }
    return best;
}

static size_t row_size(const struct face *face)
{
    return ((size_t)face->width + 7) / 8;
}

static const uint8_t *font_glyph(const struct face *face, uint32_t code_point)
{
    size_t index = ASCII_COUNT + LATIN1_COUNT;

    if (code_point >= ASCII_FIRST && code_point < ASCII_FIRST + ASCII_COUNT)
        index = code_point - ASCII_FIRST;
    else if (code_point >= LATIN1_FIRST && code_point < LATIN1_FIRST + LATIN1_COUNT)
        index = ASCII_COUNT + code_point - LATIN1_FIRST;
    return face->glyphs + index * row_size(face) * (size_t)face->height;
}

void draw_character(const struct canvas *canvas, struct font font, int x, int y, uint32_t code_point, uint32_t colour)
{
    const uint8_t *glyph = font_glyph(font.face, code_point);
    struct rect seen = canvas_clip(canvas, RECT(x, y, font.width, font.height));

    for (int row = seen.y; row < seen.y + seen.height; row++) {
        const uint8_t *bits = glyph + (size_t)((row - y) / font.scale) * row_size(font.face);
        uint32_t *pixels = canvas_row(canvas, row);

        for (int column = seen.x; column < seen.x + seen.width; column++) {
            int bit = (column - x) / font.scale;

            if (bits[bit / 8] & (0x80 >> bit % 8))
                pixels[column] = colour;
        }
    }
}

/* Takes one character off the front, or one byte if the text is malformed there. */
static uint32_t take_character(struct bytes *text)
{
    struct reader in = reader_of(*text);
    uint32_t code_point = utf8_read(&in);

    *text = bytes_after(*text, code_point == UTF8_INVALID ? 1 : text->size - in.left);
    return code_point;
}

int draw_text(const struct canvas *canvas, struct font font, int x, int y, struct bytes text, uint32_t colour)
{
    for (; text.size > 0; x += font.width)
        draw_character(canvas, font, x, y, take_character(&text), colour);
    return x;
}

int text_cells(struct bytes text)
{
    int cells = 0;

    for (; text.size > 0; cells++)
        take_character(&text);
    return cells;
}

struct bytes text_first_cells(struct bytes text, int cells)
{
    struct bytes rest = text;

    for (; cells > 0 && rest.size > 0; cells--)
        take_character(&rest);
    return bytes_first(text, text.size - rest.size);
}
