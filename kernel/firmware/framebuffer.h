/* A screen that is memory: how firmware describes it, and how pixels get there. */
#pragma once

#include "base/bytes.h"

struct canvas;
struct machine;

/* The bits of a pixel that hold one colour. */
struct framebuffer_channel {
    uint8_t shift;
    uint8_t bits;
};

struct framebuffer {
    uint64_t address; /* 0 if there is none */
    uint32_t width;
    uint32_t height;
    uint32_t pitch;      /* in bytes, from one row to the next */
    uint32_t pixel_size; /* in bytes */
    struct framebuffer_channel red, green, blue;
};

/* The body of Multiboot2's tag, and UEFI's mode information with what its mode says of the memory. What has no pixels
 * in memory, such as a text mode, gives none. The rest is taken as it is said. */
struct framebuffer framebuffer_from_multiboot2(struct bytes tag);
struct framebuffer framebuffer_from_efi(struct bytes information, uint64_t address, uint64_t size);

/* Why the machine's framebuffer cannot be used, or NULL. */
const char *framebuffer_fault(const struct machine *machine);

/* Copies a canvas, which fits at (x, y), to where the framebuffer is mapped. Each store is aligned. */
void framebuffer_put(const struct framebuffer *framebuffer, volatile void *memory, const struct canvas *canvas, int x,
                     int y);
