#include "kernel/fiber.h"

#include "kernel/arch.h"
#include "kernel/memory/map.h"

bool fiber_init(struct fiber *fiber, size_t stack_size, void (*function)(struct fiber *fiber))
{
    *fiber = (struct fiber){.stack_top = map_stack(stack_size), .function = function};
    return fiber->stack_top;
}

/* Nothing switches back to the last yield. */
static void run_to_end(void *argument)
{
    struct fiber *fiber = argument;

    fiber->function(fiber);
    fiber->function = NULL;
    fiber_yield(fiber);
}

bool fiber_run(struct fiber *fiber)
{
    if (!fiber->function)
        return false;
    if (fiber->own_place)
        arch_fiber_switch(&fiber->caller_place, fiber->own_place);
    else
        arch_fiber_enter(&fiber->caller_place, fiber->stack_top, run_to_end, fiber);
    return fiber->function;
}

void fiber_yield(struct fiber *fiber)
{
    arch_fiber_switch(&fiber->own_place, fiber->caller_place);
}
