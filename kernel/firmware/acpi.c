/* ACPI's root pointer and fixed tables. Sections are those of ACPI 6.5. */
#include "kernel/firmware/acpi_table.h"

#define ROOT_1_SIZE     20
#define ROOT_2_SIZE     36
#define ROOT_REVISION   15
#define ROOT_RSDT       16
#define ROOT_XSDT       24
#define ROOT_ALIGNMENT  16
#define BIOS_AREA_START 0xe0000
#define BIOS_AREA_SIZE  0x20000

#define HEADER_LENGTH  4
#define HEADER_SIZE    36
#define TABLE_SIZE_MAX (4 * MIB)
#define TABLES_MAX     128

#define FADT_DSDT       40
#define FADT_PM_TIMER   76
#define FADT_ARM_FLAGS  129
#define FADT_X_DSDT     140
#define FADT_X_PM_TIMER 208
#define ARM_HAS_PSCI    0x1
#define ARM_USES_HVC    0x2

#define MCFG_ENTRIES       44
#define GTDT_VIRTUAL_TIMER 64
#define SPCR_INTERFACE     36
#define SPCR_ADDRESS       40

enum spcr_interface {
    SPCR_16550 = 0x00,
    SPCR_16450 = 0x01,
    SPCR_PL011 = 0x03,
    SPCR_SBSA_32 = 0x0d,
    SPCR_SBSA = 0x0e,
    SPCR_16550_ANY_WIDTH = 0x12,
};

/* Checksums are not tested: firmware ships with wrong ones, and other systems accept them. */
static struct bytes view_table(struct physical_memory *memory, uint64_t address)
{
    uint64_t length = acpi_field(physical_view(memory, address, HEADER_SIZE), HEADER_LENGTH, 4);

    return length >= HEADER_SIZE && length <= TABLE_SIZE_MAX ? physical_view(memory, address, length) : NO_BYTES;
}

/* 5.2.9 */
static void parse_fadt(struct machine *machine, struct physical_memory *memory, struct bytes table)
{
    uint64_t extended_dsdt = acpi_field(table, FADT_X_DSDT, 8);
    struct bytes dsdt = view_table(memory, extended_dsdt != 0 ? extended_dsdt : acpi_field(table, FADT_DSDT, 4));
    uint64_t pm_timer = acpi_field(table, FADT_PM_TIMER, 4);
    uint64_t arm_flags = acpi_field(table, FADT_ARM_FLAGS, 2);

    if (pm_timer == 0 && acpi_field(table, FADT_X_PM_TIMER + ADDRESS_SPACE, 1) == ADDRESS_SPACE_PORT)
        pm_timer = acpi_field(table, FADT_X_PM_TIMER + ADDRESS_VALUE, 8);
    if (pm_timer <= UINT16_MAX)
        machine->apic.pm_timer_port = (uint16_t)pm_timer;
    if (arm_flags & ARM_HAS_PSCI)
        machine->psci = arm_flags & ARM_USES_HVC ? PSCI_HVC : PSCI_SMC;
    acpi_scan_dsdt(machine, dsdt);
    acpi_parse_power(&machine->power, table, dsdt);
}

/* PCI Firmware Specification 3.3, 4.1.2 */
static void parse_mcfg(struct machine *machine, struct bytes table)
{
    struct reader in = reader_of(bytes_after(table, MCFG_ENTRIES));

    while (in.left > 0 && machine->pci.ecam == 0) {
        uint64_t address = read_le64(&in);
        uint16_t segment = read_le16(&in);
        uint8_t first_bus = read_u8(&in);
        uint8_t last_bus = read_u8(&in);

        read_skip(&in, sizeof(uint32_t));
        if (!in.failed && segment == 0 && first_bus <= last_bus && address != 0 && address < PHYSICAL_LIMIT) {
            machine->pci.ecam = address;
            machine->pci.first_bus = first_bus;
            machine->pci.last_bus = last_bus;
        }
    }
}

/* Microsoft's Serial Port Console Redirection table */
static void parse_spcr(struct machine *machine, struct bytes table)
{
    uint64_t space = acpi_field(table, SPCR_ADDRESS + ADDRESS_SPACE, 1);
    struct machine_uart uart = {
        .address = acpi_field(table, SPCR_ADDRESS + ADDRESS_VALUE, 8),
        .is_port = space == ADDRESS_SPACE_PORT,
        .register_shift = acpi_field(table, SPCR_ADDRESS + ADDRESS_WIDTH, 1) == 32 ? 2 : 0,
    };

    switch (acpi_field(table, SPCR_INTERFACE, 1)) {
    case SPCR_16550:
    case SPCR_16450:
    case SPCR_16550_ANY_WIDTH:
        uart.kind = UART_16550;
        break;
    case SPCR_PL011:
    case SPCR_SBSA_32:
    case SPCR_SBSA:
        uart.kind = uart.is_port ? UART_NONE : UART_PL011;
        break;
    }
    if (uart.kind != UART_NONE && uart.address != 0 && (uart.is_port || space == ADDRESS_SPACE_MEMORY))
        machine->uart = uart;
}

static bool parse_table(struct machine *machine, struct physical_memory *memory, struct bytes table)
{
    if (bytes_start_with(table, BYTES_OF("APIC")))
        return acpi_parse_madt(machine, table);
    if (bytes_start_with(table, BYTES_OF("FACP")))
        parse_fadt(machine, memory, table);
    else if (bytes_start_with(table, BYTES_OF("SSDT")))
        acpi_scan_off_type(&machine->power, table);
    else if (bytes_start_with(table, BYTES_OF("MCFG")))
        parse_mcfg(machine, table);
    else if (bytes_start_with(table, BYTES_OF("SPCR")))
        parse_spcr(machine, table);
    else if (bytes_start_with(table, BYTES_OF("GTDT")))
        machine->gic.timer_line = (uint32_t)acpi_field(table, GTDT_VIRTUAL_TIMER, 4);
    return table.size > 0;
}

/* 5.2.5.3 */
static bool is_root(struct bytes candidate)
{
    uint8_t sum = 0;

    if (candidate.size < ROOT_1_SIZE || !bytes_start_with(candidate, BYTES_OF("RSD PTR ")))
        return false;
    for (size_t index = 0; index < ROOT_1_SIZE; index++)
        sum += candidate.data[index];
    return sum == 0;
}

uint64_t acpi_find_root(struct physical_memory *memory)
{
    struct bytes area = physical_view(memory, BIOS_AREA_START, BIOS_AREA_SIZE);

    for (size_t offset = 0; offset < area.size; offset += ROOT_ALIGNMENT) {
        if (is_root(bytes_after(area, offset)))
            return BIOS_AREA_START + offset;
    }
    return 0;
}

bool acpi_parse(struct machine *machine, struct physical_memory *memory)
{
    struct bytes root = physical_view(memory, machine->acpi_root, ROOT_1_SIZE);
    uint64_t xsdt = 0;
    struct bytes list;
    size_t entry_size;
    bool intact = true;

    if (!is_root(root))
        return false;
    if (acpi_field(root, ROOT_REVISION, 1) >= 2)
        xsdt = acpi_field(physical_view(memory, machine->acpi_root, ROOT_2_SIZE), ROOT_XSDT, 8);

    list = view_table(memory, xsdt != 0 ? xsdt : acpi_field(root, ROOT_RSDT, 4));
    if (!bytes_start_with(list, bytes_from_string(xsdt != 0 ? "XSDT" : "RSDT")))
        return false;

    entry_size = xsdt != 0 ? sizeof(uint64_t) : sizeof(uint32_t);
    list = bytes_first(bytes_after(list, HEADER_SIZE), TABLES_MAX * entry_size);
    for (size_t offset = 0; offset < list.size; offset += entry_size)
        intact &= parse_table(machine, memory, view_table(memory, acpi_field(list, offset, entry_size)));
    return intact;
}
