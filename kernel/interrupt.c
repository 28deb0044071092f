#include "kernel/interrupt.h"

#include <stdatomic.h>

#include "kernel/arch.h"
#include "kernel/core.h"
#include "kernel/spinlock.h"

struct route {
    struct line line;
    unsigned core;
    atomic_bool fired;
};

static struct spinlock lock;
static struct route routes[ARCH_LINES_MAX];
static unsigned route_count;

/* For each core, a bit for each slot of `routes`. Only that core touches it, with interrupts off. */
static uint64_t masked[MAX_CORES];

bool interrupt_route_msi(uint16_t requester, unsigned core, struct msi *out)
{
    bool routed;

    ASSERT(core < core_count());
    spinlock_acquire(&lock);
    routed = arch_msi_route(requester, core, out);
    spinlock_release(&lock);
    return routed;
}

static bool add_route(struct line line, unsigned core)
{
    for (unsigned slot = 0; slot < route_count; slot++) {
        if (routes[slot].line.number == line.number)
            return routes[slot].core == core;
    }
    if (route_count == ARCH_LINES_MAX)
        return false;

    routes[route_count] = (struct route){.line = line, .core = core};
    if (!arch_line_route(line, route_count, core))
        return false;
    route_count++;
    return true;
}

bool interrupt_route_line(struct line line, unsigned core)
{
    bool routed;

    ASSERT(core < core_count());
    spinlock_acquire(&lock);
    arch_interrupts_disable();
    routed = line.number != 0 && add_route(line, core);
    arch_interrupts_enable();
    spinlock_release(&lock);
    return routed;
}

void interrupt_on_line(unsigned slot)
{
    struct line line = routes[slot].line;

    atomic_store_explicit(&routes[slot].fired, true, memory_order_relaxed);
    if (line.number == 0 || line.edge)
        return;
    arch_line_mask(line.number, true);
    masked[core_index()] |= UINT64_C(1) << slot;
}

bool interrupt_line_fired(struct line line)
{
    for (unsigned slot = 0; slot < route_count; slot++) {
        if (routes[slot].line.number == line.number)
            return routes[slot].fired && atomic_exchange(&routes[slot].fired, false);
    }
    return false;
}

void interrupt_unmask_lines(void)
{
    for (uint64_t *slots = &masked[core_index()]; *slots != 0; *slots &= *slots - 1)
        arch_line_mask(routes[__builtin_ctzll(*slots)].line.number, false);
}
