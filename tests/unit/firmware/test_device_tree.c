#include "tests/unit/firmware/fake_memory.h"
#include "tests/unit/support/test.h"

#define START           0x40000000
#define STRUCTURE_START (40 + 32)

#define TEXT(name, literal) add_property(name, BYTES(literal, sizeof(literal)))
#define CELLS(name, ...)    add_cells(name, (const uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}) / 4)

static struct fake_memory memory;
static struct machine machine;
static struct writer *const out = &memory.out;
static uint8_t string_memory[2 * KIB];
static struct writer strings;

static void write_padded(struct bytes bytes)
{
    write_bytes(out, bytes);
    write_zeros(out, -bytes.size % 4);
}

static void begin_node(const char *name)
{
    write_be32(out, 1);
    write_padded(BYTES(name, strlen(name) + 1));
}

static void end_node(void)
{
    write_be32(out, 2);
}

static void next_node(const char *name)
{
    end_node();
    begin_node(name);
}

static void add_property(const char *name, struct bytes value)
{
    write_be32(out, 3);
    write_be32(out, (uint32_t)value.size);
    write_be32(out, (uint32_t)strings.size);
    write_padded(value);
    write_bytes(&strings, BYTES(name, strlen(name) + 1));
}

static void add_cells(const char *name, const uint32_t *cells, size_t count)
{
    uint8_t value_memory[128];
    struct writer value = writer_of(value_memory, sizeof value_memory);

    for (size_t index = 0; index < count; index++)
        write_be32(&value, cells[index]);
    add_property(name, writer_bytes(&value));
}

static void begin_tree(void)
{
    fake_memory_init(&memory, START);
    strings = writer_of(string_memory, sizeof string_memory);
    write_zeros(out, 40);
    write_be64(out, 0x41000000);
    write_be64(out, 0x1000);
    write_zeros(out, 16);
    begin_node("");
    CELLS("#address-cells", 2);
    write_be32(out, 4); /* means nothing */
    CELLS("#size-cells", 1);
}

static void end_tree(void)
{
    struct writer header = writer_of(memory.contents, 40);
    uint32_t strings_start;

    end_node();
    write_be32(out, 9);
    strings_start = (uint32_t)out->size;
    write_bytes(out, writer_bytes(&strings));

    write_be32(&header, 0xd00dfeed);
    write_be32(&header, (uint32_t)out->size);
    write_be32(&header, STRUCTURE_START);
    write_be32(&header, strings_start);
    write_be32(&header, 40);
    write_be32(&header, 17);
    write_be32(&header, 16);
    write_be32(&header, 0);
    write_be32(&header, (uint32_t)strings.size);
    write_be32(&header, strings_start - STRUCTURE_START);
}

static bool parse(struct machine *into, struct physical_memory *physical)
{
    into->device_tree = START;
    return device_tree_parse(into, physical);
}

static void add_memory_and_cpus(void)
{
    begin_node("memory@40000000");
    TEXT("device_type", "memory");
    CELLS("reg", 0, 0x40000000, 0x8000000, 1, 0, 0x1000000);
    next_node("reserved-memory");
    begin_node("secure");
    CELLS("reg", 0, 0x42000000, 0x2000);
    end_node();
    next_node("cpus");
    CELLS("#address-cells", 1);
    begin_node("cpu@100");
    TEXT("device_type", "cpu");
    CELLS("reg", 0x100);
    next_node("cpu@101");
    TEXT("device_type", "cpu");
    TEXT("status", "fail");
    CELLS("reg", 0x101);
    end_node();
    next_node("chosen");
    TEXT("bootargs", "live");
    TEXT("rng-seed", "1234567");
    CELLS("linux,initrd-start", 0x44000000);
    CELLS("linux,initrd-end", 0, 0x44000100);
    end_node();
}

TEST(memory_and_cpus_are_read)
{
    begin_tree();
    add_memory_and_cpus();
    end_tree();

    assert_true(fake_memory_parse(&memory, parse, &machine));
    assert_int_equal(machine.ram.count, 2);
    assert_range(machine.ram.at[1], 0x100000000, 0x101000000);
    assert_range(machine.reserved.at[0], 0x41000000, 0x41001000);
    assert_range(machine.reserved.at[1], 0x42000000, 0x42002000);
    assert_int_equal(machine.cpu_count, 1);
    assert_int_equal(machine.cpus[0].id, 0x100);
    assert_string_equal(machine.command_line, "live");
    assert_int_equal(machine.seed_size, 8);
    assert_range(machine.module, 0x44000000, 0x44000100);
    fake_memory_parse_damaged(&memory, parse);
}

static bool parse_after_efi(struct machine *into, struct physical_memory *physical)
{
    ranges_add(&into->ram, range_of(0x40000000, 0x1000));
    machine_set_command_line(into, BYTES_OF("install"));
    return parse(into, physical);
}

TEST(what_efi_said_is_kept)
{
    begin_tree();
    add_memory_and_cpus();
    end_tree();

    assert_true(fake_memory_parse(&memory, parse_after_efi, &machine));
    assert_int_equal(ranges_total(&machine.ram), 0x1000);
    assert_string_equal(machine.command_line, "install");
}

TEST(devices_are_read_through_their_bus)
{
    begin_tree();
    begin_node("soc");
    CELLS("#address-cells", 1);
    CELLS("ranges", 0x1000, 0, 0x9000000, 0x8000);
    begin_node("uart@1000");
    TEXT("compatible", "arm,pl011\0arm,primecell");
    CELLS("reg", 0x1000, 0x1000);
    next_node("uart@2000");
    TEXT("compatible", "vendor,uart\0ns16550a");
    CELLS("reg", 0x2000, 0x1000);
    CELLS("reg-shift", 2);
    next_node("virtio@3000");
    TEXT("compatible", "virtio,mmio");
    CELLS("reg", 0x3000, 0x200);
    CELLS("interrupts", 0, 16, 1);
    next_node("beyond-the-bus");
    TEXT("compatible", "virtio,mmio");
    CELLS("reg", 0x9000, 0x200);
    end_node();
    next_node("timer");
    TEXT("compatible", "arm,armv8-timer");
    CELLS("interrupts", 1, 13, 4, 1, 14, 4, 1, 11, 4);
    next_node("psci");
    TEXT("compatible", "arm,psci-1.0");
    TEXT("method", "smc");
    next_node("chosen");
    TEXT("stdout-path", "/soc/uart@2000:115200n8");
    end_node();
    end_tree();

    assert_true(fake_memory_parse(&memory, parse, &machine));
    assert_int_equal(machine.uart.kind, UART_16550);
    assert_int_equal(machine.uart.address, 0x9001000);
    assert_int_equal(machine.uart.register_shift, 2);
    assert_int_equal(machine.virtio_count, 1);
    assert_int_equal(machine.virtio[0].address, 0x9002000);
    assert_int_equal(machine.virtio[0].line.number, 48);
    assert_true(machine.virtio[0].line.edge);
    assert_int_equal(machine.gic.timer_line, 27);
    assert_int_equal(machine.psci, PSCI_SMC);
    fake_memory_parse_damaged(&memory, parse);
}

TEST(pci_is_read_even_before_its_interrupt_controller)
{
    begin_tree();
    begin_node("pcie");
    TEXT("compatible", "pci-host-ecam-generic");
    CELLS("#size-cells", 2);
    CELLS("reg", 0x40, 0x10000000, 0x1000000);
    CELLS("ranges", 0x1000000, 0, 0, 0, 0x3eff0000, 0, 0x10000, 0x43000000, 0x80, 0, 0x81, 0, 1, 0);
    CELLS("interrupt-map-mask", 0x800, 0, 0, 7);
    CELLS("interrupt-map", 0, 0, 0, 1, 1, 0, 0, 0, 3, 4, 0x800, 0, 0, 2, 1, 0, 0, 0, 5, 4);
    next_node("intc");
    TEXT("compatible", "arm,gic-v3");
    CELLS("#address-cells", 2);
    CELLS("reg", 0, 0x8000000, 0x10000, 0, 0x80a0000, 0x40000);
    begin_node("its");
    TEXT("compatible", "arm,gic-v3-its");
    CELLS("reg", 0, 0x8080000, 0x20000);
    end_node();
    end_node();
    end_tree();

    assert_true(fake_memory_parse(&memory, parse, &machine));
    assert_int_equal(machine.pci.ecam, 0x4010000000);
    assert_int_equal(machine.pci.last_bus, 15);
    assert_int_equal(machine.pci.io.cpu_address, 0x3eff0000);
    assert_int_equal(machine.pci.memory64.bus_address, 0x8000000000);
    assert_int_equal(machine.pci.memory64.cpu_address, 0x8100000000);
    assert_int_equal(machine.pci.memory64.size, 0x100000000);
    assert_int_equal(machine.pci.routes[30][0].number, 35);
    assert_int_equal(machine.pci.routes[31][1].number, 37);
    assert_int_equal(machine.pci.routes[31][0].number, 0);
    assert_int_equal(machine.gic.version, 3);
    assert_int_equal(machine.gic.its, 0x8080000);
    assert_range(machine.gic.redistributors.at[0], 0x80a0000, 0x80e0000);
    fake_memory_parse_damaged(&memory, parse);
}

TEST(a_tree_that_is_too_deep_or_unbalanced_is_refused)
{
    static const unsigned cases[][2] = {{100, 100}, {2, 1}, {1, 2}};

    for (size_t index = 0; index < ARRAY_SIZE(cases); index++) {
        begin_tree();
        for (unsigned count = 0; count < cases[index][0]; count++)
            begin_node("node");
        for (unsigned count = 0; count < cases[index][1]; count++)
            end_node();
        end_tree();
        assert_false(fake_memory_parse(&memory, parse, &machine));
    }
}
