/* How ACPI turns the machine off, resets it, and reports its power button. Sections are those of ACPI 6.5.
 *
 * We run no AML. What we need of the DSDT is constant, and found by its name.
 */
#include "kernel/firmware/acpi_table.h"

/* 5.2.9 */
#define FADT_SCI            46
#define FADT_SMI_COMMAND    48
#define FADT_ACPI_ENABLE    52
#define FADT_PM1A_EVENT     56
#define FADT_PM1A_CONTROL   64
#define FADT_PM1B_CONTROL   68
#define FADT_GPE0           80
#define FADT_PM1_EVENT_SIZE 88
#define FADT_GPE0_SIZE      92
#define FADT_FLAGS          112
#define FADT_RESET          116
#define FADT_RESET_VALUE    128
#define FADT_X_PM1A_EVENT   148
#define FADT_X_PM1A_CONTROL 172
#define FADT_X_PM1B_CONTROL 184
#define FADT_X_GPE0         220
#define FADT_SLEEP_CONTROL  244

#define FLAG_BUTTON_IS_A_DEVICE (1u << 4)
#define FLAG_HAS_RESET          (1u << 10)
#define FLAG_HARDWARE_REDUCED   (1u << 20)

/* 20.2 */
#define AML_ZERO          0x00
#define AML_ONE           0x01
#define AML_BYTE          0x0a
#define AML_WORD          0x0b
#define AML_DWORD         0x0c
#define AML_QWORD         0x0e
#define AML_REGION        "\x5b\x80"
#define AML_NAME_SIZE     4
#define AML_LENGTH_SHIFT  6 /* the first byte of a length says how many follow */
#define OFF_PACKAGE       "_S5_\x12"
#define NOTIFY_THE_BUTTON "\x86PWRB"

#define SLEEP_TYPE_MAX  7
#define GED_HARDWARE_ID "ACPI0013"
#define GED_SIZE_MAX    512

static struct machine_register register_at(struct bytes fadt, size_t offset)
{
    uint64_t space = acpi_field(fadt, offset + ADDRESS_SPACE, 1);
    uint64_t address = acpi_field(fadt, offset + ADDRESS_VALUE, 8);

    if (space == ADDRESS_SPACE_PORT && address != 0 && address <= UINT16_MAX)
        return (struct machine_register){.address = address, .is_port = true};
    return (struct machine_register){.address =
                                         space == ADDRESS_SPACE_MEMORY && address < PHYSICAL_LIMIT ? address : 0};
}

static uint16_t short_port_at(struct bytes fadt, size_t offset)
{
    uint64_t port = acpi_field(fadt, offset, 4);

    return port <= UINT16_MAX ? (uint16_t)port : 0;
}

/* A fixed register has two fields, of which the extended one wins. */
static uint16_t port_at(struct bytes fadt, size_t offset, size_t extended_offset)
{
    struct machine_register extended = register_at(fadt, extended_offset);

    return extended.is_port ? (uint16_t)extended.address : short_port_at(fadt, offset);
}

static uint64_t read_integer(struct reader *in)
{
    switch (read_u8(in)) {
    case AML_ZERO:
        return 0;
    case AML_ONE:
        return 1;
    case AML_BYTE:
        return read_u8(in);
    case AML_WORD:
        return read_le16(in);
    case AML_DWORD:
        return read_le32(in);
    case AML_QWORD:
        return read_le64(in);
    default:
        reader_fail(in);
        return 0;
    }
}

/* 7.4.2: Name (_S5, Package () { a, b, ... }). A package of one element holds both, a byte each. */
void acpi_scan_off_type(struct machine_power *power, struct bytes table)
{
    while (!power->has_off_type && (table = acpi_after(table, BYTES_OF(OFF_PACKAGE))).size > 0) {
        struct reader in = reader_of(table);
        uint8_t count;
        uint64_t first;
        uint64_t second;

        read_skip(&in, read_u8(&in) >> AML_LENGTH_SHIFT);
        count = read_u8(&in);
        first = read_integer(&in);
        second = count > 1 ? read_integer(&in) : first >> 8;
        power->has_off_type = !in.failed && count > 0;
        power->off_type[0] = first & SLEEP_TYPE_MAX;
        power->off_type[1] = second & SLEEP_TYPE_MAX;
    }
}

/* 5.6.9. QEMU's device has one interrupt and one register, and its method says
 * If ((register & BIT) == BIT) { Notify (PWRB, 0x80) }. */
static void scan_event_device(struct machine_button *button, struct bytes dsdt)
{
    struct bytes device = bytes_first(acpi_after(dsdt, BYTES_OF(GED_HARDWARE_ID)), GED_SIZE_MAX);
    struct reader region = reader_of(acpi_after(device, BYTES_OF(AML_REGION)));
    size_t notify = text_find(device, BYTES_OF(NOTIFY_THE_BUTTON));
    struct machine_button found = {.kind = BUTTON_GED, .line = acpi_first_interrupt(device)};
    bool in_memory;

    read_skip(&region, AML_NAME_SIZE);
    in_memory = read_u8(&region) == ADDRESS_SPACE_MEMORY;
    found.address = read_integer(&region);
    if (region.failed || !in_memory || found.address >= PHYSICAL_LIMIT || notify == 0 || notify == device.size)
        return;
    found.mask = device.data[notify - 1];
    *button = found;
}

static void parse_fixed_hardware(struct machine_power *power, struct bytes fadt)
{
    power->pm1_control[0] = port_at(fadt, FADT_PM1A_CONTROL, FADT_X_PM1A_CONTROL);
    power->pm1_control[1] = port_at(fadt, FADT_PM1B_CONTROL, FADT_X_PM1B_CONTROL);
    power->pm1_event = port_at(fadt, FADT_PM1A_EVENT, FADT_X_PM1A_EVENT);
    power->pm1_event_size = (uint8_t)acpi_field(fadt, FADT_PM1_EVENT_SIZE, 1);
    power->gpe_port = port_at(fadt, FADT_GPE0, FADT_X_GPE0);
    power->gpe_size = (uint8_t)acpi_field(fadt, FADT_GPE0_SIZE, 1);
    power->smi_port = short_port_at(fadt, FADT_SMI_COMMAND);
    power->acpi_enable = (uint8_t)acpi_field(fadt, FADT_ACPI_ENABLE, 1);
}

void acpi_parse_power(struct machine_power *power, struct bytes fadt, struct bytes dsdt)
{
    uint64_t flags = acpi_field(fadt, FADT_FLAGS, 4);
    struct line sci = {.number = (uint32_t)acpi_field(fadt, FADT_SCI, 2), .active_low = true};

    if (flags & FLAG_HAS_RESET) {
        power->reset = register_at(fadt, FADT_RESET);
        power->reset_value = (uint8_t)acpi_field(fadt, FADT_RESET_VALUE, 1);
    }
    if (flags & FLAG_HARDWARE_REDUCED)
        power->sleep_control = register_at(fadt, FADT_SLEEP_CONTROL);
    else
        parse_fixed_hardware(power, fadt);
    acpi_scan_off_type(power, dsdt);

    if (power->pm1_event != 0 && power->pm1_control[0] != 0 && !(flags & FLAG_BUTTON_IS_A_DEVICE))
        power->button = (struct machine_button){.kind = BUTTON_FIXED, .line = sci};
    else
        scan_event_device(&power->button, dsdt);
}
