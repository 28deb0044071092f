/* Linked into the worker that tests use, and never into the one that ships.
 *
 * A change that holds the text "keelmq-fault:KIND" makes the worker misbehave as `faults` below lists,
 * unless it has committed nothing since it started: so the replay succeeds. "keelmq-fault:always:KIND"
 * spares no replay. "wild-write" may be followed by "@", an address in hexadecimal, and ";".
 */
#include "tests/worker/faults.h"

#include "base/text.h"
#include "worker/calls.h"
#include "worker/platform.h"

#define MARKER         "keelmq-fault:"
#define ALWAYS         "always:"
#define KERNEL_ADDRESS 0x100000

void __real_worker_trap(void);
void __wrap_worker_trap(void);

static bool has_committed;
static bool dies_after_commit;

static void write_wildly(struct bytes argument)
{
    uint64_t address;

    if (!bytes_start_with(argument, BYTES_OF("@")))
        argument = NO_BYTES;
    argument = bytes_after(argument, 1);
    if (!text_parse_number(bytes_split(&argument, ';'), 16, UINT64_MAX, &address))
        address = KERNEL_ADDRESS;
    *(volatile uint8_t *)(uintptr_t)address = 0; /* NOLINT(clang-analyzer-core.*): this is the fault */
}

static void execute_badly(struct bytes argument)
{
    (void)argument;
    __builtin_trap();
}

static void loop_endlessly(struct bytes argument)
{
    (void)argument;
    window->call.number = CALL_LOOPING;
    for (;;)
        __asm__ volatile("" : : : "memory");
}

/* Linux's getpid, which the child process is not allowed. */
static void call_linux(struct bytes argument)
{
    (void)argument;
#if defined(__x86_64__)
    __asm__ volatile("mov $39, %%eax; syscall" : : : "rax", "rcx", "r11", "memory");
#else
    __asm__ volatile("mov x8, 172; svc 0" : : : "x0", "x8", "memory");
#endif
}

static void lie(struct call call)
{
    window->call = call;
    __real_worker_trap();
}

static void lie_about_length(struct bytes argument)
{
    (void)argument;
    lie((struct call){.number = CALL_READ, .file = FILE_DATABASE, .size = SANDBOX_WINDOW_SIZE});
}

static void lie_about_offset(struct bytes argument)
{
    uint32_t size = window->job.block_size;

    (void)argument;
    lie((struct call){.number = CALL_WRITE, .file = FILE_WAL, .offset = -(uint64_t)size, .size = size});
}

static void lie_about_result(struct bytes argument)
{
    (void)argument;
    lie((struct call){.number = CALL_DONE, .size = UINT32_MAX});
}

static void die_after_commit(struct bytes argument)
{
    (void)argument;
    dies_after_commit = true;
}

static const struct {
    const char *name;
    void (*act)(struct bytes argument);
} faults[] = {
    {"wild-write", write_wildly},       {"bad-instruction", execute_badly}, {"endless-loop", loop_endlessly},
    {"lying-length", lie_about_length}, {"lying-offset", lie_about_offset}, {"lying-result", lie_about_result},
    {"after-commit", die_after_commit}, {"linux-call", call_linux},
};

static void look_for_fault(struct bytes changes)
{
    struct bytes text = bytes_after(changes, text_find(changes, BYTES_OF(MARKER)) + strlen(MARKER));

    if (bytes_start_with(text, BYTES_OF(ALWAYS)))
        text = bytes_after(text, strlen(ALWAYS));
    else if (!has_committed)
        return;

    for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
        if (bytes_start_with(text, bytes_from_string(faults[i].name)))
            faults[i].act(bytes_after(text, strlen(faults[i].name)));
    }
}

void __wrap_worker_trap(void)
{
    bool is_done = window->call.number == CALL_DONE;

    if (is_done && window->job.type == JOB_COMMIT) {
        if (dies_after_commit)
            __builtin_trap();
        has_committed = true;
    }
    __real_worker_trap();
    if (is_done && window->job.type == JOB_APPLY)
        look_for_fault(BYTES(window->data, window->job.size));
}
