/* What a device tree says of an Arm machine. Every interrupt is taken to be the GIC's. */
#include "kernel/firmware/fdt.h"
#include "kernel/firmware/firmware.h"

#define GIC_CELLS      3
#define GIC_TYPE_SPI   0
#define GIC_TYPE_PPI   1
#define GIC_FIRST_PPI  16
#define GIC_FIRST_SPI  32
#define GIC_LINES      1020
#define GIC_FLAGS_EDGE 0x3

#define TIMER_VIRTUAL_INDEX 2

#define KEY_POWER       116
#define GPIO_ACTIVE_LOW 0x1
#define PL061_PINS      8

/* The first cell of a PCI address */
#define PCI_SPACE(cell)     ((cell) >> 24 & 0x3)
#define PCI_SPACE_IO        1
#define PCI_SPACE_MEMORY_32 2
#define PCI_SPACE_MEMORY_64 3
#define PCI_SLOT_SHIFT      11
#define PCI_BUS_SHIFT       16
#define ECAM_BUS_SHIFT      20

struct parse {
    struct machine *machine;
    bool ram_is_known;
    struct bytes console_name;
    uint32_t gic_address_cells;
    uint32_t gic_interrupt_cells;
    struct bytes power_key; /* its controller, pin and flags */
};

static bool is_compatible(const struct fdt_node *node, const char *name)
{
    return fdt_lists(node, "compatible", name);
}

static bool is_usable(const struct fdt_node *node)
{
    return node->parent && (fdt_property(node, "status").size == 0 || fdt_lists(node, "status", "okay") ||
                            fdt_lists(node, "status", "ok"));
}

static struct line read_line(const struct parse *parse, struct reader *in)
{
    uint32_t type = read_be32(in);
    uint64_t number = (uint64_t)read_be32(in) + (type == GIC_TYPE_PPI ? GIC_FIRST_PPI : GIC_FIRST_SPI);
    uint32_t flags = read_be32(in);

    fdt_read_cells(in, parse->gic_interrupt_cells - GIC_CELLS);
    if (in->failed || (type != GIC_TYPE_SPI && type != GIC_TYPE_PPI) || number >= GIC_LINES)
        return (struct line){0};
    return (struct line){.number = (uint32_t)number, .edge = flags & GIC_FLAGS_EDGE};
}

static struct line line_of(const struct parse *parse, const struct fdt_node *node, unsigned index)
{
    struct reader in = reader_of(fdt_property(node, "interrupts"));

    while (index-- > 0)
        read_line(parse, &in);
    return read_line(parse, &in);
}

static uint64_t number_of(const struct fdt_node *node, const char *name)
{
    struct reader in = reader_of(fdt_property(node, name));

    return fdt_read_cells(&in, in.left == sizeof(uint64_t) ? 2 : 1);
}

static void parse_chosen(struct parse *parse, const struct fdt_node *node)
{
    struct machine *machine = parse->machine;
    uint64_t start = number_of(node, "linux,initrd-start");
    uint64_t end = number_of(node, "linux,initrd-end");
    struct bytes path = fdt_property(node, "stdout-path");

    if (start < end && range_size(machine->module) == 0)
        machine->module = range_of(start, end - start);
    if (machine->command_line[0] == '\0')
        machine_set_command_line(machine, fdt_property(node, "bootargs"));
    machine_add_seed(machine, fdt_property(node, "rng-seed"));

    path = bytes_split(&path, '\0');
    path = bytes_split(&path, ':');
    while (path.size > 0)
        parse->console_name = bytes_split(&path, '/');
}

static void parse_gic(struct parse *parse, const struct fdt_node *node, unsigned version)
{
    struct machine_gic *gic = &parse->machine->gic;
    uint32_t regions = MIN(fdt_u32(node, "#redistributor-regions", 1), (uint32_t)RANGES_MAX);

    parse->gic_address_cells = fdt_u32(node, "#address-cells", 0);
    parse->gic_interrupt_cells = fdt_u32(node, "#interrupt-cells", GIC_CELLS);
    gic->version = version;
    gic->distributor = fdt_register(node, 0).start;
    if (version == 2) {
        gic->cpu_interface = fdt_register(node, 1).start;
        return;
    }
    for (uint32_t region = 1; region <= regions; region++)
        ranges_add(&gic->redistributors, fdt_register(node, region));
}

/* The first pass: what is needed to understand other nodes. */
static void visit_context(const struct fdt_node *node, void *context)
{
    struct parse *parse = context;

    if (!is_usable(node))
        return;
    if (!node->parent->parent && bytes_equal(node->name, BYTES_OF("chosen")))
        parse_chosen(parse, node);
    else if (is_compatible(node, "arm,gic-v3"))
        parse_gic(parse, node, 3);
    else if (is_compatible(node, "arm,cortex-a15-gic") || is_compatible(node, "arm,gic-400"))
        parse_gic(parse, node, 2);
    else if (is_compatible(node->parent, "gpio-keys") && fdt_u32(node, "linux,code", 0) == KEY_POWER)
        parse->power_key = fdt_property(node, "gpios");
}

static void parse_pci_windows(struct machine_pci *pci, const struct fdt_node *node)
{
    struct reader in = reader_of(fdt_property(node, "ranges"));

    while (in.left > 0) {
        uint32_t space = PCI_SPACE(read_be32(&in));
        struct pci_window window;

        window.bus_address = read_be64(&in);
        window.cpu_address = fdt_translate(node->parent, fdt_read_address(&in, node->parent));
        window.size = range_size(range_of(window.cpu_address, fdt_read_size(&in, node)));
        if (in.failed)
            return;
        if (space == PCI_SPACE_IO)
            pci->io = window;
        else if (space == PCI_SPACE_MEMORY_32)
            pci->memory32 = window;
        else if (space == PCI_SPACE_MEMORY_64)
            pci->memory64 = window;
    }
}

/* Devicetree Specification 0.4, 2.4.3 */
static struct line find_pci_route(const struct parse *parse, const struct fdt_node *node, uint32_t device, uint32_t pin)
{
    struct reader mask = reader_of(fdt_property(node, "interrupt-map-mask"));
    struct reader in = reader_of(fdt_property(node, "interrupt-map"));

    if (mask.left > 0) {
        device &= read_be32(&mask);
        read_skip(&mask, sizeof(uint64_t));
        pin &= read_be32(&mask);
    }
    while (in.left > 0) {
        bool matches = read_be32(&in) == device;
        struct line line;

        read_skip(&in, sizeof(uint64_t));
        matches &= read_be32(&in) == pin;
        read_skip(&in, sizeof(uint32_t)); /* the controller */
        fdt_read_cells(&in, parse->gic_address_cells);
        line = read_line(parse, &in);
        if (matches)
            return line;
    }
    return (struct line){0};
}

static void parse_pci(const struct parse *parse, const struct fdt_node *node)
{
    struct machine_pci *pci = &parse->machine->pci;
    struct range ecam = fdt_register(node, 0);
    struct reader buses = reader_of(fdt_property(node, "bus-range"));
    uint64_t first_bus = read_be32(&buses);
    uint64_t last_bus = buses.left > 0 ? read_be32(&buses) : UINT8_MAX;
    uint64_t bus_count = range_size(ecam) >> ECAM_BUS_SHIFT;

    if (pci->ecam != 0 || bus_count == 0 || first_bus > last_bus || last_bus > UINT8_MAX ||
        ecam.start <= first_bus << ECAM_BUS_SHIFT)
        return;
    pci->ecam = ecam.start - (first_bus << ECAM_BUS_SHIFT);
    pci->first_bus = (uint8_t)first_bus;
    pci->last_bus = (uint8_t)MIN(last_bus, first_bus + bus_count - 1);
    parse_pci_windows(pci, node);

    for (uint32_t slot = 0; slot < PCI_SLOTS; slot++) {
        uint32_t device = (uint32_t)pci->first_bus << PCI_BUS_SHIFT | slot << PCI_SLOT_SHIFT;

        for (uint32_t pin = 0; pin < PCI_PINS; pin++)
            pci->routes[slot][pin] = find_pci_route(parse, node, device, pin + 1);
    }
}

/* The one that /chosen names, or else the first. */
static void parse_uart(const struct parse *parse, const struct fdt_node *node, enum uart_kind kind)
{
    struct machine_uart uart = {
        .kind = kind,
        .address = fdt_register(node, 0).start,
        .register_shift = fdt_u32(node, "reg-shift", 0),
    };

    if (uart.address == 0 || uart.register_shift > 2)
        return;
    if (parse->machine->uart.kind == UART_NONE || bytes_equal(node->name, parse->console_name))
        parse->machine->uart = uart;
}

static void parse_gpio(const struct parse *parse, const struct fdt_node *node)
{
    struct reader key = reader_of(parse->power_key);
    uint32_t controller = read_be32(&key);
    uint32_t pin = read_be32(&key);
    uint32_t flags = read_be32(&key);

    if (key.failed || controller != fdt_u32(node, "phandle", 0) || pin >= PL061_PINS)
        return;
    parse->machine->power.button = (struct machine_button){
        .kind = BUTTON_PL061,
        .line = line_of(parse, node, 0),
        .address = fdt_register(node, 0).start,
        .mask = 1u << pin,
        .active_low = flags & GPIO_ACTIVE_LOW,
    };
}

static void parse_cpu(struct machine *machine, const struct fdt_node *node)
{
    struct reader in = reader_of(fdt_property(node, "reg"));
    uint64_t id = fdt_read_address(&in, node->parent);

    if (!in.failed)
        machine_add_cpu(machine, (struct machine_cpu){.id = id});
}

static void parse_memory(struct machine *machine, const struct fdt_node *node, bool reserved)
{
    struct range range;

    for (unsigned index = 0; range_size(range = fdt_register(node, index)) > 0; index++) {
        if (reserved)
            machine_reserve(machine, range);
        else
            ranges_add(&machine->ram, range);
    }
}

static void parse_compatible(const struct parse *parse, const struct fdt_node *node)
{
    struct machine *machine = parse->machine;
    struct range registers = fdt_register(node, 0);

    if (is_compatible(node, "virtio,mmio"))
        machine_add_virtio(machine,
                           (struct machine_virtio){registers.start, range_size(registers), line_of(parse, node, 0)});
    else if (is_compatible(node, "pci-host-ecam-generic"))
        parse_pci(parse, node);
    else if (is_compatible(node, "arm,pl011"))
        parse_uart(parse, node, UART_PL011);
    else if (is_compatible(node, "ns16550a") || is_compatible(node, "ns16550"))
        parse_uart(parse, node, UART_16550);
    else if (is_compatible(node, "arm,pl031"))
        machine->pl031 = registers.start;
    else if (is_compatible(node, "arm,pl061"))
        parse_gpio(parse, node);
    else if (is_compatible(node, "arm,gic-v3-its"))
        machine->gic.its = registers.start;
    else if (is_compatible(node, "arm,gic-v2m-frame"))
        machine->gic.v2m = registers.start;
    else if (is_compatible(node, "arm,armv8-timer"))
        machine->gic.timer_line = line_of(parse, node, TIMER_VIRTUAL_INDEX).number;
    else if (is_compatible(node, "arm,psci-0.2") || is_compatible(node, "arm,psci-1.0"))
        machine->psci = fdt_lists(node, "method", "smc") ? PSCI_SMC : PSCI_HVC;
}

static void visit_device(const struct fdt_node *node, void *context)
{
    const struct parse *parse = context;

    if (!is_usable(node))
        return;
    if (bytes_equal(node->parent->name, BYTES_OF("reserved-memory")))
        parse_memory(parse->machine, node, true);
    else if (fdt_lists(node, "device_type", "memory") && !parse->ram_is_known)
        parse_memory(parse->machine, node, false);
    else if (fdt_lists(node, "device_type", "cpu"))
        parse_cpu(parse->machine, node);
    else
        parse_compatible(parse, node);
}

static bool parse_reservations(struct machine *machine, struct reader in)
{
    for (;;) {
        uint64_t start = read_be64(&in);
        uint64_t size = read_be64(&in);

        if (size == 0)
            return !in.failed;
        machine_reserve(machine, range_of(start, size));
    }
}

bool device_tree_parse(struct machine *machine, struct physical_memory *memory)
{
    size_t size = fdt_size(physical_view(memory, machine->device_tree, FDT_HEADER_SIZE));
    struct parse parse = {.machine = machine, .ram_is_known = machine->ram.count > 0, .gic_interrupt_cells = GIC_CELLS};
    struct fdt tree;

    return fdt_open(&tree, physical_view(memory, machine->device_tree, size)) &&
           parse_reservations(machine, reader_of(tree.reservations)) && fdt_walk(&tree, visit_context, &parse) &&
           fdt_walk(&tree, visit_device, &parse);
}
