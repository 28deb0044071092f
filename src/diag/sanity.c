#include "diag/sanity.h"

#define SAMPLE_SIZE (32 * KIB)
#define SAMPLE_BITS (8 * SAMPLE_SIZE)
#define DRAW_SIZE   32
#define BYTE_VALUES 256
#define WORD_SLOTS  (2 * SAMPLE_SIZE / sizeof(uint64_t))

/* Ones and changes each have a standard deviation of 256 here. */
#define HALF_TOLERANCE (6 * 256)
#define CHI_SQUARE_MIN 140 /* with 255 degrees of freedom */
#define CHI_SQUARE_MAX 420
#define RUN_MAX        48

struct sample {
    uint8_t bytes[SAMPLE_SIZE];
    uint16_t slots[WORD_SLOTS]; /* a hash table of its words: each one's index, plus one */
};

static struct diag_test *add_test(struct diag_entropy *entropy, const char *name, bool passed)
{
    struct diag_test *test = DIAG_ADD_SURELY(&entropy->tests);

    DIAG_SET(test->name, "%s", name);
    test->passed = passed;
    return test;
}

static void expect_half(struct diag_entropy *entropy, const char *name, size_t count)
{
    bool passed = count >= SAMPLE_BITS / 2 - HALF_TOLERANCE && count <= SAMPLE_BITS / 2 + HALF_TOLERANCE;
    unsigned share = (unsigned)((uint64_t)count * 10000 / SAMPLE_BITS);
    struct diag_test *test = add_test(entropy, name, passed);

    DIAG_SET(test->result, "%u.%02u%%", share / 100, share % 100);
}

static void test_bits(struct diag_entropy *entropy, const uint8_t *bytes)
{
    size_t ones = 0;
    size_t changes = 0;
    size_t run = 0;
    size_t longest = 0;
    bool last = false;
    struct diag_test *test;

    for (size_t i = 0; i < SAMPLE_BITS; i++) {
        bool bit = bytes[i / 8] >> i % 8 & 1;

        ones += bit;
        changes += bit != last;
        run = bit == last ? run + 1 : 1;
        longest = MAX(longest, run);
        last = bit;
    }
    expect_half(entropy, "ones", ones);
    expect_half(entropy, "bit changes", changes);
    test = add_test(entropy, "longest run", longest <= RUN_MAX);
    DIAG_SET(test->result, "%zu bits", longest);
}

static void test_bytes(struct diag_entropy *entropy, const uint8_t *bytes)
{
    const int32_t expected = SAMPLE_SIZE / BYTE_VALUES;
    int32_t counts[BYTE_VALUES] = {0};
    int32_t chi_square = 0;
    struct diag_test *test;

    for (size_t i = 0; i < SAMPLE_SIZE; i++)
        counts[bytes[i]]++;
    for (size_t i = 0; i < BYTE_VALUES; i++)
        chi_square += (counts[i] - expected) * (counts[i] - expected);
    chi_square /= expected;
    test = add_test(entropy, "byte chi-square", chi_square >= CHI_SQUARE_MIN && chi_square <= CHI_SQUARE_MAX);
    DIAG_SET(test->result, "%d", chi_square);
}

static uint64_t word_at(const struct sample *sample, size_t index)
{
    return load_le64(sample->bytes + index * sizeof(uint64_t));
}

static void test_words(struct diag_entropy *entropy, struct sample *sample)
{
    unsigned repeats = 0;
    struct diag_test *test;

    for (size_t index = 0; index < SAMPLE_SIZE / sizeof(uint64_t); index++) {
        uint64_t word = word_at(sample, index);
        size_t slot = (size_t)(word % WORD_SLOTS);

        while (sample->slots[slot] != 0 && word_at(sample, sample->slots[slot] - 1) != word)
            slot = (slot + 1) % WORD_SLOTS;
        repeats += sample->slots[slot] != 0;
        sample->slots[slot] = (uint16_t)(index + 1);
    }
    test = add_test(entropy, "repeated words", repeats == 0);
    DIAG_SET(test->result, "%u", repeats);
}

bool diag_test_generator(struct diag_entropy *entropy, struct heap *heap, struct random *random)
{
    struct sample *sample = HEAP_NEW(heap, struct sample);

    if (!sample)
        return false;

    /* In pieces, as keys are drawn, so that a generator that starts afresh each time is caught. */
    for (size_t i = 0; i < SAMPLE_SIZE; i += DRAW_SIZE)
        random_fill(random, sample->bytes + i, DRAW_SIZE);
    test_bits(entropy, sample->bytes);
    test_bytes(entropy, sample->bytes);
    test_words(entropy, sample);
    heap_free(heap, sample);
    return true;
}
