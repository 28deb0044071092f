#include "diag/machine_speed.h"

/* A burst is under a millisecond, so most are not interrupted, and the best is the true one. */
#define BURST_ROUNDS      8192
#define CHAIN_BUDGET_MS   40
#define AWKWARD_RATIO_MAX 5
#define CLOCK_MIN_MHZ     200
#define CLOCK_MAX_MHZ     7000

#define STEP_SIZE        MIB
#define TOUCH_BUDGET_MS  300
#define MEMORY_BUDGET_MS 80

static uint64_t best_burst_us(struct stopwatch *stopwatch, void (*chain)(uint64_t rounds))
{
    struct instant start = stopwatch_now(stopwatch);
    uint64_t best_us = UINT64_MAX;

    do {
        struct instant burst = stopwatch_now(stopwatch);

        chain(BURST_ROUNDS);
        best_us = MIN(best_us, stopwatch_us_since(stopwatch, burst));
    } while (stopwatch_within(stopwatch, start, CHAIN_BUDGET_MS));
    return best_us;
}

void diag_measure_clock(struct diag_cpu *cpu, struct stopwatch *stopwatch, const struct chains *chains)
{
    uint64_t simple_us = best_burst_us(stopwatch, chains->simple);
    uint64_t awkward_us = best_burst_us(stopwatch, chains->awkward);
    uint64_t mhz = BURST_ROUNDS * CHAIN_LENGTH / simple_us;

    if (awkward_us > AWKWARD_RATIO_MAX * simple_us || mhz < CLOCK_MIN_MHZ || mhz > CLOCK_MAX_MHZ)
        DIAG_SET(cpu->clock_problem, "not measurable: it runs like an emulator");
    else
        cpu->clock_mhz = mhz;
}

typedef void memory_step(uint8_t *step, const uint8_t *other);

/* Keeps the compiler from leaving out work whose result nobody uses. */
static void keep(const void *memory, uint64_t value)
{
    __asm__ volatile("" : : "r"(memory), "r"((uintptr_t)(value ^ value >> 32)) : "memory");
}

static void read_step(uint8_t *step, const uint8_t *other)
{
    uint64_t sum = 0;

    (void)other;
    for (size_t i = 0; i < STEP_SIZE; i += sizeof sum)
        sum += load_le64(step + i);
    keep(step, sum);
}

/* Not zeros, which a host or a processor may take a short cut for. */
static void write_step(uint8_t *step, const uint8_t *other)
{
    (void)other;
    memset(step, 0x5a, STEP_SIZE);
    keep(step, 0);
}

static void copy_step(uint8_t *step, const uint8_t *other)
{
    memcpy(step, other, STEP_SIZE);
    keep(step, 0);
}

static uint64_t bytes_per_s(struct stopwatch *stopwatch, memory_step *work, uint8_t *memory, size_t steps)
{
    struct instant start = stopwatch_now(stopwatch);
    size_t done = 0;

    do {
        work(memory + done % steps * STEP_SIZE, memory + (done + steps / 2) % steps * STEP_SIZE);
        done++;
    } while (stopwatch_within(stopwatch, start, MEMORY_BUDGET_MS));
    return stopwatch_rate_since(stopwatch, start, (uint64_t)done * STEP_SIZE);
}

void diag_measure_memory(struct diag_memory *result, struct stopwatch *stopwatch, void *memory, size_t size)
{
    struct instant start = stopwatch_now(stopwatch);
    size_t steps = 0;

    /* A host provides a page when it is first touched, which is not what is to be measured. */
    while (steps < size / STEP_SIZE && (steps < 2 || stopwatch_within(stopwatch, start, TOUCH_BUDGET_MS)))
        write_step((uint8_t *)memory + steps++ * STEP_SIZE, NULL);
    if (steps < 2)
        return;
    result->tested_bytes = steps * STEP_SIZE;
    result->read_bytes_per_s = bytes_per_s(stopwatch, read_step, memory, steps);
    result->write_bytes_per_s = bytes_per_s(stopwatch, write_step, memory, steps);
    result->copy_bytes_per_s = bytes_per_s(stopwatch, copy_step, memory, steps);
}
