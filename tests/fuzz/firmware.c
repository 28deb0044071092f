/* What firmware leaves in memory, and what PCI functions say of themselves. */
#include "kernel/drivers/pci/bus.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/firmware/fake_memory.h"
#include "tests/unit/mqtt/notation.h"

#define START 0x1000

static struct fake_memory memory;
static struct machine machine;

static bool parse_at_start(struct bytes input, fake_parser *parse)
{
    fake_memory_init(&memory, START);
    write_bytes(&memory.out, input);
    return fake_memory_parse(&memory, parse, &machine);
}

/* Of all the checksums, only the root pointer's is looked at. */
static bool parse_acpi(struct machine *into, struct physical_memory *physical)
{
    uint8_t sum = 0;

    for (size_t i = 0; i < 20; i++)
        sum += memory.contents[i];
    memory.contents[8] -= sum;
    into->acpi_root = START;
    return acpi_parse(into, physical);
}

static bool run_acpi(struct bytes input)
{
    return parse_at_start(input, parse_acpi) && machine.cpu_count > 0;
}

/* `body` is what follows the header, and zeros follow that. Returns the table's address. */
static uint64_t add_table(struct writer *out, const char *signature, uint32_t size, const char *body)
{
    size_t at = out->size;

    write_format(out, "%s", signature);
    write_le32(out, size);
    write_zeros(out, 28);
    write_bytes(out, mqtt_notation("%s", body));
    write_zeros(out, at + size - out->size);
    return START + at;
}

static void sow_acpi(void)
{
    struct writer out = fuzz_writer(2 * KIB);
    uint64_t tables[6];
    uint64_t dsdt;
    uint8_t *fadt;

    write_bytes(&out, mqtt_notation("'RSD PTR ' 00 'KEELMQ' 02 00000000 24000000 2410000000000000 00000000"));
    add_table(&out, "XSDT", 36 + sizeof tables, "");
    dsdt = add_table(&out, "DSDT", 100,
                     "08 '_S5_' 12 06 04 0a05 00 00 00 '_HID' 0d 'LNRO0005' 00 '_CRS' 860900 01 0002000a 00020000"
                     "890600 03 01 31000000 7900");
    fadt = out.data + out.size;
    tables[0] = add_table(&out, "FACP", 276, "");
    store_le64(fadt + 140, dsdt);
    store_le16(fadt + 64, 0x604);
    store_le16(fadt + 76, 0x608);
    tables[1] = add_table(&out, "APIC", 90,
                          "0000e0fe 00000000 0008 0000 01000000 010c 0000 0000c0fe 00000000 020a 0009 14000000 0f00"
                          "0910 0000 2c010000 01000000 00000000");
    tables[2] = add_table(&out, "MCFG", 60, "0000000000000000 000000b000000000 0000 00 3f");
    tables[3] = add_table(&out, "SPCR", 80, "03000000 00200003 0000000900000000");
    tables[4] = add_table(&out, "GTDT", 96, "");
    tables[5] = add_table(&out, "IORT", 48, "");
    memcpy(out.data + 72, tables, sizeof tables);
    require(!out.failed);
    fuzz_seed(writer_bytes(&out));
}

FUZZ_TARGET(acpi, sow_acpi, run_acpi, 3000)

static bool parse_tree(struct machine *into, struct physical_memory *physical)
{
    into->device_tree = START;
    return device_tree_parse(into, physical);
}

static bool run_device_tree(struct bytes input)
{
    return parse_at_start(input, parse_tree) && machine.cpu_count > 0;
}

/* "{NAME" begins a node, "}" ends one, and anything else is a property and its value. */
static const char *const tree[][2] = {
    {"{"},
    {"#address-cells", "00000001"},
    {"#size-cells", "00000001"},
    {"{memory"},
    {"device_type", "'memory' 00"},
    {"reg", "40000000 08000000"},
    {"}{cpus"},
    {"#address-cells", "00000001"},
    {"{cpu"},
    {"device_type", "'cpu' 00"},
    {"reg", "00000001"},
    {"}}{chosen"},
    {"bootargs", "'live' 00"},
    {"stdout-path", "'/uart' 00"},
    {"linux,initrd-start", "44000000"},
    {"linux,initrd-end", "44001000"},
    {"}{uart"},
    {"compatible", "'arm,pl011' 00"},
    {"reg", "09000000 00001000"},
    {"interrupts", "00000000 00000001 00000004"},
    {"}{pcie"},
    {"compatible", "'pci-host-ecam-generic' 00"},
    {"reg", "3f000000 01000000"},
    {"ranges", "02000000 00000000 10000000 10000000 00000000 01000000"},
    {"interrupt-map-mask", "00001800 00000000 00000000 00000007"},
    {"interrupt-map", "00000000 00000000 00000000 00000001 00000001 00000000 00000003 00000004"},
    {"}{intc"},
    {"compatible", "'arm,gic-v3' 00"},
    {"reg", "08000000 00010000 080a0000 00040000"},
    {"}}"},
};

static void write_tree_line(struct writer *out, struct writer *names, const char *name, const char *value)
{
    struct bytes bytes;

    for (; name[0] == '}'; name++)
        write_be32(out, 2);
    if (name[0] == '{') {
        write_be32(out, 1);
        write_bytes(out, BYTES(name + 1, strlen(name)));
    } else if (value) {
        bytes = mqtt_notation("%s", value);
        write_be64(out, UINT64_C(3) << 32 | bytes.size);
        write_be32(out, (uint32_t)names->size);
        write_bytes(out, bytes);
        write_bytes(names, BYTES(name, strlen(name) + 1));
    }
    write_zeros(out, -out->size % 4);
}

static void sow_device_tree(void)
{
    struct writer structure = fuzz_writer(2 * KIB);
    struct writer names = fuzz_writer(KIB);
    struct writer out = fuzz_writer(4 * KIB);

    for (size_t i = 0; i < ARRAY_SIZE(tree); i++)
        write_tree_line(&structure, &names, tree[i][0], tree[i][1]);
    write_be32(&structure, 9);
    write_bytes(&out, mqtt_notation("d00dfeed %08zx 00000038 %08zx 00000028 00000011 00000010 00000000 %08zx %08zx",
                                    56 + structure.size + names.size, 56 + structure.size, names.size, structure.size));
    write_zeros(&out, 16);
    write_bytes(&out, writer_bytes(&structure));
    write_bytes(&out, writer_bytes(&names));
    fuzz_seed(writer_bytes(&out));
}

FUZZ_TARGET(device_tree, sow_device_tree, run_device_tree, 3000)

#define FUNCTIONS_MAX 8
#define REGISTERS     (PCI_CONFIG_SIZE / 4)
#define FIRST_BAR     4

/* The input is a row of these. Of all other registers, every bit can be written. */
struct PACKED function {
    uint16_t id;
    uint32_t fixed_bar_bits[PCI_BARS];
    uint32_t registers[REGISTERS];
};

static struct function functions[FUNCTIONS_MAX];
static size_t function_count;

static struct function *function_at(uint16_t id, uint8_t offset)
{
    require(offset % 4 == 0 && id >> 8 <= machine.pci.last_bus);
    for (size_t i = 0; i < function_count; i++) {
        if (functions[i].id == id)
            return &functions[i];
    }
    return NULL;
}

static uint32_t read_register(struct pci_access *access, uint16_t id, uint8_t offset)
{
    struct function *function = function_at(id, offset);

    (void)access;
    return function ? function->registers[offset / 4] : UINT32_MAX;
}

static void write_register(struct pci_access *access, uint16_t id, uint8_t offset, uint32_t value)
{
    struct function *function = function_at(id, offset);
    unsigned bar = offset / 4u - FIRST_BAR;
    uint32_t fixed;

    (void)access;
    require(function);
    fixed = bar < PCI_BARS ? function->fixed_bar_bits[bar] : offset == PCI_COMMAND ? 0xffff0000 : 0;
    function->registers[offset / 4] = (function->registers[offset / 4] & fixed) | (value & ~fixed);
}

static void visit(const struct pci_function *found, void *context)
{
    struct pci_function function = *found;
    unsigned *capabilities = context;

    require(function.root_slot < PCI_SLOTS && function.root_pin <= PCI_PINS);
    pci_enable(&function);
    for (struct pci_capability at = {0}; pci_next_capability(&function, 9, 16, &at); ++*capabilities) {
        uint8_t bar = (uint8_t)pci_read(&function, at.offset + 4);
        uint32_t size = pci_read(&function, at.offset + 12);
        uint64_t address = pci_bar_address(&function, bar, pci_read(&function, at.offset + 8), size);

        require(address == 0 || (address >= function.bars[bar].start && address + size <= function.bars[bar].end));
    }
}

static bool run_pci(struct bytes input)
{
    struct pci_access access = {read_register, write_register};
    unsigned capabilities = 0;

    function_count = MIN(input.size / sizeof *functions, (size_t)FUNCTIONS_MAX);
    bytes_copy(functions, bytes_first(input, sizeof functions));
    machine.pci = (struct machine_pci){.last_bus = 7, .memory32 = {0x20000000, 0x10000000, 0x1000000}};
    pci_scan(&access, &machine.pci, visit, &capabilities);
    return capabilities > 0;
}

static void sow_pci(void)
{
    static const struct function behind_a_bridge[] = {
        {0x0008, {~0u, ~0u}, {0x00011b36, [3] = 0x00010000}},
        {0x0100,
         {0x3fff, 0, 0xfff, ~0u, ~0u, ~0u},
         {0x10411af4, 0x00100000, [4] = 0xc, [13] = 0x40, [15] = 0x0100, 0x01100009, 0, 0x1000, 0x38}},
    };

    fuzz_seed(BYTES(behind_a_bridge, sizeof behind_a_bridge));
}

FUZZ_TARGET(pci, sow_pci, run_pci, 2000)
