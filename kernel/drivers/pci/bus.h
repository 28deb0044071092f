/* PCI functions: finding them, placing their registers, and reading their capabilities.
 *
 * This touches no CPU: configuration space is reached through `struct pci_access`. Whatever that
 * returns, every walk ends. Only memory BARs are used. For boot, on one core.
 */
#pragma once

#include "kernel/firmware/machine.h"

#define PCI_BARS        6
#define PCI_BUSES       256
#define PCI_CONFIG_SIZE 256

#define PCI_COMMAND              0x04
#define PCI_COMMAND_MEMORY       0x0002u
#define PCI_COMMAND_BUS_MASTER   0x0004u
#define PCI_COMMAND_INTX_DISABLE 0x0400u
#define PCI_SUBSYSTEM            0x2c

/* An id is bus << 8 | slot << 3 | function. Registers have 32 bits, and offsets are aligned. */
struct pci_access {
    uint32_t (*read)(struct pci_access *access, uint16_t id, uint8_t offset);
    void (*write)(struct pci_access *access, uint16_t id, uint8_t offset, uint32_t value);
};

struct pci_function {
    struct pci_access *access;
    const struct machine_pci *host;
    uint16_t id;
    uint16_t vendor;
    uint16_t device;

    /* Where its INTx arrives on the first bus, past any bridges. INTA is 1, and 0 means none. */
    uint8_t root_slot;
    uint8_t root_pin;
    uint8_t firmware_line;

    struct range bars[PCI_BARS]; /* as the CPU sees them, after pci_enable; empty if unusable */
};

/* The function is borrowed for the call, and may be copied. */
typedef void pci_visitor(const struct pci_function *function, void *context);

/* Visits every function that is not a bridge; those behind a bridge cannot be reached through their
 * BARs until this returns. If no firmware has numbered the buses and placed the BARs, this does. */
void pci_scan(struct pci_access *access, const struct machine_pci *host, pci_visitor *visit, void *context);

/* Fills in `bars`, and lets the function answer there and use DMA. Its INTx is switched off. */
void pci_enable(struct pci_function *function);

void pci_change_command(const struct pci_function *function, uint16_t set, uint16_t clear);

/* The physical address of `size` bytes at `offset` in a BAR, or 0 if they are not all inside it. */
uint64_t pci_bar_address(const struct pci_function *function, unsigned bar, uint64_t offset, uint64_t size);

/* A place in a function's list of capabilities. Zeroed, it is before the first. */
struct pci_capability {
    uint8_t offset;
    uint8_t steps;
};

/* Moves on to the next capability of a kind that has room for `size` bytes. False at the end. */
bool pci_next_capability(const struct pci_function *function, uint8_t kind, unsigned size,
                         struct pci_capability *cursor);

static inline uint32_t pci_read(const struct pci_function *function, unsigned offset)
{
    return function->access->read(function->access, function->id, (uint8_t)offset);
}

static inline void pci_write(const struct pci_function *function, unsigned offset, uint32_t value)
{
    function->access->write(function->access, function->id, (uint8_t)offset, value);
}
