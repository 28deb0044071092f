/* The two copies of the access state. docs/disk-format.md specifies them.
 *
 * As with the superblock, a change writes one copy and then the other, so they are alike at rest and losing one
 * undoes nothing. The superblock says whether there is any state, so losing both cannot pass for having none.
 */
#include "store/access.h"

#include "store/internal.h"

#define COPIES          2
#define CHUNKS_PER_COPY 2
#define READ_TRIES      3

/* What the checksum's key has in place of a region's number. */
#define CHECKSUM_DOMAIN ((enum region)5)

struct header {
    uint64_t checksum; /* of the state, with the generation as its place */
    uint64_t generation;
    uint64_t size;
};

_Static_assert(sizeof(struct header) == STORE_ACCESS_HEADER_SIZE, "the header has no padding");

struct copy {
    enum {
        COPY_DAMAGED,
        COPY_UNREAD, /* for lack of memory */
        COPY_SOUND,
    } verdict;
    struct header header;
    struct buffer state;
};

static uint64_t position_of(const struct volume *volume, unsigned index)
{
    return volume->partition_offset + (uint64_t)(1 + index * CHUNKS_PER_COPY) * volume->super.chunk_size;
}

static bool has_state(const struct volume *volume)
{
    return volume->super.required_features & FEATURE_ACCESS_STATE;
}

static size_t extent_of(const struct volume *volume, size_t state_size)
{
    return ALIGN_UP(sizeof(struct header) + state_size, volume->super.block_size);
}

static uint64_t checksum_of(const struct volume *volume, uint64_t generation, struct bytes state)
{
    return superblock_checksum(&volume->super, CHECKSUM_DOMAIN, generation, state);
}

static bool read_with_retries(struct volume *volume, uint64_t offset, void *to, size_t size)
{
    for (unsigned i = 0; i < READ_TRIES; i++) {
        if (volume_read_disk(volume, offset, to, size))
            return true;
    }
    return false;
}

static struct copy read_copy_at(struct volume *volume, uint64_t position)
{
    struct heap *heap = volume->host->env->heap;
    struct copy copy = {.verdict = COPY_DAMAGED};
    uint8_t *room;

    if (!read_with_retries(volume, position, volume->scratch, volume->super.block_size))
        return copy;
    memcpy(&copy.header, volume->scratch, sizeof copy.header);
    if (copy.header.size > STORE_ACCESS_CAPACITY)
        return copy;

    size_t size = (size_t)copy.header.size;
    size_t extent = extent_of(volume, size);

    room = buffer_extend(&copy.state, heap, extent);
    if (!room)
        return (struct copy){.verdict = COPY_UNREAD};
    if (read_with_retries(volume, position, room, extent) &&
        checksum_of(volume, copy.header.generation, BYTES(room + sizeof copy.header, size)) == copy.header.checksum) {
        copy.verdict = COPY_SOUND;
        copy.state.block->end -= extent - sizeof copy.header - size;
        buffer_consume(&copy.state, heap, sizeof copy.header);
    }
    return copy;
}

/* Zeros follow as far as the state before went, since that may hold a private key. */
static bool write_stale_copy(struct store *store, const struct header *header, struct bytes state)
{
    struct volume *volume = &store->volume;
    uint64_t position = position_of(volume, store->access.stale_copy);

    store->access.extent = MAX(store->access.extent, extent_of(volume, state.size));
    if (!volume_flush(volume))
        return false;
    for (size_t done = 0; done < store->access.extent; done += SCRATCH_SIZE) {
        struct writer piece = writer_of(volume->scratch, MIN(store->access.extent - done, SCRATCH_SIZE));
        struct bytes part;

        if (done == 0)
            write_bytes(&piece, BYTES(header, sizeof *header));
        part = bytes_first(state, piece.capacity - piece.size);
        state = bytes_after(state, part.size);
        write_bytes(&piece, part);
        write_zeros(&piece, piece.capacity - piece.size);
        if (!volume_write_disk(volume, position + done, piece.data, piece.size))
            return false;
    }
    if (!volume_flush(volume))
        return false;
    store->access.stale_copy ^= 1;
    return true;
}

static bool is_better(const struct copy *a, const struct copy *b)
{
    return a->verdict == COPY_SOUND && (b->verdict != COPY_SOUND || a->header.generation > b->header.generation);
}

/* Leaves the state in `best`, if either copy has it. */
static bool read_and_mend(struct store *store, struct copy *best)
{
    struct volume *volume = &store->volume;
    struct copy copies[COPIES];

    for (unsigned i = 0; i < COPIES; i++) {
        copies[i] = read_copy_at(volume, position_of(volume, i));
        if (copies[i].verdict == COPY_DAMAGED) {
            volume_fail(volume, "copy %c of the access state is damaged or unreadable, from byte %llu on", 'A' + i,
                        (unsigned long long)position_of(volume, i));
            volume_report_damage(volume);
        }
    }

    unsigned stale = is_better(&copies[1], &copies[0]) ? 0 : 1;

    *best = copies[stale ^ 1];
    buffer_clear(&copies[stale].state, store->env->heap);
    if (copies[0].verdict == COPY_UNREAD || copies[1].verdict == COPY_UNREAD)
        return volume_fail(volume, "there is not enough memory for the access state");
    if (best->verdict != COPY_SOUND)
        return volume_fail(volume, "both copies of the access state are damaged or unreadable");

    store->access.stale_copy = stale;
    store->access.generation = MAX(store->access.generation, best->header.generation);
    store->access.extent = MAX(store->access.extent, extent_of(volume, buffer_size(&best->state)));
    if (volume->writable && is_better(best, &copies[stale]) &&
        !write_stale_copy(store, &best->header, buffer_bytes(&best->state)))
        log_warning(store->env->log, "store: %s: cannot mend the access state: %s", volume->disk->name,
                    volume->problem);
    return true;
}

bool store_load_access(struct store *store, struct buffer *state, struct writer *error)
{
    struct copy best = {0};

    if (!has_state(&store->volume) || read_and_mend(store, &best)) {
        *state = best.state;
        return true;
    }
    buffer_clear(&best.state, store->env->heap);
    volume_explain(&store->volume, error);
    return false;
}

void store_check_access(struct store *store)
{
    struct copy best = {0};

    if (has_state(&store->volume))
        read_and_mend(store, &best);
    buffer_clear(&best.state, store->env->heap);
}

/* An empty state gives the disk back to releases that know of none. */
static bool mark_superblock(struct volume *volume, bool is_empty)
{
    struct superblock next = volume->super;

    next.required_features &= ~(uint32_t)FEATURE_ACCESS_STATE;
    next.required_features |= is_empty ? 0 : FEATURE_ACCESS_STATE;
    return next.required_features == volume->super.required_features || volume_save(volume, next);
}

static bool save(struct store *store, struct bytes state)
{
    struct volume *volume = &store->volume;
    uint64_t generation = ++store->access.generation; /* an attempt that fails may still have reached the disk */
    struct header header = {checksum_of(volume, generation, state), generation, state.size};

    if (!volume->writable)
        return volume_fail(volume, "it was opened only for reading");
    if (state.size > STORE_ACCESS_CAPACITY)
        return volume_fail(volume, "the access state has %zu bytes, and there is room for %zu", state.size,
                           STORE_ACCESS_CAPACITY);
    for (unsigned i = 0; i < COPIES; i++) {
        if (!write_stale_copy(store, &header, state))
            return false;
    }
    store->access.extent = extent_of(volume, state.size);
    return mark_superblock(volume, state.size == 0);
}

bool store_save_access(struct store *store, struct bytes state, struct writer *error)
{
    if (save(store, state))
        return true;
    volume_explain(&store->volume, error);
    return false;
}

enum call_result access_answer_save(struct store *store, struct bytes request, struct writer *reply)
{
    return store_save_access(store, request, reply) ? CALL_OK : CALL_FAILED;
}

struct env *store_env(const struct store *store)
{
    return store->env;
}

int64_t store_time_floor(const struct store *store)
{
    const struct superblock *super = &store->volume.super;

    return super->optional_features & FEATURE_TIME_FLOOR ? super->time_floor_s : 0;
}

bool store_save_time_floor(struct store *store, int64_t unix_time_s)
{
    struct superblock next = store->volume.super;

    next.optional_features |= FEATURE_TIME_FLOOR;
    next.time_floor_s = unix_time_s;
    return volume_save(&store->volume, next);
}

bool store_reset_time_floor(struct store *store, struct writer *error)
{
    if (store_save_time_floor(store, 0))
        return true;
    volume_explain(&store->volume, error);
    return false;
}
