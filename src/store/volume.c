#include "store/volume.h"

/* SQLite never writes the page that holds this offset ("Database File Format", section 1.4). */
#define LOCK_PAGE_OFFSET (1024 * (uint64_t)MIB)

#define TRIES_TO_GIVE_UP 3

static const char *const region_names[REGION_COUNT] = {"the database", "the WAL", "backup A", "backup B",
                                                       "the telemetry log"};

bool volume_init(struct volume *volume, struct store_host *host, bool writable)
{
    *volume = (struct volume){
        .host = host,
        .disk = host->disk,
        .writable = writable,
        .scratch = heap_alloc(host->env->heap, SCRATCH_SIZE),
    };
    return volume->scratch || volume_fail(volume, "there is not enough memory");
}

void volume_clear(struct volume *volume)
{
    heap_free(volume->host->env->heap, volume->scratch);
    volume->scratch = NULL;
}

bool volume_fail(struct volume *volume, const char *format, ...)
{
    char text[PROBLEM_SIZE]; /* an argument may be the problem so far */
    struct writer out = writer_of(text, sizeof text);
    va_list arguments;

    va_start(arguments, format);
    write_format_list(&out, format, arguments);
    va_end(arguments);
    memcpy(volume->problem, text, strlen(writer_string(&out)) + 1);
    return false;
}

void volume_explain(const struct volume *volume, struct writer *out)
{
    write_format(out, "%s: %s", volume->disk->name, volume->problem);
}

void volume_report_damage(struct volume *volume)
{
    volume->damage_found++;
    log_error(volume->host->env->log, "store: %s: %s", volume->disk->name, volume->problem);
}

void volume_blame(struct volume *volume, enum region region, uint64_t offset)
{
    volume_fail(volume, "%s is damaged at its byte %llu, which is byte %llu of the disk", region_names[region],
                (unsigned long long)offset, (unsigned long long)volume_position(volume, region, offset));
}

bool volume_read_disk(struct volume *volume, uint64_t offset, void *to, size_t size)
{
    struct disk *disk = volume->disk;

    if ((volume->reads_uncached && disk->read_uncached ? disk->read_uncached : disk->read)(disk, offset, to, size))
        return true;
    volume->read_errors++;
    return volume_fail(volume, "reading %zu bytes at byte %llu failed", size, (unsigned long long)offset);
}

bool volume_write_disk(struct volume *volume, uint64_t offset, const void *from, size_t size)
{
    ASSERT(volume->writable);
    volume->unflushed = true;
    if (volume->disk->write(volume->disk, offset, from, size))
        return true;
    volume->write_errors++;
    return volume_fail(volume, "writing %zu bytes at byte %llu failed", size, (unsigned long long)offset);
}

bool volume_zero_disk(struct volume *volume, uint64_t offset, size_t size)
{
    struct disk *disk = volume->disk;

    ASSERT(volume->writable);
    volume->unflushed = true;
    if (disk->write_zeroes && disk->write_zeroes(disk, offset, size))
        return true;

    memset(volume->scratch, 0, MIN(size, SCRATCH_SIZE));
    for (size_t done = 0; done < size; done += SCRATCH_SIZE) {
        if (!volume_write_disk(volume, offset + done, volume->scratch, MIN(size - done, SCRATCH_SIZE)))
            return false;
    }
    return true;
}

bool volume_flush(struct volume *volume)
{
    if (volume->unflushed && !volume->disk->flush(volume->disk)) {
        volume->write_errors++;
        return volume_fail(volume, "a flush failed");
    }
    volume->unflushed = false;
    return true;
}

static bool transfer(struct volume *volume, enum region region, uint64_t offset, uint8_t *to, const uint8_t *from,
                     size_t size)
{
    uint32_t chunk_size = volume->super.chunk_size;
    bool done = true;

    ASSERT((offset | size) % volume->super.block_size == 0 && offset + size <= volume_size(volume, region));
    for (size_t at = 0, piece; done && at < size; at += piece) {
        uint64_t position = volume_position(volume, region, offset + at);

        piece = MIN(size - at, (size_t)(chunk_size - (offset + at) % chunk_size));
        done = to ? volume_read_disk(volume, position, to + at, piece)
                  : volume_write_disk(volume, position, from + at, piece);
    }
    return done;
}

bool volume_read(struct volume *volume, enum region region, uint64_t offset, uint8_t *to, size_t size)
{
    return transfer(volume, region, offset, to, NULL, size);
}

bool volume_write(struct volume *volume, enum region region, uint64_t offset, const uint8_t *from, size_t size)
{
    return transfer(volume, region, offset, NULL, from, size);
}

static size_t checked_size(const struct volume *volume)
{
    return volume->super.block_size - CHECKSUM_SIZE;
}

static uint64_t page_checksum(const struct volume *volume, enum region region, uint64_t offset, const uint8_t *page)
{
    return superblock_checksum(&volume->super, region, offset, BYTES(page, checked_size(volume)));
}

/* Whether either copy of the superblock can be read from the device, into `spare`. */
static bool disk_answers(struct volume *volume, uint8_t *spare)
{
    struct disk *disk = volume->disk;

    for (unsigned copy = 0; copy < SUPERBLOCK_COPIES; copy++) {
        uint64_t offset = volume->partition_offset + copy * SUPERBLOCK_STRIDE;

        if ((disk->read_uncached ? disk->read_uncached : disk->read)(disk, offset, spare, SUPERBLOCK_SIZE))
            return true;
    }
    return false;
}

/* Damage can cost a restore, so a disk that comes and goes must not pass for one with a bad sector. */
static enum outcome read_or_give_up(struct volume *volume, enum region region, uint64_t offset, uint8_t *to,
                                    size_t size)
{
    for (unsigned tries = 0; tries < TRIES_TO_GIVE_UP; tries++) {
        if (volume_read(volume, region, offset, to, size))
            return OUTCOME_OK;
        if (!volume->gives_up_on_reads || !disk_answers(volume, to))
            return OUTCOME_IO_ERROR;
    }
    volume_blame(volume, region, offset);
    return OUTCOME_DAMAGED;
}

enum outcome volume_read_pages(struct volume *volume, enum region region, uint64_t offset, uint8_t *to, size_t size)
{
    enum outcome outcome = read_or_give_up(volume, region, offset, to, size);

    if (outcome != OUTCOME_OK)
        return outcome;

    for (size_t at = 0; at < size; at += volume->super.block_size) {
        uint8_t *checksum = to + at + checked_size(volume);
        bool is_lock_page = region != REGION_WAL && offset + at == LOCK_PAGE_OFFSET;

        if (!is_lock_page && load_le64(checksum) != page_checksum(volume, region, offset + at, to + at)) {
            volume_blame(volume, region, offset + at);
            return OUTCOME_DAMAGED;
        }
        store_le64(checksum, 0);
    }
    return OUTCOME_OK;
}

bool volume_write_pages(struct volume *volume, enum region region, uint64_t offset, uint8_t *from, size_t size)
{
    for (size_t at = 0; at < size; at += volume->super.block_size)
        store_le64(from + at + checked_size(volume), page_checksum(volume, region, offset + at, from + at));
    return volume_write(volume, region, offset, from, size);
}

enum outcome volume_check_pages(struct volume *volume, enum region region, uint64_t first, uint64_t count)
{
    size_t page_size = volume->super.block_size;
    uint64_t end = (first + count) * page_size;
    uint64_t singly_until = 0; /* after a run fails, its pages are read one by one */
    enum outcome worst = OUTCOME_OK;

    for (uint64_t offset = first * page_size; offset < end;) {
        size_t size = offset < singly_until ? page_size : (size_t)MIN(end - offset, SCRATCH_SIZE);
        enum outcome outcome = volume_read_pages(volume, region, offset, volume->scratch, size);

        if (outcome != OUTCOME_OK && size > page_size) {
            singly_until = offset + size;
            continue;
        }
        if (outcome != OUTCOME_OK)
            volume_report_damage(volume);
        worst = MAX(worst, outcome);
        offset += size;
        volume->host->yield(volume->host);
    }
    return worst;
}

static bool write_stale_copy(struct volume *volume, const struct superblock *super)
{
    uint64_t offset = volume->partition_offset + volume->stale_copy * SUPERBLOCK_STRIDE;

    volume->lacks_mirror = false;
    if (!volume_flush(volume))
        return false;
    memset(volume->scratch, 0, super->block_size);
    superblock_write(volume->scratch, super);
    if (!volume_write_disk(volume, offset, volume->scratch, super->block_size) || !volume_flush(volume))
        return false;
    volume->stale_copy ^= 1;
    return true;
}

static bool save_copies(struct volume *volume, struct superblock *next, unsigned copies)
{
    /* An attempt that fails may still have reached the disk, so it uses up its generation. */
    next->generation = ++volume->super.generation;
    next->commits = volume->commits;
    for (unsigned i = 0; i < copies; i++) {
        if (!write_stale_copy(volume, next))
            return false;
    }
    volume->super = *next;
    volume->lacks_mirror = copies < SUPERBLOCK_COPIES;
    return true;
}

/* Both copies end up alike, so damage to one loses nothing. */
bool volume_save(struct volume *volume, struct superblock next)
{
    return save_copies(volume, &next, SUPERBLOCK_COPIES);
}

bool volume_save_once(struct volume *volume, struct superblock next)
{
    return save_copies(volume, &next, 1);
}

bool volume_mirror(struct volume *volume)
{
    return !volume->lacks_mirror || write_stale_copy(volume, &volume->super);
}
