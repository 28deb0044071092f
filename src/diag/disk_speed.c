#include "diag/disk_speed.h"

#include "diag/vacancy.h"

#define LARGE_SIZE      (256 * KIB)
#define SMALL_SIZE      (4 * KIB)
#define WRITE_AREA_MAX  (4 * MIB)
#define READ_BUDGET_MS  150
#define WRITE_BUDGET_MS 500
#define BLANK_BUDGET_MS 120000

/* Knuth's MMIX. The places have only to be scattered. */
#define SCATTER_MULTIPLIER UINT64_C(6364136223846793005)
#define SCATTER_INCREMENT  UINT64_C(1442695040888963407)

#define NO_MEMORY "there is too little memory"

struct trial {
    struct disk *disk;
    struct stopwatch *stopwatch;
    struct diag_transfers *result;
    uint64_t offset; /* the area */
    uint64_t size;
    uint64_t scatter;
    struct samples latencies;
    uint8_t buffer[LARGE_SIZE];
};

static uint64_t next_scattered(uint64_t *state)
{
    *state = *state * SCATTER_MULTIPLIER + SCATTER_INCREMENT;
    return *state >> 16;
}

static bool fail(struct trial *trial, const char *what, uint64_t offset)
{
    DIAG_SET(trial->result->problem, "%s at byte %llu", what, (unsigned long long)offset);
    return false;
}

static bool read_at(struct trial *trial, uint64_t offset, void *to, size_t size)
{
    return trial->disk->read(trial->disk, offset, to, size) || fail(trial, "a read failed", offset);
}

static bool write_at(struct trial *trial, uint64_t offset, const void *from, size_t size)
{
    ASSERT(offset >= trial->offset && offset + size <= trial->offset + trial->size);
    return trial->disk->write(trial->disk, offset, from, size) || fail(trial, "a write failed", offset);
}

static bool flush(struct trial *trial, uint64_t offset)
{
    return trial->disk->flush(trial->disk) || fail(trial, "a flush failed", offset);
}

static bool read_small(struct trial *trial, uint64_t offset)
{
    return read_at(trial, offset, trial->buffer, SMALL_SIZE);
}

/* What a commit waits for. */
static bool write_small(struct trial *trial, uint64_t offset)
{
    return write_at(trial, offset, trial->buffer, SMALL_SIZE) && flush(trial, offset);
}

static void time_small(struct trial *trial, bool (*request)(struct trial *trial, uint64_t offset), unsigned budget_ms)
{
    struct instant start = stopwatch_now(trial->stopwatch);
    struct samples *latencies = &trial->latencies;
    struct diag_transfers *result = trial->result;

    do {
        uint64_t block = next_scattered(&trial->scatter) % (trial->size / SMALL_SIZE);
        struct instant sent = stopwatch_now(trial->stopwatch);

        if (!request(trial, trial->offset + block * SMALL_SIZE))
            break;
        samples_add(latencies, stopwatch_us_since(trial->stopwatch, sent));
    } while (latencies->count < SAMPLES_MAX && stopwatch_within(trial->stopwatch, start, budget_ms));

    result->samples = latencies->count;
    result->p50_us = samples_percentile(latencies, 50);
    result->p90_us = samples_percentile(latencies, 90);
    result->p99_us = samples_percentile(latencies, 99);
    result->max_us = samples_percentile(latencies, 100);
}

static size_t large_size_at(uint64_t offset, uint64_t end)
{
    return (size_t)MIN(end - offset, (uint64_t)LARGE_SIZE);
}

static bool time_large_reads(struct trial *trial)
{
    struct instant start = stopwatch_now(trial->stopwatch);
    uint64_t done = 0;

    do {
        size_t size = large_size_at(done, trial->size);

        if (!read_at(trial, done, trial->buffer, size))
            return false;
        done += size;
    } while (done < trial->size && stopwatch_within(trial->stopwatch, start, READ_BUDGET_MS));
    trial->result->bytes_per_s = stopwatch_rate_since(trial->stopwatch, start, done);
    return true;
}

static struct trial *start_trial(struct diag_transfers *result, struct env *env, struct stopwatch *stopwatch,
                                 struct disk *disk)
{
    struct trial *trial = HEAP_NEW(env->heap, struct trial);

    if (!trial) {
        DIAG_SET(result->problem, NO_MEMORY);
        return NULL;
    }
    trial->disk = disk;
    trial->stopwatch = stopwatch;
    trial->result = result;
    trial->scatter = stopwatch_now(stopwatch).us;
    return trial;
}

static struct vacancy place_write_test(struct diag_disk *result, struct env *env, struct disk *disk)
{
    struct vacancy vacancy = {0};
    const char *problem = result->read_only ? "it is read-only" : vacancy_find(env, disk, &vacancy);

    if (problem)
        DIAG_SET(result->writes.problem, DIAG_NOT_TESTED "%s", problem);
    result->write_offset = vacancy.offset;
    result->write_bytes = MIN(vacancy.size, (uint64_t)WRITE_AREA_MAX);
    return vacancy;
}

void diag_measure_reads(struct diag_disk *result, struct env *env, struct stopwatch *stopwatch, struct disk *disk)
{
    struct trial *trial = start_trial(&result->reads, env, stopwatch, disk);

    result->size_bytes = disk->size(disk);
    result->sector_bytes = disk->sector_size;
    if (trial) {
        trial->size = result->size_bytes;
        if (trial->size < SMALL_SIZE)
            DIAG_SET(result->reads.problem, "it is too small");
        else if (time_large_reads(trial))
            time_small(trial, read_small, READ_BUDGET_MS);
    }
    heap_free(env->heap, trial);
    if (result->reads.problem[0])
        DIAG_SET(result->writes.problem, DIAG_NOT_TESTED "it was not read");
    else
        place_write_test(result, env, disk);
}

bool diag_write_test_is_on_offer(const struct diag_disk *disk)
{
    return disk->write_bytes > 0 && disk->writes.samples == 0 && !disk->writes.problem[0];
}

static bool prove_blank(struct trial *trial)
{
    struct instant start = stopwatch_now(trial->stopwatch);
    uint64_t end = trial->disk->size(trial->disk);

    for (uint64_t offset = 0; offset < end; offset += LARGE_SIZE) {
        size_t size = large_size_at(offset, end);

        if (!stopwatch_within(trial->stopwatch, start, BLANK_BUDGET_MS))
            return fail(trial, DIAG_NOT_TESTED "it has no GPT, and the time to prove it blank ran out", offset);
        if (!read_at(trial, offset, trial->buffer, size))
            return false;
        if (!vacancy_is_blank(BYTES(trial->buffer, size)))
            return fail(trial, DIAG_NOT_TESTED "it has no GPT, and has data in the 256 KiB", offset);
    }
    return true;
}

/* No two sectors are alike, so one that lands in another's place shows. */
static void make_pattern(uint8_t *pattern, size_t size, uint64_t state)
{
    for (size_t i = 0; i < size; i += sizeof(uint32_t))
        store_le32(pattern + i, (uint32_t)(next_scattered(&state) >> 16));
}

static bool reads_back(struct trial *trial, const uint8_t *expected)
{
    for (size_t done = 0; done < trial->size; done += LARGE_SIZE) {
        if (!read_at(trial, trial->offset + done, trial->buffer, LARGE_SIZE))
            return false;
        if (memcmp(trial->buffer, expected + done, LARGE_SIZE) != 0)
            return fail(trial, "other bytes were read back than were written", trial->offset + done);
    }
    return true;
}

static bool write_area(struct trial *trial, const uint8_t *from)
{
    return write_at(trial, trial->offset, from, (size_t)trial->size) && flush(trial, trial->offset);
}

static void time_writes(struct trial *trial, uint8_t *pattern)
{
    struct instant start;
    uint64_t done = 0;

    make_pattern(pattern, (size_t)trial->size, trial->scatter);
    start = stopwatch_now(trial->stopwatch);
    do {
        if (!write_area(trial, pattern))
            return;
        done += trial->size;
    } while (stopwatch_within(trial->stopwatch, start, WRITE_BUDGET_MS));
    trial->result->bytes_per_s = stopwatch_rate_since(trial->stopwatch, start, done);
    if (reads_back(trial, pattern))
        time_small(trial, write_small, WRITE_BUDGET_MS);
}

/* `memory` has room for the area twice. */
static void write_and_restore(struct trial *trial, uint8_t *memory)
{
    if (!read_at(trial, trial->offset, memory, (size_t)trial->size))
        return;
    time_writes(trial, memory + trial->size);
    if (write_area(trial, memory))
        reads_back(trial, memory);
}

void diag_measure_writes(struct diag_disk *result, struct env *env, struct stopwatch *stopwatch, struct disk *disk)
{
    struct vacancy vacancy = place_write_test(result, env, disk);
    struct trial *trial = vacancy.size > 0 ? start_trial(&result->writes, env, stopwatch, disk) : NULL;
    uint8_t *memory;

    if (!trial)
        return;
    while (!(memory = heap_alloc(env->heap, 2 * (size_t)result->write_bytes)) && result->write_bytes > MIB)
        result->write_bytes -= MIB;
    trial->offset = result->write_offset;
    trial->size = result->write_bytes;

    if (!memory)
        DIAG_SET(result->writes.problem, DIAG_NOT_TESTED NO_MEMORY);
    else if (!vacancy.is_presumed || prove_blank(trial))
        write_and_restore(trial, memory);
    heap_free(env->heap, memory);
    heap_free(env->heap, trial);
}
