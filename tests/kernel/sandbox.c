#include "kernel/sandbox/sandbox.h"

#include "kernel/clock.h"
#include "kernel/core.h"
#include "kernel/fiber.h"
#include "kernel/image.h"
#include "kernel/memory/pages.h"
#include "tests/kernel/cases.h"
#include "tests/worker/tricks.h"

#define SLICES 20

static struct fiber fiber;
static struct user_sandbox sandbox;
static volatile struct trick_order *order;
static struct instant core_needed = {UINT64_MAX};
static uint64_t work_us;
static char fault[LOG_LINE_MAX];

static struct instant prepare_sleep(struct sandbox_core *core)
{
    (void)core;
    return core_needed;
}

static void yield(struct sandbox_core *core)
{
    (void)core;
    fiber_yield(&fiber);
}

/* What must not reach the worker. */
static void soil_vectors(void)
{
#if defined(__x86_64__)
    __asm__ volatile("pcmpeqd %%xmm5, %%xmm5; pcmpeqd %%xmm15, %%xmm15" : : : "xmm5", "xmm15");
#else
    __asm__ volatile("movi v5.16b, #0xff; movi v31.16b, #0xff" : : : "v5", "v31");
#endif
}

/* The worker asks for rounding towards zero, which would give less. */
static bool rounds_to_nearest(void)
{
    volatile double one = 1;

    return one / 10 == 0.1;
}

static void begin(enum trick trick, uintptr_t address)
{
    ASSERT(sandbox.sandbox.start(&sandbox.sandbox, NULL));
    order->trick = trick;
    order->address = address;
}

static enum sandbox_event run_slice(void)
{
    struct writer text = writer_of(fault, sizeof fault);
    enum sandbox_event event;

    soil_vectors();
    event = sandbox.sandbox.resume(&sandbox.sandbox, &work_us, &text);
    writer_string(&text);
    ASSERT(rounds_to_nearest() && core_index() == core_count() - 1);
    return event;
}

static enum sandbox_event run_until_it_stops(void)
{
    enum sandbox_event event;

    do
        event = run_slice();
    while (event == SANDBOX_PREEMPTED);
    return event;
}

static void check_clean_start(void)
{
    begin(TRICK_START_CLEAN, 0);
    ASSERT(run_until_it_stops() == SANDBOX_TRAPPED && order->went_well);
}

static void spin_for_slices(void)
{
    for (unsigned slices = 0; slices < SLICES;) {
        uint64_t progress = order->progress;

        ASSERT(run_slice() == SANDBOX_PREEMPTED);
        slices += order->progress != progress;
    }
}

/* A slice of which the worker is not owed any. */
static void check_gives_way(void)
{
    uint64_t progress = order->progress;

    sandbox.displaced = NEVER;
    sandbox.share_us = 0;
    ASSERT(run_slice() == SANDBOX_PREEMPTED && order->progress == progress);
}

static void check_preemption(void)
{
    struct instant begun = clock_now();
    uint64_t charged_us;

    work_us = 0;
    begin(TRICK_KEEP_REGISTERS, 0);
    spin_for_slices();
    core_wake(core_index());
    check_gives_way();

    core_needed = begun;
    charged_us = work_us;
    check_gives_way();
    ASSERT(work_us == charged_us);
    spin_for_slices();
    ASSERT(work_us > charged_us && work_us <= instant_us_between(begun, clock_now()));

    core_needed = NEVER;
    order->stop = true;
    ASSERT(run_until_it_stops() == SANDBOX_TRAPPED && !order->went_well);
    ASSERT(run_until_it_stops() == SANDBOX_TRAPPED && order->went_well);
}

static void check_faults(void)
{
    uintptr_t window = sandbox.areas[AREA_WINDOW].address;
    const struct {
        const char *name;
        enum trick trick;
        uintptr_t address;
    } cases[] = {
        {"read_kernel_data", TRICK_READ, (uintptr_t)image_data},
        {"read_kernel_code", TRICK_READ, (uintptr_t)image_start},
        {"read_kernel_heap", TRICK_READ, (uintptr_t)pages_alloc(1)},
        {"read_kernel_stack", TRICK_READ, (uintptr_t)&window},
        {"write_own_registers", TRICK_WRITE, (uintptr_t)sandbox.user},
        {"write_own_code", TRICK_WRITE, sandbox.program.entry},
        {"write_own_constant", TRICK_WRITE_CONSTANT, 0},
        {"write_past_window", TRICK_WRITE, window + SANDBOX_WINDOW_SIZE},
        {"jump_to_window", TRICK_JUMP, window},
        {"jump_to_kernel", TRICK_JUMP, (uintptr_t)case_sandbox},
        {"overflow_stack", TRICK_OVERFLOW_STACK, 0},
        {"run_nonsense", TRICK_RUN_NONSENSE, 0},
        {"mask_interrupts", TRICK_MASK_INTERRUPTS, 0},
        {"halt", TRICK_HALT, 0},
        {"read_page_tables", TRICK_READ_PAGE_TABLES, 0},
        {"find_vectors", TRICK_FIND_VECTORS, 0},
        {"read_clock", TRICK_READ_CLOCK, 0},
        {"reach_out", TRICK_REACH_OUT, 0},
        {"fake_interrupt", TRICK_FAKE_INTERRUPT, 0},
    };

    for (size_t index = 0; index < ARRAY_SIZE(cases); index++) {
        begin(cases[index].trick, cases[index].address);
        report("trick %s: %s", cases[index].name, run_until_it_stops() == SANDBOX_FAULTED ? fault : "it succeeded");
    }
}

static void check_all(struct fiber *self)
{
    static struct sandbox_core core = {prepare_sleep, yield};

    (void)self;
    ASSERT(user_sandbox_init(&sandbox, &core, sandbox_heap_size(0)) == NULL);
    order = (void *)sandbox.sandbox.window;
    check_clean_start();
    check_preemption();
    check_clean_start();
    check_faults();
    begin(TRICK_LOWER_DEFENCES, 0);
    run_until_it_stops();
    report_switches("after the worker");
    check_clean_start();
}

static void drive_fiber(void *argument)
{
    (void)argument;
    if (core_index() != core_count() - 1)
        return;
    ASSERT(fiber_init(&fiber, 16 * KIB, check_all));
    while (fiber_run(&fiber))
        console_poll();
}

void case_sandbox(void)
{
    core_run_on_all(drive_fiber, NULL);
}
