#include "kernel/memory/lottery.h"

#include "base/hash.h"
#include "kernel/cpu.h"

#define RANDOM_TRIES   8
#define JITTER_SAMPLES 512

static _Alignas(sizeof(struct hash_key)) struct hash_key state;

void lottery_stir(struct bytes bytes)
{
    state.words[0] ^= hash_bytes_strong(&state, bytes);
    state.words[1] ^= hash_bytes_strong(&state, bytes);
}

static void stir_word(uint64_t word)
{
    lottery_stir(BYTES(&word, sizeof word));
}

void lottery_stir_cpu(void)
{
    for (unsigned attempt = 0; attempt < RANDOM_TRIES; attempt++) {
        uint64_t word;

        if (cpu_random_read(CPU_RANDOM_GENERATOR, &word))
            stir_word(word);
    }
    for (unsigned sample = 0; sample < JITTER_SAMPLES; sample++)
        stir_word(cpu_cycles());
}

uint64_t lottery_draw(void)
{
    stir_word(0);
    return hash_bytes_strong(&state, NO_BYTES);
}
