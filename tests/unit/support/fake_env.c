#include "tests/unit/support/fake_env.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static size_t heap_available(struct heap *heap)
{
    struct fake_heap *fake = CONTAINER_OF(heap, struct fake_heap, heap);

    return heap->capacity - MIN(fake->used, heap->capacity);
}

/* Under the sanitizers, malloc_usable_size is the size that was asked for. */
static void *heap_take(struct heap *heap, size_t size)
{
    struct fake_heap *fake = CONTAINER_OF(heap, struct fake_heap, heap);
    bool is_chosen = fake->fail_in == 1;
    void *block;

    ASSERT(size > 0);
    fake->fail_in -= fake->fail_in > 0;
    if (is_chosen || size > heap_available(heap))
        return NULL;
    block = malloc(size);
    ASSERT(block);
    fake->used += malloc_usable_size(block);
    fake->blocks++;
    return block;
}

static void heap_give_back(struct heap *heap, void *block)
{
    struct fake_heap *fake = CONTAINER_OF(heap, struct fake_heap, heap);

    fake->used -= malloc_usable_size(block);
    fake->blocks--;
    free(block);
}

/* SplitMix64. */
static uint64_t next_word(struct fake_random *fake)
{
    uint64_t word = fake->state += UINT64_C(0x9e3779b97f4a7c15);

    word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
    return word ^ word >> 31;
}

static void random_generate(struct random *random, void *to, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t word = next_word(CONTAINER_OF(random, struct fake_random, random));

        memcpy((uint8_t *)to + done, &word, MIN(sizeof word, size - done));
    }
}

static void log_remember(struct log *log, enum log_level level, struct bytes line)
{
    struct fake_log *fake = CONTAINER_OF(log, struct fake_log, log);

    if (getenv("KEELMQ_TEST_LOG"))
        fprintf(stderr, "<%d> %.*s\n", level, BYTES_ARG(line));
    if (fake->size + line.size + sizeof "\n" > sizeof fake->text)
        fake->size = 0;
    fake->size += (size_t)sprintf(fake->text + fake->size, "%.*s\n", BYTES_ARG(line));
}

void fake_env_init(struct fake_env *fake, uint64_t seed)
{
    fake->heap = (struct fake_heap){
        .heap = {.alloc = heap_take, .free = heap_give_back, .available = heap_available, .capacity = 1024 * MIB},
    };
    fake->random = (struct fake_random){.random.fill = random_generate, .state = seed};
    fake->log.log = (struct log){.write = log_remember, .level = LOG_DEBUG};
    fake->log.size = 0;
    fake->log.text[0] = '\0';
    fake->env = (struct env){
        .heap = &fake->heap.heap,
        .log = &fake->log.log,
        .random = &fake->random.random,
        .now = {US_PER_S},
        .unix_time_s = time(NULL),
    };
}

void fake_env_advance_ms(struct fake_env *fake, uint64_t ms)
{
    struct instant then = fake->env.now;

    fake->env.now = instant_plus_ms(then, ms);
    fake->env.unix_time_s += (int64_t)(fake->env.now.us / US_PER_S - then.us / US_PER_S);
}

bool fake_env_logged(const struct fake_env *fake, const char *text)
{
    return strstr(fake->log.text, text) != NULL;
}

uint32_t fake_env_pick(struct fake_env *fake, uint32_t bound)
{
    return (uint32_t)(next_word(&fake->random) % bound);
}
