#include <openssl/crypto.h>
#include <stdlib.h>

#include "crypto/drbg.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

static struct fake_env fake;
static size_t library_allocations;

static void *count_malloc(size_t size, const char *file, int line)
{
    (void)file;
    (void)line;
    library_allocations++;
    return malloc(size);
}

__attribute__((constructor)) static void count_allocations(void)
{
    CRYPTO_set_mem_functions(count_malloc, NULL, NULL);
}

/* Seeds differ only in their last byte. */
static struct drbg *create(uint8_t seed)
{
    struct drbg *drbg = drbg_create(fake.env.heap, (uint8_t[DRBG_SEED_SIZE]){[DRBG_SEED_SIZE - 1] = seed});

    require(drbg);
    return drbg;
}

TEST(the_stream_does_not_depend_on_how_it_is_drawn)
{
    static uint8_t whole[100 * KIB], pieces[sizeof whole];
    struct drbg *first;
    struct drbg *second;

    fake_env_init(&fake, 1);
    first = create(1);
    second = create(1);
    assert_true(library_allocations > 0);
    library_allocations = 0;
    random_fill(drbg_random(first), whole, sizeof whole);
    for (size_t done = 0; done < sizeof pieces;) {
        size_t size = MIN((size_t)fake_env_pick(&fake, 700), sizeof pieces - done);

        random_fill(drbg_random(second), pieces + done, size);
        done += size;
    }
    assert_memory_equal(whole, pieces, sizeof whole);
    assert_int_equal(library_allocations, 0);
    drbg_destroy(first);
    drbg_destroy(second);
    assert_int_equal(fake.heap.blocks, 0);
}

static uint32_t word_after(uint8_t seed, uint8_t reseed)
{
    struct drbg *drbg = create(seed);
    uint32_t word;

    random_u32(drbg_random(drbg));
    drbg_reseed(drbg, (uint8_t[DRBG_SEED_SIZE]){[DRBG_SEED_SIZE - 1] = reseed});
    word = random_u32(drbg_random(drbg));
    drbg_destroy(drbg);
    return word;
}

TEST(the_next_word_depends_on_the_old_seed_and_the_new)
{
    fake_env_init(&fake, 1);
    assert_int_equal(word_after(1, 2), word_after(1, 2));
    assert_int_not_equal(word_after(1, 2), word_after(1, 3));
    assert_int_not_equal(word_after(1, 2), word_after(3, 2));
}
