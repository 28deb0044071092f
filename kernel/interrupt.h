/* Interrupts from devices.
 *
 * An interrupt does one thing: it ends its core's core_sleep, or the next one. No driver runs in
 * interrupt context, so no lock or heap needs guarding against one. The woken core polls its devices.
 */
#pragma once

#include "kernel/firmware/machine.h"

struct msi {
    uint64_t address;
    uint32_t data;
};

/* The message by which a PCI function (bus << 8 | slot << 3 | function) wakes `core`. Several of its
 * vectors may share one. False if the machine has no MSIs, or none left. */
MUST_USE bool interrupt_route_msi(uint16_t requester, unsigned core, struct msi *out);

/* A level-triggered line is masked when it fires, and unmasked when its core next sleeps: so
 * acknowledge the device before each core_sleep. Devices may share a line if they share the core. */
MUST_USE bool interrupt_route_line(struct line line, unsigned core);

/* For the line's core: whether it has fired since the last call. It spares a rare device the cost of being polled. */
bool interrupt_line_fired(struct line line);

/* For core_sleep, with interrupts off. */
void interrupt_unmask_lines(void);
