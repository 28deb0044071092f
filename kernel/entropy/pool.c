#include "kernel/entropy/pool.h"

#include "kernel/entropy/jitter.h"

#define JITTER_CREDIT_DIVISOR 4
#define JITTER_ROUNDS_MAX     32

_Static_assert(DRBG_SEED_SIZE == SHA512_SIZE, "a seed is one digest");

/* Keeps the uses of the hash apart. */
enum purpose {
    PURPOSE_MIX,
    PURPOSE_SEED,
    PURPOSE_ADVANCE,
};

static struct entropy_source *source_of(struct link *link)
{
    return CONTAINER_OF(link, struct entropy_source, link);
}

void entropy_pool_init(struct entropy_pool *pool, const struct entropy_clock *clock)
{
    *pool = (struct entropy_pool){.clock = clock};
    list_init(&pool->sources);
}

void entropy_pool_add_source(struct entropy_pool *pool, struct entropy_source *source)
{
    list_append(&pool->sources, &source->link);
}

/* `out` may be the state. It is left alone on failure. */
static bool derive(struct entropy_pool *pool, enum purpose purpose, struct bytes input, uint8_t out[SHA512_SIZE])
{
    struct {
        uint8_t purpose;
        uint8_t state[SHA512_SIZE];
        uint8_t input[SHA512_SIZE];
    } block = {.purpose = purpose};
    uint8_t digest[SHA512_SIZE];
    bool done;

    memcpy(block.state, pool->state, sizeof block.state);
    done = (input.size == 0 || digest_sha512(input, block.input)) && digest_sha512(BYTES(&block, sizeof block), digest);
    if (done)
        memcpy(out, digest, sizeof digest);
    wipe(&block, sizeof block);
    wipe(digest, sizeof digest);
    return done;
}

static bool mix(struct entropy_pool *pool, struct bytes input)
{
    return derive(pool, PURPOSE_MIX, input, pool->state);
}

/* Whether a 64-bit word equals the one before it, as when a faulty RDRAND returns all ones. */
static bool is_stuck(struct entropy_source *source, struct bytes output)
{
    for (size_t i = 0; i < output.size; i++) {
        source->word = source->word << 8 | output.data[i];
        if (++source->word_bytes % sizeof source->word != 0)
            continue;
        if (source->word_bytes > sizeof source->word && source->word == source->last_word)
            return true;
        source->last_word = source->word;
    }
    return false;
}

static bool is_live(const struct entropy_source *source)
{
    return !source->exhausted && !source->fault;
}

/* True if the source gave something. */
static bool draw(struct entropy_pool *pool, struct entropy_source *source, struct log *log)
{
    uint8_t output[ENTROPY_READ_SIZE];
    size_t size = source->read(source, output);
    bool mixed = size > 0 && mix(pool, BYTES(output, size));

    if (is_stuck(source, BYTES(output, size)))
        source->fault = "repeats its output";
    wipe(output, sizeof output);

    if (source->fault) {
        log_warning(log, "entropy: %s %s, and is not used", source->name, source->fault);
        source->credited_bits = 0;
        return false;
    }
    if (mixed && !pool->seeded)
        source->credited_bits += (unsigned)size * source->bits_per_byte;
    return mixed;
}

static bool owes_entropy(const struct entropy_source *source)
{
    return is_live(source) && source->credited_bits < ENTROPY_NEEDED_BITS;
}

static unsigned hardware_bits(const struct entropy_pool *pool)
{
    unsigned bits = 0;

    LIST_FOR_EACH (link, &pool->sources)
        bits += source_of(link)->credited_bits;
    return bits;
}

/* Asks each source for a whole seed's worth, so that any one of them is enough. True if none owes more. */
static bool draw_what_is_owed(struct entropy_pool *pool, struct log *log)
{
    bool settled = true;

    LIST_FOR_EACH (link, &pool->sources) {
        struct entropy_source *source = source_of(link);

        while (owes_entropy(source) && draw(pool, source, log))
            continue;
        settled &= !owes_entropy(source);
    }
    return settled;
}

static void gather_hardware(struct entropy_pool *pool, struct log *log)
{
    struct instant start = pool->clock->now();

    for (;;) {
        /* The clock is read first, so that a source gets one more chance after the host has stalled us. */
        struct instant now = pool->clock->now();
        uint64_t wait_ms;

        if (draw_what_is_owed(pool, log))
            return;
        wait_ms = hardware_bits(pool) >= ENTROPY_NEEDED_BITS ? ENTROPY_SHORT_WAIT_MS : ENTROPY_LONG_WAIT_MS;
        if (instant_reached(instant_plus_ms(start, wait_ms), now))
            return;
        pool->clock->nap();
    }
}

/* One round is always mixed in. More follow only while they are needed. */
static void gather_jitter(struct entropy_pool *pool, struct heap *heap)
{
    struct jitter *jitter = heap_alloc(heap, sizeof *jitter);

    if (!jitter)
        return;
    jitter_init(jitter, pool->clock->counter);
    for (unsigned round = 0; round < JITTER_ROUNDS_MAX; round++) {
        unsigned estimate_bits = jitter_round(jitter);

        if (mix(pool, BYTES(jitter->samples, sizeof jitter->samples)))
            pool->jitter_bits += estimate_bits / JITTER_CREDIT_DIVISOR;
        if (hardware_bits(pool) + pool->jitter_bits >= ENTROPY_NEEDED_BITS)
            break;
    }
    wipe(jitter, sizeof *jitter);
    heap_free(heap, jitter);
}

static void log_credit(const struct entropy_pool *pool, struct log *log)
{
    char text[LOG_LINE_MAX];
    struct writer out = writer_of(text, sizeof text);

    LIST_FOR_EACH (link, &pool->sources) {
        const struct entropy_source *source = source_of(link);

        if (owes_entropy(source))
            log_warning(log, "entropy: %s did not answer in time", source->name);
        write_format(&out, "%s %u, ", source->name, source->credited_bits);
    }
    log_info(log, "entropy: bits credited: %sjitter %u", writer_string(&out), pool->jitter_bits);
}

enum entropy_verdict entropy_pool_gather(struct entropy_pool *pool, struct env *env)
{
    gather_hardware(pool, env->log);
    gather_jitter(pool, env->heap);
    log_credit(pool, env->log);

    pool->seeded = hardware_bits(pool) + pool->jitter_bits >= ENTROPY_NEEDED_BITS;
    if (!pool->seeded)
        return ENTROPY_TOO_LITTLE;
    return hardware_bits(pool) >= ENTROPY_NEEDED_BITS ? ENTROPY_ENOUGH : ENTROPY_NEEDS_JITTER;
}

void entropy_pool_refresh(struct entropy_pool *pool, struct log *log)
{
    uint64_t counter = pool->clock->counter();

    mix(pool, BYTES(&counter, sizeof counter));
    LIST_FOR_EACH (link, &pool->sources) {
        if (is_live(source_of(link)))
            draw(pool, source_of(link), log);
    }
}

bool entropy_pool_seed(struct entropy_pool *pool, uint8_t seed[DRBG_SEED_SIZE])
{
    return pool->seeded && derive(pool, PURPOSE_SEED, NO_BYTES, seed) &&
           derive(pool, PURPOSE_ADVANCE, NO_BYTES, pool->state);
}
