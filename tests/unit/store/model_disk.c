#include "tests/unit/store/model_disk.h"

#include <stdlib.h>

#include "tests/unit/support/test.h"

#define SEED_LOSE_ALL 0
#define SEED_KEEP_ALL 1
#define PHYSICAL_MAX  (64 * KIB)

struct version {
    struct version *older;
    uint8_t data[];
};

/* The last of its versions is the durable one. */
struct model_block {
    struct model_block *next;
    struct model_block *next_unflushed;
    uint64_t number;
    struct version *newest;
};

static struct model_disk *model_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct model_disk, disk);
}

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state >> 24;
}

static void fill_with_garbage(uint8_t *to, size_t size, uint64_t *state)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t))
        store_le64(to + at, next_random(state) * *state);
}

static struct model_block *find(const struct model_disk *model, uint64_t number)
{
    struct model_block *block = model->buckets[number % MODEL_DISK_BUCKETS];

    while (block && block->number != number)
        block = block->next;
    return block;
}

static const uint8_t *content_of(const struct model_disk *model, uint64_t number)
{
    static const uint8_t zeros[PHYSICAL_MAX];
    const struct model_block *block = find(model, number);

    if (block)
        return block->newest->data;
    return model->base ? content_of(model->base, number) : zeros;
}

static uint8_t *add_version(struct model_disk *model, struct model_block *block, const uint8_t *content)
{
    struct version *version = malloc(sizeof *version + model->disk.physical_size);

    require(version);
    version->older = block->newest;
    block->newest = version;
    return memcpy(version->data, content, model->disk.physical_size);
}

static void drop_versions(struct version **from)
{
    while (*from) {
        struct version *version = *from;

        *from = version->older;
        free(version);
    }
}

static struct model_block *find_or_add(struct model_disk *model, uint64_t number)
{
    struct model_block **bucket = &model->buckets[number % MODEL_DISK_BUCKETS];
    struct model_block *block = find(model, number);

    if (block)
        return block;
    block = calloc(1, sizeof *block);
    require(block);
    add_version(model, block, content_of(model, number));
    block->number = number;
    block->next = *bucket;
    *bucket = block;
    return block;
}

/* Returns a new version to fill in, which starts as the one before. */
static uint8_t *overwrite(struct model_disk *model, uint64_t number)
{
    struct model_block *block = find_or_add(model, number);

    if (!block->newest->older) {
        block->next_unflushed = model->unflushed;
        model->unflushed = block;
    }
    return add_version(model, block, block->newest->data);
}

void model_disk_peek(const struct model_disk *model, uint64_t offset, void *to, size_t size)
{
    uint32_t unit = model->disk.physical_size;

    for (size_t done = 0, piece; done < size; done += piece) {
        size_t within = (offset + done) % unit;

        piece = MIN(size - done, unit - within);
        memcpy((uint8_t *)to + done, content_of(model, (offset + done) / unit) + within, piece);
    }
}

void model_disk_poke(struct model_disk *model, uint64_t offset, struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        struct model_block *block = find_or_add(model, (offset + i) / model->disk.physical_size);

        for (struct version *version = block->newest; version; version = version->older)
            version->data[(offset + i) % model->disk.physical_size] = bytes.data[i];
    }
}

void model_disk_flip_bit(struct model_disk *model, uint64_t offset)
{
    uint8_t byte;

    model_disk_peek(model, offset, &byte, 1);
    byte ^= 1 << offset % 8;
    model_disk_poke(model, offset, BYTES(&byte, 1));
}

/* Any of the block's versions, perhaps with garbage from some point on, or all through. */
static void choose_fate(const struct model_block *block, uint8_t *to, size_t size, uint64_t seed, uint64_t *state)
{
    const struct version *version = block->newest;
    size_t whole = size;

    while (seed != SEED_KEEP_ALL && version->older && (seed == SEED_LOSE_ALL || next_random(state) % 2))
        version = version->older;
    if (seed > SEED_KEEP_ALL && next_random(state) % 4 == 0)
        whole = next_random(state) % 2 ? ALIGN_DOWN(next_random(state) % size, sizeof(uint64_t)) : 0;
    memmove(to, version->data, whole);
    fill_with_garbage(to + whole, size - whole, state);
}

void model_disk_cut_power(struct model_disk *model, uint64_t seed)
{
    uint64_t state = seed;

    for (struct model_block *block = model->unflushed; block; block = block->next_unflushed) {
        choose_fate(block, block->newest->data, model->disk.physical_size, seed, &state);
        drop_versions(&block->newest->older);
    }
    model->unflushed = NULL;
}

void model_disk_imagine_cut(const struct model_disk *model, struct model_disk *after, uint64_t seed)
{
    uint64_t state = seed;

    model_disk_init(after, model->size, model->disk.sector_size, model->disk.physical_size);
    after->base = model;
    for (const struct model_block *block = model->unflushed; block; block = block->next_unflushed)
        choose_fate(block, find_or_add(after, block->number)->newest->data, model->disk.physical_size, seed, &state);
}

static bool disk_read(struct disk *disk, uint64_t offset, void *to, size_t size)
{
    struct model_disk *model = model_of(disk);

    require((offset | size) % disk->sector_size == 0 && offset + size <= model->size);
    model->reads++;
    model->read_bytes += size;
    model_disk_peek(model, offset, to, size);
    return !model->fails_reads && (model->bad_offset == 0 || model->bad_offset - offset >= size);
}

/* With no bytes to write, it is a discard. */
static bool change(struct model_disk *model, uint64_t offset, const uint8_t *from, uint64_t size)
{
    uint32_t unit = model->disk.physical_size;

    require(offset % unit == 0 && offset + size <= model->size && (size % unit == 0 || offset + size == model->size));
    if (model->fails_writes)
        return false;
    for (uint64_t done = 0; done < size; done += unit) {
        uint8_t *to = overwrite(model, (offset + done) / unit);

        if (from)
            memcpy(to, from + done, MIN(size - done, unit));
        else
            fill_with_garbage(to, unit, &model->random);
    }
    if (model->writes_mend && model->bad_offset - offset < size)
        model->bad_offset = 0;
    model->writes++;
    model->written_bytes += size;
    if (model->after_write)
        model->after_write(model);
    return true;
}

static bool disk_write(struct disk *disk, uint64_t offset, const void *from, size_t size)
{
    return change(model_of(disk), offset, from, size);
}

static bool disk_discard(struct disk *disk, uint64_t offset, uint64_t size)
{
    model_of(disk)->discarded_bytes += size;
    return change(model_of(disk), offset, NULL, size);
}

static bool disk_flush(struct disk *disk)
{
    struct model_disk *model = model_of(disk);

    model->flushes++;
    if (!model->ignores_flushes)
        model_disk_cut_power(model, model->fails_flushes ? next_random(&model->random) % 4 : SEED_KEEP_ALL);
    return !model->fails_flushes;
}

static uint64_t disk_size(struct disk *disk)
{
    return model_of(disk)->size;
}

void model_disk_init(struct model_disk *model, uint64_t size, uint32_t sector_size, uint32_t physical_size)
{
    *model = (struct model_disk){
        .disk = {disk_read, disk_write, disk_flush, disk_discard, .size = disk_size, .sector_size = sector_size,
                 .physical_size = physical_size, .name = "model"},
        .size = size,
    };
}

void model_disk_clear(struct model_disk *model)
{
    for (size_t i = 0; i < MODEL_DISK_BUCKETS; i++) {
        while (model->buckets[i]) {
            struct model_block *block = model->buckets[i];

            model->buckets[i] = block->next;
            drop_versions(&block->newest);
            free(block);
        }
    }
    model->unflushed = NULL;
}
