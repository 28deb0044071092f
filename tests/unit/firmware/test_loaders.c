#include "tests/unit/firmware/fake_memory.h"
#include "tests/unit/support/test.h"

#define START 0x10000
#define GIB   (UINT64_C(1) << 30)

static struct fake_memory memory;
static struct machine machine;
static struct writer *const out = &memory.out;

static void write_e820(void)
{
    static const uint64_t entries[][3] = {
        {0, 0x9f000, 1},
        {4 * GIB, GIB, 1},
        {MIB, 63 * MIB, 1},
        {63 * MIB, MIB, 2},
    };

    write_bytes(out, BYTES(entries, sizeof entries));
}

static void check_e820(void)
{
    assert_int_equal(machine.ram.count, 3);
    assert_range(machine.ram.at[1], MIB, 64 * MIB);
    assert_range(machine.ram.at[2], 4 * GIB, 5 * GIB);
    assert_true(ranges_contain(&machine.reserved, range_of(63 * MIB, MIB)));
}

/* Returns the address of its body, which the caller writes. */
static uint64_t begin_tag(uint32_t type, uint32_t body_size)
{
    write_zeros(out, -out->size % 8);
    write_le32(out, type);
    write_le32(out, 8 + body_size);
    return fake_memory_next(&memory);
}

static uint64_t write_multiboot2(uint32_t entry_size)
{
    uint64_t acpi_root;

    fake_memory_init(&memory, START);
    write_zeros(out, 8);
    begin_tag(1, 5);
    write_bytes(out, BYTES_OF("live\0"));
    begin_tag(3, 9);
    write_le32(out, 0);
    write_le32(out, 5000);
    write_u8(out, 0);
    begin_tag(99, 0);
    acpi_root = begin_tag(15, 36);
    write_zeros(out, 36);
    begin_tag(14, 20);
    write_zeros(out, 20);
    begin_tag(6, 8 + 4 * 24);
    write_le64(out, entry_size);
    write_e820();
    begin_tag(0, 0);
    store_le32(memory.contents, (uint32_t)out->size);
    return acpi_root;
}

static bool parse_multiboot2(struct machine *into, struct physical_memory *physical)
{
    return multiboot2_parse(into, physical, START);
}

TEST(multiboot2_is_read)
{
    uint64_t acpi_root = write_multiboot2(24);

    assert_true(fake_memory_parse(&memory, parse_multiboot2, &machine));
    check_e820();
    assert_string_equal(machine.command_line, "live");
    assert_range(machine.module, 0, 5000);
    assert_int_equal(machine.acpi_root, acpi_root);
    assert_true(ranges_contain(&machine.reserved, range_of(START, out->size)));
    fake_memory_parse_damaged(&memory, parse_multiboot2);
}

TEST(malformed_multiboot2_is_refused)
{
    write_multiboot2(0);
    assert_false(fake_memory_parse(&memory, parse_multiboot2, &machine));

    write_multiboot2(24);
    store_le32(memory.contents + 12, 0); /* a tag that would never be left */
    assert_false(fake_memory_parse(&memory, parse_multiboot2, &machine));

    write_multiboot2(24);
    store_le32(memory.contents, (uint32_t)out->size - 8); /* no last tag */
    assert_false(fake_memory_parse(&memory, parse_multiboot2, &machine));
}

static void write_pvh(uint32_t version, uint32_t entry_count)
{
    fake_memory_init(&memory, START);
    write_le32(out, 0x336ec578);
    write_le32(out, version);
    write_le32(out, 0);
    write_le32(out, 1);
    write_le64(out, START + 56);
    write_le64(out, START + 56 + 32 + 4 * 24);
    write_le64(out, 0xf5a00);
    write_le64(out, START + 56 + 32);
    write_le64(out, entry_count);

    write_le64(out, 32 * MIB);
    write_le64(out, 5000);
    write_zeros(out, 16);
    write_e820();
    write_bytes(out, BYTES_OF("live"));
    write_zeros(out, MACHINE_COMMAND_LINE_MAX);
}

static bool parse_pvh(struct machine *into, struct physical_memory *physical)
{
    return pvh_parse(into, physical, START);
}

TEST(pvh_is_read)
{
    write_pvh(1, 4);
    assert_true(fake_memory_parse(&memory, parse_pvh, &machine));
    check_e820();
    assert_string_equal(machine.command_line, "live");
    assert_range(machine.module, 32 * MIB, 32 * MIB + 5000);
    assert_int_equal(machine.acpi_root, 0xf5a00);
    fake_memory_parse_damaged(&memory, parse_pvh);
}

TEST(pvh_without_a_usable_map_is_refused)
{
    static const uint32_t cases[][2] = {{0, 4}, {1, 0}, {1, 1000}, {1, UINT32_MAX}};

    for (size_t index = 0; index < ARRAY_SIZE(cases); index++) {
        write_pvh(cases[index][0], cases[index][1]);
        assert_false(fake_memory_parse(&memory, parse_pvh, &machine));
    }
}

static bool parse_efi(struct machine *into, struct physical_memory *physical)
{
    return efi_parse_memory_map(into, physical_view(physical, START, out->size), 48);
}

TEST(efi_gives_up_only_what_it_no_longer_needs)
{
    static const uint64_t descriptors[][6] = {
        {7, 0x1000, 0, 1, 0xf},                     /* free */
        {2, 0x2000, 0, 1, 0xf},                     /* the loader's */
        {4, 0x3000, 0, 2, 0xf},                     /* boot services' */
        {9, 0x5000, 0, 1, 0xf},                     /* ACPI tables */
        {6, 0x6000, 0, 1, 0xf},                     /* run-time services' */
        {7, 0x7000, 0, 1, 0x1},                     /* uncached */
        {7, 0x8000, 0, 1, UINT64_C(1) << 63 | 0xf}, /* needed at run time */
        {7, GIB, 0, UINT64_MAX, 0xf},
    };

    fake_memory_init(&memory, START);
    write_bytes(out, BYTES(descriptors, sizeof descriptors));
    assert_true(fake_memory_parse(&memory, parse_efi, &machine));
    assert_int_equal(machine.ram.count, 2);
    assert_range(machine.ram.at[0], 0x1000, 0x5000);
    assert_range(machine.ram.at[1], GIB, PHYSICAL_LIMIT);

    assert_false(efi_parse_memory_map(&machine, writer_bytes(out), 0));
    assert_false(efi_parse_memory_map(&machine, bytes_first(writer_bytes(out), 50), 48));
    fake_memory_parse_damaged(&memory, parse_efi);
}
