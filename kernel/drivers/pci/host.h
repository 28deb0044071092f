/* PCI on this machine: the way to its configuration space, and a function's registers and interrupts. */
#pragma once

#include "kernel/drivers/pci/bus.h"

/* Visits every function, through ECAM or else the I/O ports. A machine with neither has none. */
void pci_host_scan(const struct machine *machine, pci_visitor *visit, void *context);

/* Maps part of a BAR. NULL unless it is all inside. */
volatile void *pci_map(const struct pci_function *function, unsigned bar, uint64_t offset, uint64_t size);

/* Lets an MSI-X vector wake `core`. False if the function or the machine cannot. */
MUST_USE bool pci_route_vector(const struct pci_function *function, uint16_t vector, unsigned core);

/* Lets INTx wake `core`, in place of MSI-X. False if nobody knows where it arrives. */
MUST_USE bool pci_route_wire(const struct pci_function *function, const struct machine *machine, unsigned core);
