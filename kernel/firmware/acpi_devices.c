/* The CPUs and interrupt controllers in ACPI's MADT, and the virtio-mmio devices in its DSDT. */
#include "kernel/firmware/acpi_table.h"

#define MADT_ENTRIES      44
#define ENTRY_HEADER_SIZE 2
#define CPU_ENABLED       0x1
#define POLARITY_LOW      0x3
#define TRIGGER_LEVEL     0xc

/* ACPI 6.5, 5.2.12 */
enum madt_entry {
    MADT_APIC = 0,
    MADT_IOAPIC = 1,
    MADT_OVERRIDE = 2,
    MADT_X2APIC = 9,
    MADT_GIC_CPU = 11,
    MADT_GIC_DISTRIBUTOR = 12,
    MADT_GIC_MSI_FRAME = 13,
    MADT_GIC_REDISTRIBUTORS = 14,
    MADT_GIC_ITS = 15,
};

/* 6.4.3.4 and 6.4.3.6: the tag and length of a fixed memory range, and of one extended interrupt. */
#define RESOURCE_MEMORY      "\x86\x09\x00"
#define RESOURCE_INTERRUPT   "\x89\x06\x00"
#define INTERRUPT_EDGE       0x2
#define INTERRUPT_ACTIVE_LOW 0x4
#define VIRTIO_HARDWARE_ID   "LNRO0005"
#define DEVICE_SIZE_MAX      128

static void parse_apic(struct machine *machine, struct reader *in)
{
    uint8_t id;

    read_skip(in, 1); /* ACPI's own id */
    id = read_u8(in);
    if (read_le32(in) & CPU_ENABLED)
        machine_add_cpu(machine, (struct machine_cpu){.id = id});
}

static void parse_x2apic(struct machine *machine, struct reader *in)
{
    uint32_t id;

    read_skip(in, 2);
    id = read_le32(in);
    if (read_le32(in) & CPU_ENABLED)
        machine_add_cpu(machine, (struct machine_cpu){.id = id});
}

static void parse_ioapic(struct machine_apic *apic, struct reader *in)
{
    uint32_t address;
    uint32_t first_line;

    read_skip(in, 2); /* id */
    address = read_le32(in);
    first_line = read_le32(in);
    if (in->failed || address == 0 || apic->ioapic_count == MACHINE_IOAPICS_MAX)
        return;
    apic->ioapics[apic->ioapic_count].address = address;
    apic->ioapics[apic->ioapic_count++].first_line = first_line;
}

static void parse_override(struct machine_apic *apic, struct reader *in)
{
    uint8_t bus = read_u8(in);
    uint8_t source = read_u8(in);
    uint32_t number = read_le32(in);
    uint16_t flags = read_le16(in);

    if (in->failed || bus != 0 || source >= ISA_LINES)
        return;
    apic->isa_overrides[source] = (struct line){
        .number = number,
        .edge = (flags & TRIGGER_LEVEL) != TRIGGER_LEVEL,
        .active_low = (flags & POLARITY_LOW) == POLARITY_LOW,
    };
}

static void parse_gic_cpu(struct machine *machine, struct reader *in)
{
    struct machine_cpu cpu;
    uint64_t interface;
    uint32_t flags;

    read_skip(in, 10); /* the interface's number, and ACPI's own id */
    flags = read_le32(in);
    read_skip(in, 16); /* parking, and the performance interrupt */
    interface = read_le64(in);
    read_skip(in, 20); /* for hypervisors */
    cpu.redistributor = read_le64(in);
    cpu.id = read_le64(in) & MPIDR_AFFINITY;
    if (in->failed || !(flags & CPU_ENABLED))
        return;
    machine->gic.cpu_interface = interface;
    machine_add_cpu(machine, cpu);
}

/* The distributor, an MSI frame and an ITS all start with an id and an address. The first of each is used. */
static void parse_gic_part(uint64_t *address, struct reader *in)
{
    uint64_t found;

    read_skip(in, 6);
    found = read_le64(in);
    if (*address == 0)
        *address = found;
}

static void parse_redistributors(struct machine_gic *gic, struct reader *in)
{
    uint64_t address;

    read_skip(in, 2);
    address = read_le64(in);
    ranges_add(&gic->redistributors, range_of(address, read_le32(in)));
}

static void parse_entry(struct machine *machine, uint8_t type, struct reader *in)
{
    switch (type) {
    case MADT_APIC:
        parse_apic(machine, in);
        break;
    case MADT_X2APIC:
        parse_x2apic(machine, in);
        break;
    case MADT_IOAPIC:
        parse_ioapic(&machine->apic, in);
        break;
    case MADT_OVERRIDE:
        parse_override(&machine->apic, in);
        break;
    case MADT_GIC_CPU:
        parse_gic_cpu(machine, in);
        break;
    case MADT_GIC_DISTRIBUTOR:
        parse_gic_part(&machine->gic.distributor, in);
        read_skip(in, 4);
        machine->gic.version = read_u8(in);
        break;
    case MADT_GIC_MSI_FRAME:
        parse_gic_part(&machine->gic.v2m, in);
        break;
    case MADT_GIC_ITS:
        parse_gic_part(&machine->gic.its, in);
        break;
    case MADT_GIC_REDISTRIBUTORS:
        parse_redistributors(&machine->gic, in);
        break;
    }
}

bool acpi_parse_madt(struct machine *machine, struct bytes table)
{
    struct reader in = reader_of(table);
    bool intact = true;

    read_skip(&in, MADT_ENTRIES);
    while (in.left > 0) {
        uint8_t type = read_u8(&in);
        struct reader entry = reader_of(read_bytes(&in, (size_t)read_u8(&in) - ENTRY_HEADER_SIZE));

        parse_entry(machine, type, &entry);
        intact &= !entry.failed;
    }
    return intact && !in.failed;
}

struct line acpi_first_interrupt(struct bytes aml)
{
    struct reader in = reader_of(acpi_after(aml, BYTES_OF(RESOURCE_INTERRUPT)));
    uint8_t flags = read_u8(&in);

    read_skip(&in, 1); /* the count */
    return (struct line){
        .number = read_le32(&in),
        .edge = flags & INTERRUPT_EDGE,
        .active_low = flags & INTERRUPT_ACTIVE_LOW,
    };
}

/* We run no AML. Monitors write each device as its hardware id, soon followed by a constant _CRS. */
void acpi_scan_dsdt(struct machine *machine, struct bytes table)
{
    while ((table = acpi_after(table, BYTES_OF(VIRTIO_HARDWARE_ID))).size > 0) {
        struct bytes near = bytes_first(table, DEVICE_SIZE_MAX);
        struct bytes own = bytes_first(near, text_find(near, BYTES_OF(VIRTIO_HARDWARE_ID)));
        struct reader memory = reader_of(acpi_after(own, BYTES_OF(RESOURCE_MEMORY)));
        struct machine_virtio device = {.line = acpi_first_interrupt(own)};

        read_skip(&memory, 1); /* whether it is writable */
        device.address = read_le32(&memory);
        device.size = read_le32(&memory);
        machine_add_virtio(machine, device);
    }
}
