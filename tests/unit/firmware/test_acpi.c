#include "tests/unit/firmware/fake_memory.h"
#include "tests/unit/support/test.h"

#define START      0xe0000
#define ROOT_SIZE  36
#define TABLES_MAX 8

static struct fake_memory memory;
static struct machine machine;
static struct writer *const out = &memory.out;
static uint64_t tables[TABLES_MAX];
static unsigned table_count;

/* Zeroed bytes, which the caller fills in at the offsets that the specification gives. */
static uint8_t *add_zeros(size_t size)
{
    write_zeros(out, size);
    require(!out->failed);
    return out->data + out->size - size;
}

static uint8_t *add_table(const char *signature, size_t size)
{
    uint8_t *table;

    tables[table_count++] = fake_memory_next(&memory);
    table = add_zeros(size);
    bytes_copy(table, bytes_from_string(signature));
    store_le32(table + 4, (uint32_t)size);
    return table;
}

/* Adds to the last table. */
static uint8_t *extend(size_t size)
{
    uint8_t *length = out->data + (tables[table_count - 1] - START) + 4;

    store_le32(length, load_le32(length) + (uint32_t)size);
    return add_zeros(size);
}

static uint8_t *add_entry(uint8_t type, uint8_t size)
{
    uint8_t *entry = extend(size);

    entry[0] = type;
    entry[1] = size;
    return entry;
}

static void begin(void)
{
    fake_memory_init(&memory, START);
    add_zeros(ROOT_SIZE);
    table_count = 0;
}

static void finish(uint8_t revision)
{
    size_t entry_size = revision >= 2 ? 8 : 4;
    unsigned count = table_count;
    uint8_t *root = memory.contents;
    uint8_t sum = 0;

    add_table(revision >= 2 ? "XSDT" : "RSDT", 36);
    for (unsigned index = 0; index < count; index++)
        memcpy(extend(entry_size), &tables[index], entry_size);

    bytes_copy(root, BYTES_OF("RSD PTR "));
    root[15] = revision;
    store_le32(root + (revision >= 2 ? 24 : 16), (uint32_t)tables[count]);
    for (size_t index = 0; index < 20; index++)
        sum += root[index];
    root[8] = -sum;
}

static bool parse(struct machine *into, struct physical_memory *physical)
{
    into->acpi_root = START;
    return acpi_parse(into, physical);
}

static void add_x2apic(uint32_t id, bool enabled)
{
    uint8_t *entry = add_entry(9, 16);

    store_le32(entry + 4, id);
    entry[8] = enabled;
}

TEST(a_pc_is_read)
{
    uint8_t *at;

    begin();
    store_le32(add_table("FACP", 116) + 76, 0x608);
    add_table("APIC", 44);
    at = add_entry(0, 8);
    at[3] = 2;
    at[4] = 1;
    add_x2apic(2, true);
    add_x2apic(3, false);
    add_x2apic(300, true);
    add_entry(0x7f, 5);
    at = add_entry(1, 12);
    store_le32(at + 4, 0xfec10000);
    store_le32(at + 8, 24);
    at = add_entry(2, 10);
    at[3] = 9;
    at[4] = 20;
    at[8] = 0xf;
    at = add_table("MCFG", 76);
    store_le64(at + 44, 0xa0000000);
    at[52] = 1; /* another segment */
    store_le64(at + 60, 0xb0000000);
    at[71] = 0x3f;
    finish(0);

    assert_true(fake_memory_parse(&memory, parse, &machine));
    assert_int_equal(machine.cpu_count, 2);
    assert_int_equal(machine.cpus[0].id, 2);
    assert_int_equal(machine.cpus[1].id, 300);
    assert_int_equal(machine.apic.pm_timer_port, 0x608);
    assert_int_equal(machine.apic.ioapics[0].address, 0xfec10000);
    assert_int_equal(machine.apic.ioapics[0].first_line, 24);
    assert_int_equal(machine.apic.isa_overrides[9].number, 20);
    assert_true(machine.apic.isa_overrides[9].active_low && !machine.apic.isa_overrides[9].edge);
    assert_int_equal(machine.pci.ecam, 0xb0000000);
    assert_int_equal(machine.pci.last_bus, 0x3f);
    assert_int_equal(machine.psci, PSCI_NONE);
    fake_memory_parse_damaged(&memory, parse);
}

static void add_arm_tables(void)
{
    struct bytes aml = BYTES_OF("_HID\x0dLNRO0005\0 has no resources; _HID\x0dLNRO0005\0_CRS"
                                "\x86\x09\x00\x01\x00\x02\x00\x0a\x00\x02\x00\x00"
                                "\x89\x06\x00\x03\x01\x31\x00\x00\x00\x79\x00");
    uint8_t *at;

    bytes_copy(add_table("DSDT", 36 + aml.size) + 36, aml);
    at = add_table("FACP", 276);
    at[129] = 0x3;
    store_le64(at + 140, tables[0]);
    at = add_table("SPCR", 80);
    at[36] = 3;
    store_le64(at + 44, 0x9000000);
    add_table("GTDT", 96)[64] = 27;

    add_table("APIC", 44);
    at = add_entry(11, 80);
    at[12] = 1;
    store_le64(at + 32, 0x8010000);
    store_le64(at + 60, 0x80c0000);
    store_le64(at + 68, 0x80000102);
    at = add_entry(12, 24);
    store_le64(at + 8, 0x8000000);
    at[20] = 3;
    store_le64(add_entry(13, 24) + 8, 0x8020000);
    at = add_entry(14, 16);
    store_le64(at + 4, 0x80a0000);
    store_le32(at + 12, 0x40000);
    store_le64(add_entry(15, 20) + 8, 0x8080000);
}

TEST(an_arm_machine_is_read)
{
    begin();
    add_arm_tables();
    finish(2);

    assert_true(fake_memory_parse(&memory, parse, &machine));
    assert_int_equal(machine.psci, PSCI_HVC);
    assert_int_equal(machine.uart.kind, UART_PL011);
    assert_int_equal(machine.uart.address, 0x9000000);
    assert_int_equal(machine.cpus[0].id, 0x102);
    assert_int_equal(machine.cpus[0].redistributor, 0x80c0000);
    assert_int_equal(machine.gic.version, 3);
    assert_int_equal(machine.gic.timer_line, 27);
    assert_int_equal(machine.gic.distributor, 0x8000000);
    assert_int_equal(machine.gic.cpu_interface, 0x8010000);
    assert_int_equal(machine.gic.v2m, 0x8020000);
    assert_int_equal(machine.gic.its, 0x8080000);
    assert_range(machine.gic.redistributors.at[0], 0x80a0000, 0x80e0000);
    assert_int_equal(machine.virtio_count, 1);
    assert_int_equal(machine.virtio[0].address, 0xa000200);
    assert_int_equal(machine.virtio[0].size, 0x200);
    assert_int_equal(machine.virtio[0].line.number, 0x31);
    assert_true(machine.virtio[0].line.edge);
    fake_memory_parse_damaged(&memory, parse);
}

static uint8_t *add_fadt_with(struct bytes aml)
{
    uint8_t *fadt;

    begin();
    bytes_copy(add_table("DSDT", 36 + aml.size) + 36, aml);
    fadt = add_table("FACP", 276);
    store_le64(fadt + 140, tables[0]);
    return fadt;
}

TEST(a_pcs_power_is_read)
{
    /* A mention that is not the package comes first, and the package's length takes two bytes. */
    uint8_t *fadt = add_fadt_with(BYTES_OF("_S5_\x12\x02\x01\x5c \x08_S5_\x12\x47\x00\x04\x0a\x07\x01\x00\x00"));

    fadt[46] = 9;
    store_le32(fadt + 56, 0x600);
    store_le32(fadt + 64, 0x404);
    fadt[172] = 1;
    store_le64(fadt + 176, 0x604);
    store_le32(fadt + 112, 1u << 10);
    fadt[116] = 1;
    store_le64(fadt + 120, 0xcf9);
    fadt[128] = 0x0f;
    finish(2);

    assert_true(fake_memory_parse(&memory, parse, &machine));
    assert_true(machine.power.has_off_type && machine.power.off_type[0] == 7 && machine.power.off_type[1] == 1);
    assert_int_equal(machine.power.pm1_control[0], 0x604);
    assert_true(machine.power.reset.is_port && machine.power.reset.address == 0xcf9);
    assert_true(machine.power.button.kind == BUTTON_FIXED && machine.power.button.line.number == 9);
    fake_memory_parse_damaged(&memory, parse);
}

TEST(hardware_reduced_power_is_read)
{
    uint8_t *fadt = add_fadt_with(BYTES_OF("ACPI0013\0\x89\x06\x00\x03\x01\x29\x00\x00\x00"
                                           "\x5b\x80"
                                           "EREG\x00\x0c\x00\x00\x08\x09\x0a\x04"
                                           "\x93\x7b\x60\x0a\x02\x00\x0a\x02\x86PWRB\x0a\x80"));

    store_le32(fadt + 64, 0x604); /* to be ignored */
    store_le32(fadt + 112, 1u << 20);
    store_le64(fadt + 248, 0xfea00200);
    bytes_copy(add_table("SSDT", 36 + 10) + 36, BYTES_OF("_S5_\x12\x05\x01\x0b\x05\x03"));
    finish(2);

    assert_true(fake_memory_parse(&memory, parse, &machine));
    assert_true(machine.power.has_off_type && machine.power.off_type[0] == 5 && machine.power.off_type[1] == 3);
    assert_true(machine.power.pm1_control[0] == 0 && machine.power.sleep_control.address == 0xfea00200);
    assert_int_equal(machine.power.button.kind, BUTTON_GED);
    assert_int_equal(machine.power.button.address, 0x9080000);
    assert_true(machine.power.button.mask == 2 && machine.power.button.line.number == 0x29);
    fake_memory_parse_damaged(&memory, parse);
}

TEST(what_does_not_fit_is_left_out)
{
    begin();
    add_table("APIC", 44);
    for (uint32_t id = 0; id < 200; id++) {
        add_x2apic(id, true);
        store_le32(add_entry(1, 12) + 4, 0xfec00000 + id * 4096);
    }
    finish(2);

    assert_true(fake_memory_parse(&memory, parse, &machine));
    assert_int_equal(machine.cpu_count, MAX_CORES);
    assert_int_equal(machine.apic.ioapic_count, MACHINE_IOAPICS_MAX);
}

TEST(a_bad_table_is_reported_and_the_others_are_still_read)
{
    static const uint8_t bad_sizes[] = {0, 1, 4, 200};

    for (size_t index = 0; index < ARRAY_SIZE(bad_sizes); index++) {
        begin();
        add_table("APIC", 44);
        add_x2apic(1, true);
        add_entry(9, 4)[1] = bad_sizes[index];
        add_table("GTDT", 96)[64] = 27;
        finish(2);

        assert_false(fake_memory_parse(&memory, parse, &machine));
        assert_int_equal(machine.cpu_count, 1);
        assert_int_equal(machine.gic.timer_line, 27);
    }
}

static struct bytes view_bios(struct physical_memory *physical, uint64_t address, size_t size)
{
    static uint8_t area[128 * KIB];

    (void)physical;
    require(address == START && size == sizeof area);
    bytes_copy(area + 0x10, BYTES_OF("RSD PTR "));
    memcpy(area + 0x15a00, memory.contents, ROOT_SIZE);
    return BYTES(area, size);
}

TEST(the_root_is_known_by_its_checksum)
{
    struct physical_memory bios = {view_bios};

    begin();
    finish(0);
    assert_int_equal(acpi_find_root(&bios), 0xf5a00);

    memory.contents[9]++;
    assert_int_equal(acpi_find_root(&bios), 0);
    assert_false(fake_memory_parse(&memory, parse, &machine));
}
