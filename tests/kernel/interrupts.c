/* A core raises an interrupt and sleeps with no deadline, over and over. Only the interrupt can keep it going. */
#include "kernel/core.h"
#include "kernel/drivers/pci/host.h"
#include "kernel/interrupt.h"
#include "kernel/io.h"
#include "tests/kernel/cases.h"

#define EDU_VENDOR      0x1234
#define EDU_DEVICE      0x11e8
#define EDU_RAISE       0x60
#define EDU_ACKNOWLEDGE 0x64
#define EDU_SIZE        0x80

#define MSI_CAPABILITY   0x05
#define MSI_ADDRESS_LOW  4
#define MSI_ADDRESS_HIGH 8
#define MSI_DATA         12
#define MSI_SIZE         16
#define MSI_ENABLE       0x10000

#define ROUNDS 200

struct edu {
    const struct machine *machine;
    struct pci_function function;
    volatile void *registers;
    _Atomic unsigned turn;
};

static void visit(const struct pci_function *function, void *context)
{
    if (function->vendor == EDU_VENDOR && function->device == EDU_DEVICE)
        *(struct pci_function *)context = *function;
}

static void open_edu(struct edu *edu)
{
    pci_host_scan(edu->machine, visit, &edu->function);
    ASSERT(edu->function.vendor == EDU_VENDOR);
    pci_enable(&edu->function);
    edu->registers = pci_map(&edu->function, 0, 0, EDU_SIZE);
    ASSERT(edu->registers);
}

static void raise_and_sleep(const struct edu *edu)
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        mmio_write32(edu->registers, EDU_RAISE, 1);
        core_sleep(NEVER);
        mmio_write32(edu->registers, EDU_ACKNOWLEDGE, 1);
    }
}

static void use_msi_in_turn(void *argument)
{
    struct edu *edu = argument;
    struct pci_capability capability = {0};
    struct msi msi;
    bool found;

    while (edu->turn != core_index())
        core_sleep(NEVER);

    found = pci_next_capability(&edu->function, MSI_CAPABILITY, MSI_SIZE, &capability) &&
            interrupt_route_msi(edu->function.id, core_index(), &msi);
    ASSERT(found);
    pci_write(&edu->function, capability.offset + MSI_ADDRESS_LOW, (uint32_t)msi.address);
    pci_write(&edu->function, capability.offset + MSI_ADDRESS_HIGH, (uint32_t)(msi.address >> 32));
    pci_write(&edu->function, capability.offset + MSI_DATA, msi.data);
    pci_write(&edu->function, capability.offset, MSI_ENABLE);
    raise_and_sleep(edu);

    core_wake(++edu->turn % core_count());
}

void case_msi(const struct machine *machine)
{
    struct edu edu = {.machine = machine};

    open_edu(&edu);
    core_run_on_all(use_msi_in_turn, &edu);
}

static void use_wire_on_last_core(void *argument)
{
    struct edu *edu = argument;
    bool routed;

    if (core_index() != core_count() - 1)
        return;
    routed = pci_route_wire(&edu->function, edu->machine, core_index());
    ASSERT(routed);
    raise_and_sleep(edu);
}

void case_wire(const struct machine *machine)
{
    struct edu edu = {.machine = machine};

    open_edu(&edu);
    core_run_on_all(use_wire_on_last_core, &edu);
}
