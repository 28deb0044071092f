/* The contract between the shared kernel and kernel/arch/ARCH. Drivers do not use it.
 *
 * What an interrupt runs (kernel/arch, core.c and interrupt.c) is compiled for the general registers
 * alone and calls nothing else, so the vector registers need not be saved.
 */
#pragma once

#include "base/instant.h"
#include "kernel/interrupt.h"
#include "kernel/user.h"

#define ARCH_LINES_MAX 64

/* Each architecture provides these, as well as cpu.h, memory/paging.h and clock_now. */

extern const char arch_name[];

/* Sets up the interrupt controllers, the clock and the date, once RAM is mapped. */
void arch_init(const struct machine *machine);

/* The calling CPU's id, as in struct machine_cpu. */
uint64_t arch_cpu_id(void);

/* On core 0: allocates what a core will need. Then on that core, with interrupts off: takes it into use. */
MUST_USE bool arch_core_prepare(unsigned core);
void arch_core_init(unsigned core);

/* Asks a CPU to start. It takes a number from core_next_index, and calls core_main on that core's stack. */
MUST_USE bool arch_cpu_start(uint64_t id);

NORETURN void arch_switch_stack(void *top, void (*function)(void));

/* Each leaves the caller's stack pointer in `saved`, and returns when something switches to that. The first
 * goes on where `other` was saved. The second calls a function that never returns. */
void arch_fiber_switch(void **saved, void *other);
void arch_fiber_enter(void **saved, void *top, void (*function)(void *argument), void *argument);

/* With interrupts off. An interrupt that ends it is handled by the time that they are on again. */
enum sandbox_event arch_user_run(struct user *user, struct fault *fault);

void arch_interrupts_enable(void);
void arch_interrupts_disable(void);

/* With interrupts off: waits until one has come. It is handled by the time that they are on again. */
void arch_wait(void);

/* Replaces this core's one-shot timer. It may fire early. */
void arch_timer_set(struct instant deadline);

void arch_signal(unsigned core);
void arch_stop(unsigned core);
NORETURN void arch_halt(void);

/* What the architecture can do where ACPI did not. They return if that fails too. */
void arch_power_off(void);
void arch_reset(void);

/* With interrupts off. Routing leaves the line unmasked; `slot` is below ARCH_LINES_MAX, and is this line's own. */
MUST_USE bool arch_line_route(struct line line, unsigned slot, unsigned core);
void arch_line_mask(uint32_t number, bool masked);
MUST_USE bool arch_msi_route(uint16_t requester, unsigned core, struct msi *out);

/* The shared kernel provides these. */

/* `complaint` is logged as a warning, unless it is NULL. */
NORETURN void kernel_main(const struct machine *machine, const char *complaint);

/* Read by the code in which a CPU starts. One that draws MAX_CORES or more is too late, and halts. */
extern _Atomic uint32_t core_next_index;
extern void *core_stacks[MAX_CORES];
NORETURN void core_main(unsigned index);

/* Gives the machine time to act on a request to turn off or reset. */
void power_wait(void);

/* In interrupt context: the first for every interrupt, and the others too for their kind. */
void core_on_interrupt(void);
void core_on_timer(void);
void interrupt_on_line(unsigned slot);
