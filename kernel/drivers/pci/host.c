#include "kernel/drivers/pci/host.h"

#include "kernel/interrupt.h"
#include "kernel/io.h"
#include "kernel/memory/map.h"

#define ECAM_BUS_SIZE      MIB
#define ECAM_FUNCTION_SIZE (4 * KIB)

#define PORT_ADDRESS 0xcf8
#define PORT_DATA    0xcfc
#define PORT_ENABLE  0x80000000u

#define CAPABILITY_MSIX      0x11
#define MSIX_CAPABILITY_SIZE 12
#define MSIX_TABLE           4
#define MSIX_BAR_MASK        7u
#define MSIX_LAST_VECTOR     0x07ff0000u
#define MSIX_MASK_ALL        0x40000000u
#define MSIX_ENABLE          0x80000000u

#define VECTOR_ADDRESS_LOW  0
#define VECTOR_ADDRESS_HIGH 4
#define VECTOR_DATA         8
#define VECTOR_CONTROL      12
#define VECTOR_SIZE         16
#define VECTOR_MASKED       1u

static struct machine_pci host;
static volatile void *ecam_buses[PCI_BUSES]; /* each mapped when first used */

static volatile void *ecam_bus(uint16_t id)
{
    unsigned bus = id >> 8;

    if (!ecam_buses[bus])
        ecam_buses[bus] = map_device(host.ecam + bus * ECAM_BUS_SIZE, ECAM_BUS_SIZE);
    return ecam_buses[bus];
}

static uint32_t ecam_read(struct pci_access *access, uint16_t id, uint8_t offset)
{
    volatile void *bus = ecam_bus(id);

    (void)access;
    return bus ? mmio_read32(bus, (uint8_t)id * ECAM_FUNCTION_SIZE + offset) : UINT32_MAX;
}

static void ecam_write(struct pci_access *access, uint16_t id, uint8_t offset, uint32_t value)
{
    volatile void *bus = ecam_bus(id);

    (void)access;
    if (bus)
        mmio_write32(bus, (uint8_t)id * ECAM_FUNCTION_SIZE + offset, value);
}

static uint32_t ports_read(struct pci_access *access, uint16_t id, uint8_t offset)
{
    (void)access;
    port_write32(PORT_ADDRESS, PORT_ENABLE | (uint32_t)id << 8 | offset);
    return port_read32(PORT_DATA);
}

static void ports_write(struct pci_access *access, uint16_t id, uint8_t offset, uint32_t value)
{
    (void)access;
    port_write32(PORT_ADDRESS, PORT_ENABLE | (uint32_t)id << 8 | offset);
    port_write32(PORT_DATA, value);
}

void pci_host_scan(const struct machine *machine, pci_visitor *visit, void *context)
{
    static struct pci_access ecam = {.read = ecam_read, .write = ecam_write};
    static struct pci_access ports = {.read = ports_read, .write = ports_write};

    host = machine->pci;
    if (host.ecam) {
        pci_scan(&ecam, &host, visit, context);
    } else if (host.has_ports) {
        host.first_bus = 0;
        host.last_bus = PCI_BUSES - 1;
        pci_scan(&ports, &host, visit, context);
    }
}

volatile void *pci_map(const struct pci_function *function, unsigned bar, uint64_t offset, uint64_t size)
{
    uint64_t address = pci_bar_address(function, bar, offset, size);

    return address && size > 0 ? map_device(address, size) : NULL;
}

bool pci_route_vector(const struct pci_function *function, uint16_t vector, unsigned core)
{
    struct pci_capability msix = {0};
    volatile void *entry;
    uint32_t control;
    uint32_t table;
    struct msi msi;

    if (!pci_next_capability(function, CAPABILITY_MSIX, MSIX_CAPABILITY_SIZE, &msix))
        return false;
    control = pci_read(function, msix.offset);
    table = pci_read(function, msix.offset + MSIX_TABLE);
    if (vector > (control & MSIX_LAST_VECTOR) >> 16)
        return false;

    entry = pci_map(function, table & MSIX_BAR_MASK, (table & ~MSIX_BAR_MASK) + (uint64_t)vector * VECTOR_SIZE,
                    VECTOR_SIZE);
    if (!entry || !interrupt_route_msi(function->id, core, &msi))
        return false;

    pci_write(function, msix.offset, control | MSIX_ENABLE | MSIX_MASK_ALL);
    mmio_write32(entry, VECTOR_ADDRESS_LOW, (uint32_t)msi.address);
    mmio_write32(entry, VECTOR_ADDRESS_HIGH, (uint32_t)(msi.address >> 32));
    mmio_write32(entry, VECTOR_DATA, msi.data);
    mmio_write32(entry, VECTOR_CONTROL, mmio_read32(entry, VECTOR_CONTROL) & ~VECTOR_MASKED);
    pci_write(function, msix.offset, (control | MSIX_ENABLE) & ~MSIX_MASK_ALL);
    return true;
}

bool pci_route_wire(const struct pci_function *function, const struct machine *machine, unsigned core)
{
    struct pci_capability msix = {0};
    struct line line;

    if (function->root_pin == 0)
        return false;
    line = machine_pci_line(machine, function->root_slot, function->root_pin, function->firmware_line);
    if (line.number == 0 || !interrupt_route_line(line, core))
        return false;

    if (pci_next_capability(function, CAPABILITY_MSIX, MSIX_CAPABILITY_SIZE, &msix))
        pci_write(function, msix.offset, pci_read(function, msix.offset) & ~MSIX_ENABLE);
    pci_change_command(function, 0, PCI_COMMAND_INTX_DISABLE);
    return true;
}
