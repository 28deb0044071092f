/* The known-answer tests, on every core at once, while its timer keeps interrupting it. */
#include <stdatomic.h>

#include "crypto/drbg.h"
#include "crypto/self_test.h"
#include "kernel/arch.h"
#include "kernel/clock.h"
#include "kernel/core.h"
#include "kernel/libc/libc.h"
#include "kernel/memory/slab.h"
#include "tests/kernel/cases.h"

#define INTERRUPTS_MIN 2000
#define GAP_US         100
#define CORES_MAX      4

static struct {
    struct slab_heap heap;
    struct env env;
    atomic_bool is_storming;
    _Atomic unsigned interrupts;
} cores[CORES_MAX];

static bool spoils_vectors;

/* As a handler that was compiled for them might. */
static void spoil_vectors(void)
{
#if defined(__x86_64__)
    __asm__ volatile(".irp number, 0,1,2,3,4,5,6,7; pcmpeqd %xmm\\number, %xmm\\number; .endr");
#else
    __asm__ volatile(".arch_extension simd\n.irp number, 0,1,2,3,4,5,6,7\nmovi v\\number\\().16b, 0xff\n.endr");
#endif
}

void __real_core_on_timer(void);
void __wrap_core_on_timer(void);

/* The linker puts this in the way of the timer's interrupt. */
void __wrap_core_on_timer(void)
{
    unsigned core = core_index();

    __real_core_on_timer();
    if (core < CORES_MAX && cores[core].is_storming) {
        cores[core].interrupts++;
        if (spoils_vectors)
            spoil_vectors();
        arch_timer_set(instant_plus_us(clock_now(), GAP_US));
    }
}

static void equip(void *argument)
{
    static const uint8_t seed[DRBG_SEED_SIZE];
    struct env *env = &cores[core_index()].env;
    struct drbg *drbg;

    (void)argument;
    slab_heap_init(&cores[core_index()].heap, core_count());
    *env = (struct env){.heap = &cores[core_index()].heap.heap, .log = &console_log};
    clock_update(env);
    libc_attach(env);
    drbg = drbg_create(env->heap, seed);
    ASSERT(drbg);
    env->random = drbg_random(drbg);
}

static void compute(void *argument)
{
    unsigned core = core_index();

    (void)argument;
    cores[core].is_storming = true;
    core_interrupt_by(clock_now());
    do {
        const char *failed = crypto_self_test(&cores[core].env);

        if (failed)
            panic("the test of %s failed", failed);
    } while (cores[core].interrupts < INTERRUPTS_MIN);
    cores[core].is_storming = false;
    report("core %u gave the known answers through %u interrupts", core, cores[core].interrupts);
}

void case_storm(bool is_control)
{
    spoils_vectors = is_control;
    ASSERT(core_count() <= CORES_MAX);
    core_run_on_all(equip, NULL);
    core_run_on_all(compute, NULL);
}
