/* Each function here must be stopped. The tests look for its name in the backtrace. */
#include "kernel/core.h"
#include "kernel/fiber.h"
#include "kernel/image.h"
#include "kernel/memory/pages.h"
#include "kernel/panic.h"
#include "kernel/spinlock.h"
#include "tests/kernel/cases.h"

#define PROVOKES __attribute__((noinline, disable_tail_calls))

/* Keeps the compiler from seeing what is wrong. */
static void *hide(const void *pointer)
{
    void *hidden;

    __asm__ volatile("" : "=r"(hidden) : "0"(pointer) : "memory");
    return hidden;
}

static PROVOKES void write_code(void)
{
    *(volatile char *)hide(image_start) = 0;
}

static PROVOKES void write_constant(void)
{
    *(volatile char *)hide("constant") = 0;
}

static PROVOKES void jump_to_data(void)
{
    ((void (*)(void))hide(image_data))();
}

static PROVOKES void jump_to_heap(void)
{
    ((void (*)(void))hide(pages_alloc_zeroed(1)))();
}

static PROVOKES void read_null(void)
{
    (void)*(volatile char *)hide(NULL);
}

static PROVOKES void overflow_stack(void)
{
    char frame[256];

    if (hide(frame))
        overflow_stack();
}

static PROVOKES void overflow_fiber(void);

static void enter_fiber(struct fiber *fiber)
{
    (void)fiber;
    overflow_fiber();
}

/* The first call moves to the fiber. */
static PROVOKES void overflow_fiber(void)
{
    static struct fiber fiber;
    char frame[256];

    if (!fiber.stack_top && fiber_init(&fiber, 4 * PAGE_SIZE, enter_fiber))
        fiber_run(&fiber);
    else if (hide(frame))
        overflow_fiber();
}

static PROVOKES void smash_stack(void)
{
    char frame[16];

    memset(hide(frame), 'x', sizeof frame + 2 * sizeof(uintptr_t));
}

static PROVOKES void run_nonsense(void)
{
#if defined(__x86_64__)
    __asm__ volatile("ud2");
#else
    __asm__ volatile("udf #0");
#endif
}

static PROVOKES void fail_assertion(void)
{
    ASSERT(hide(NULL));
}

static void provoke_or_spin(void *argument)
{
    void (*const *provoke)(void) = argument;

    if (core_index() == core_count() - 1) {
        report("provoking");
        (*provoke)();
        panic("nothing stopped it");
    }
    for (;;)
        spin_pause();
}

void case_fault(struct bytes name)
{
#define FAULT(function) {#function, function}
    static const struct {
        const char *name;
        void (*provoke)(void);
    } faults[] = {
        FAULT(write_code),     FAULT(write_constant), FAULT(jump_to_data), FAULT(jump_to_heap),   FAULT(read_null),
        FAULT(overflow_stack), FAULT(smash_stack),    FAULT(run_nonsense), FAULT(fail_assertion), FAULT(overflow_fiber),
    };

    for (size_t index = 0; index < ARRAY_SIZE(faults); index++) {
        if (bytes_equal(name, bytes_from_string(faults[index].name)))
            core_run_on_all(provoke_or_spin, (void *)&faults[index].provoke);
    }
    panic("there is no test called \"%.*s\"", BYTES_ARG(name));
}
