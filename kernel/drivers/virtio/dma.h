/* Memory that a device may read and write. The platform lends it. */
#pragma once

#include "base/base.h"

#define DMA_ALIGNMENT 4096

struct dma_block {
    uint8_t *memory;
    uint64_t address; /* as the device names it */
    size_t size;
};

struct dma {
    /* The block is zeroed, aligned, and contiguous for the device too. Without memory it is all zeros. */
    struct dma_block (*alloc)(struct dma *dma, size_t size);

    /* No device may still be using the block. */
    void (*free)(struct dma *dma, struct dma_block block);
};

/* Accepts a block that is all zeros, and leaves it so. */
static inline void dma_release(struct dma *dma, struct dma_block *block)
{
    if (block->memory)
        dma->free(dma, *block);
    *block = (struct dma_block){0};
}
