#include "draw/png.h"

#include "base/crc32.h"
#include "draw/deflate.h"

#define SIGNATURE      "\x89PNG\r\n\x1a\n"
#define COLOURS_MAX    256
#define BIT_DEPTH      8
#define COLOUR_INDEXED 3
#define FILTER_NONE    0
#define CHUNKS_SIZE    (KIB + 3 * COLOURS_MAX) /* all but the pixels */

struct palette {
    size_t count;
    uint32_t colours[COLOURS_MAX];
};

static size_t scanlines_size(const struct canvas *canvas)
{
    return ((size_t)canvas->width + 1) * (size_t)canvas->height;
}

size_t png_size_max(const struct canvas *canvas)
{
    return CHUNKS_SIZE + deflate_size_max(scanlines_size(canvas));
}

/* COLOURS_MAX if there is no room for it. */
static size_t index_of(struct palette *palette, uint32_t colour)
{
    size_t index = 0;

    while (index < palette->count && palette->colours[index] != colour)
        index++;
    if (index == palette->count && index < COLOURS_MAX)
        palette->colours[palette->count++] = colour;
    return index;
}

static bool make_scanlines(const struct canvas *canvas, struct palette *palette, uint8_t *next)
{
    for (int y = 0; y < canvas->height; y++) {
        *next++ = FILTER_NONE;
        for (int x = 0; x < canvas->width; x++) {
            size_t index = index_of(palette, canvas_row(canvas, y)[x]);

            if (index == COLOURS_MAX)
                return false;
            *next++ = (uint8_t)index;
        }
    }
    return true;
}

/* Returns where its type is, for end_chunk. */
static size_t begin_chunk(struct writer *out, const char *type)
{
    write_be32(out, 0);
    write_bytes(out, bytes_from_string(type));
    return out->size - strlen(type);
}

static void end_chunk(struct writer *out, size_t start)
{
    if (out->failed)
        return;
    store_be32(out->data + start - sizeof(uint32_t), (uint32_t)(out->size - start - sizeof(uint32_t)));
    write_be32(out, crc32_of(out->data + start, out->size - start));
}

static void write_head(const struct canvas *canvas, const struct palette *palette, struct writer *out)
{
    size_t chunk;

    write_bytes(out, BYTES_OF(SIGNATURE));
    chunk = begin_chunk(out, "IHDR");
    write_be32(out, (uint32_t)canvas->width);
    write_be32(out, (uint32_t)canvas->height);
    write_u8(out, BIT_DEPTH);
    write_u8(out, COLOUR_INDEXED);
    write_zeros(out, 3); /* the one method of compression, the one of filtering, and no interlacing */
    end_chunk(out, chunk);

    chunk = begin_chunk(out, "PLTE");
    for (size_t i = 0; i < palette->count; i++) {
        write_u8(out, (uint8_t)(palette->colours[i] >> 16));
        write_be16(out, (uint16_t)palette->colours[i]);
    }
    end_chunk(out, chunk);
}

bool png_write(const struct canvas *canvas, struct heap *heap, struct writer *out)
{
    size_t size = scanlines_size(canvas);
    uint8_t *scanlines = canvas->width > 0 && canvas->height > 0 ? heap_alloc(heap, size) : NULL;
    struct palette palette = {0};
    bool done = scanlines && make_scanlines(canvas, &palette, scanlines);

    if (done) {
        size_t chunk;

        write_head(canvas, &palette, out);
        chunk = begin_chunk(out, "IDAT");
        done = deflate_write(BYTES(scanlines, size), (size_t)canvas->width + 1, heap, out);
        end_chunk(out, chunk);
        end_chunk(out, begin_chunk(out, "IEND"));
    }
    heap_free(heap, scanlines);
    return done && !out->failed;
}
