#include "install/blocks.h"

static uint8_t *spare_block(struct volume *volume)
{
    return volume->scratch + SCRATCH_SIZE - BLOCK_SIZE_MAX;
}

static bool write_blocks(struct volume *volume, uint64_t offset, struct bytes bytes)
{
    size_t block_size = MIN((size_t)volume->disk->physical_size, BLOCK_SIZE_MAX);
    size_t whole = ALIGN_DOWN(bytes.size, block_size);
    uint8_t *last = spare_block(volume);

    if (whole > 0 && !volume_write_disk(volume, offset, bytes.data, whole))
        return false;
    if (whole == bytes.size)
        return true;
    if (!volume_read_disk(volume, offset + whole, last, block_size))
        return false;
    bytes_copy(last, bytes_after(bytes, whole));
    return volume_write_disk(volume, offset + whole, last, block_size);
}

static bool compare(struct volume *volume, uint64_t offset, struct bytes bytes)
{
    uint8_t *found = spare_block(volume);

    for (; bytes.size > 0; bytes = bytes_after(bytes, BLOCK_SIZE_MAX), offset += BLOCK_SIZE_MAX) {
        struct bytes part = bytes_first(bytes, BLOCK_SIZE_MAX);

        if (!volume_read_disk(volume, offset, found, ALIGN_UP(part.size, volume->disk->sector_size)))
            return false;
        if (!bytes_equal(BYTES(found, part.size), part))
            return volume_fail(volume, "what was written near byte %llu reads back wrong", (unsigned long long)offset);
    }
    return true;
}

bool blocks_put(struct volume *volume, uint64_t offset, struct bytes bytes)
{
    bool was_uncached = volume->reads_uncached;
    bool done;

    volume->reads_uncached = true;
    done = write_blocks(volume, offset, bytes) && volume_flush(volume) && compare(volume, offset, bytes);
    volume->reads_uncached = was_uncached;
    return done;
}
