#include "linux/system.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

#include "linux/printer.h"

#define REPORT_THRESHOLD     ((ptrdiff_t)(128 * KIB))
#define KEPT_FREE_BYTES      (16 * MIB)
#define LARGEST_REUSED_BYTES (4 * MIB)
#define NS_PER_US            1000

/* A sanitizer has to see every free. */
#define SPARE_BYTES_MAX (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer) ? 0 : 2 * MIB)

struct log_tail system_log_tail;

static _Atomic int64_t date_offset_us;

int64_t system_date_us(void)
{
    struct timespec date;

    clock_gettime(CLOCK_REALTIME, &date);
    return (int64_t)date.tv_sec * US_PER_S + date.tv_nsec / NS_PER_US + date_offset_us;
}

void system_step_date(int64_t step_us)
{
    date_offset_us += step_us;
}

static size_t heap_available(struct heap *heap)
{
    struct system *system = CONTAINER_OF(heap, struct system, heap);
    ptrdiff_t used = system->budget ? atomic_load_explicit(&system->budget->used, memory_order_relaxed) : 0;

    return heap->capacity - MIN((size_t)MAX(used + system->unreported_bytes, (ptrdiff_t)0), heap->capacity);
}

static void account(struct heap *heap, ptrdiff_t bytes)
{
    struct system *system = CONTAINER_OF(heap, struct system, heap);

    system->unreported_bytes += bytes;
    if (system->budget && labs(system->unreported_bytes) >= REPORT_THRESHOLD) {
        atomic_fetch_add_explicit(&system->budget->used, system->unreported_bytes, memory_order_relaxed);
        system->unreported_bytes = 0;
    }
}

static void *heap_take(struct heap *heap, size_t size)
{
    struct spare *spare;
    void *block;

    if (size > heap_available(heap))
        return NULL;
    spare = spares_take(&CONTAINER_OF(heap, struct system, heap)->spares, size);
    block = spare ?: malloc(size);
    if (block)
        account(heap, (ptrdiff_t)(spare ? spare->size : malloc_usable_size(block)));
    return block;
}

static void heap_give_back(struct heap *heap, void *block)
{
    size_t size = malloc_usable_size(block);

    account(heap, -(ptrdiff_t)size);
    if (!spares_keep(&CONTAINER_OF(heap, struct system, heap)->spares, block, size, SPARE_BYTES_MAX))
        free(block);
}

static void log_print(struct log *log, enum log_level level, struct bytes line)
{
    uint8_t memory[LOG_RENDERED_MAX];
    struct writer out = writer_of(memory, sizeof memory);

    (void)log;
    log_tail_add(&system_log_tail, system_date_us() / US_PER_S, level, line);
    log_render(&out, system_date_us() / US_PER_S, level, line);
    printer_print(writer_bytes(&out));
}

static void random_generate(struct random *random, void *to, size_t size)
{
    (void)random;
    for (size_t done = 0; done < size;) {
        ssize_t count = getrandom((uint8_t *)to + done, size - done, 0);

        ASSERT(count > 0 || errno == EINTR);
        done += (size_t)MAX(count, (ssize_t)0);
    }
}

void system_read_clocks(struct system *system)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    system->env.now.us = (uint64_t)now.tv_sec * US_PER_S + (uint64_t)now.tv_nsec / NS_PER_US;
    system->env.unix_time_s = system_date_us() / US_PER_S;
}

void system_init(struct system *system, struct system_budget *budget)
{
    *system = (struct system){
        .env = {.heap = &system->heap, .log = &system->log, .random = &system->random},
        .heap = {heap_take, heap_give_back, heap_available, budget ? budget->capacity : SIZE_MAX},
        .log = {log_print, LOG_INFO},
        .random = {random_generate},
        .budget = budget,
    };
    system_read_clocks(system);

    /* Buffers come and go with each turn, and would take their pages with them. */
    mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES);
    mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED_BYTES);
}

int system_timeout_ms(struct instant now, struct instant deadline)
{
    uint64_t us = MIN(instant_us_between(now, deadline), (uint64_t)INT32_MAX * US_PER_MS);

    return (int)((us + US_PER_MS - 1) / US_PER_MS);
}
