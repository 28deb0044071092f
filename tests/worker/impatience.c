/* Linked into the faulty kernel. It charges a worker that has announced an endless loop many times over, so
 * that a test need not wait for the whole budget of work. */
#include "kernel/sandbox/sandbox.h"
#include "store/calls.h"
#include "tests/worker/faults.h"

#define OVERCHARGE 50

typeof(user_sandbox_init) __real_user_sandbox_init;
typeof(user_sandbox_init) __wrap_user_sandbox_init;

static enum sandbox_event (*real_resume)(struct sandbox *sandbox, uint64_t *work_us, struct writer *fault);

static enum sandbox_event resume(struct sandbox *sandbox, uint64_t *work_us, struct writer *fault)
{
    const struct window *window = (const struct window *)sandbox->window;
    uint64_t ran_us = 0;
    enum sandbox_event event = real_resume(sandbox, &ran_us, fault);

    *work_us += window->call.number == CALL_LOOPING ? OVERCHARGE * ran_us : ran_us;
    return event;
}

const char *__wrap_user_sandbox_init(struct user_sandbox *sandbox, struct sandbox_core *core, size_t heap_size)
{
    const char *problem = __real_user_sandbox_init(sandbox, core, heap_size);

    real_resume = sandbox->sandbox.resume;
    sandbox->sandbox.resume = resume;
    return problem;
}
