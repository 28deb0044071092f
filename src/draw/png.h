/* A canvas as a PNG file (ISO/IEC 15948), with a palette. */
#pragma once

#include "base/heap.h"
#include "base/writer.h"
#include "draw/canvas.h"

size_t png_size_max(const struct canvas *canvas);

/* False without memory or room, or if the canvas has more than 256 colours. */
MUST_USE bool png_write(const struct canvas *canvas, struct heap *heap, struct writer *out);
