#include "kernel/drivers/pci/bus.h"

#define FUNCTIONS 8

#define REGISTER_IDS          0x00
#define REGISTER_HEADER       0x0c
#define REGISTER_BARS         0x10
#define REGISTER_CAPABILITIES 0x34
#define REGISTER_INTERRUPT    0x3c

#define HEADER_TYPE_MASK     0x007f0000u
#define HEADER_TYPE_DEVICE   0x00000000u
#define HEADER_TYPE_BRIDGE   0x00010000u
#define HEADER_MULTIFUNCTION 0x00800000u

#define COMMAND_IO              0x0001u
#define STATUS_HAS_CAPABILITIES 0x00100000u /* in the command's register */
#define CAPABILITIES_START      0x40
#define CAPABILITIES_MAX        ((PCI_CONFIG_SIZE - CAPABILITIES_START) / 4)

#define BAR_IO        0x1u
#define BAR_TYPE_MASK 0x6u
#define BAR_TYPE_64   0x4u
#define BAR_FLAGS     0xfu

#define BRIDGE_BARS                2
#define BRIDGE_BUSES               0x18
#define BRIDGE_IO_WINDOW           0x1c
#define BRIDGE_MEMORY_WINDOW       0x20
#define BRIDGE_PREFETCHABLE_WINDOW 0x24
#define BRIDGE_WINDOW_GRANULE      ((uint64_t)MIB)
#define BRIDGE_IO_CLOSED           0x000000f0u /* a base above its limit */
#define BRIDGE_MEMORY_CLOSED       0x0000fff0u

struct bar {
    uint64_t address; /* on the bus */
    uint64_t size;    /* 0 unless it is for memory */
    unsigned registers;
};

struct scan {
    struct pci_access *access;
    const struct machine_pci *host;
    pci_visitor *visit;
    void *context;
    bool seen[PCI_BUSES];

    /* Everything goes into the 32-bit window, which takes any kind of memory BAR. */
    bool assigns;
    unsigned last_bus;
    struct range unassigned;
};

/* How INTx travels from a bus to the first one: each bridge rotates the pins by the slot. */
struct route {
    bool is_root;
    uint8_t root_slot;
    unsigned rotation;
};

void pci_change_command(const struct pci_function *function, uint16_t set, uint16_t clear)
{
    /* The upper half is the status, where writing zeros changes nothing. */
    pci_write(function, PCI_COMMAND, (uint16_t)((pci_read(function, PCI_COMMAND) & ~clear) | set));
}

static uint32_t writable_bits(const struct pci_function *function, unsigned offset)
{
    uint32_t original = pci_read(function, offset);
    uint32_t bits;

    pci_write(function, offset, UINT32_MAX);
    bits = pci_read(function, offset);
    pci_write(function, offset, original);
    return bits;
}

/* The function must not be decoding addresses, since its BAR moves for a moment. */
static struct bar measure_bar(const struct pci_function *function, unsigned index, unsigned bar_count)
{
    unsigned offset = REGISTER_BARS + 4 * index;
    uint32_t low = pci_read(function, offset);
    bool is_wide = (low & BAR_TYPE_MASK) == BAR_TYPE_64;
    struct bar bar = {.address = low & ~BAR_FLAGS, .registers = 1};
    uint64_t mask;

    if ((low & BAR_IO) || (is_wide && index + 1 == bar_count))
        return bar;

    mask = writable_bits(function, offset) & ~BAR_FLAGS;
    if (is_wide) {
        bar.address |= (uint64_t)pci_read(function, offset + 4) << 32;
        mask |= (uint64_t)writable_bits(function, offset + 4) << 32;
        bar.registers = 2;
    }
    bar.size = mask & -mask;
    return bar;
}

static uint64_t to_cpu_address(const struct machine_pci *host, uint64_t address)
{
    const struct pci_window *windows[] = {&host->memory32, &host->memory64};

    for (size_t i = 0; i < ARRAY_SIZE(windows); i++) {
        if (address - windows[i]->bus_address < windows[i]->size)
            return address - windows[i]->bus_address + windows[i]->cpu_address;
    }
    return address;
}

void pci_enable(struct pci_function *function)
{
    struct bar bar;

    pci_change_command(function, 0, COMMAND_IO | PCI_COMMAND_MEMORY);
    for (unsigned i = 0; i < PCI_BARS; i += bar.registers) {
        bar = measure_bar(function, i, PCI_BARS);
        if (bar.address != 0)
            function->bars[i] = range_of(to_cpu_address(function->host, bar.address), bar.size);
    }
    pci_change_command(function, PCI_COMMAND_MEMORY | PCI_COMMAND_BUS_MASTER | PCI_COMMAND_INTX_DISABLE, 0);
}

uint64_t pci_bar_address(const struct pci_function *function, unsigned bar, uint64_t offset, uint64_t size)
{
    uint64_t bar_size = bar < PCI_BARS ? range_size(function->bars[bar]) : 0;

    return offset < bar_size && size <= bar_size - offset ? function->bars[bar].start + offset : 0;
}

bool pci_next_capability(const struct pci_function *function, uint8_t kind, unsigned size,
                         struct pci_capability *cursor)
{
    if (!(pci_read(function, PCI_COMMAND) & STATUS_HAS_CAPABILITIES))
        return false;

    while (cursor->steps < CAPABILITIES_MAX) {
        uint32_t next =
            cursor->offset ? pci_read(function, cursor->offset) >> 8 : pci_read(function, REGISTER_CAPABILITIES);
        uint8_t offset = (uint8_t)ALIGN_DOWN(next, 4);

        if (offset < CAPABILITIES_START)
            return false;
        cursor->offset = offset;
        cursor->steps++;
        if ((uint8_t)pci_read(function, offset) == kind && offset + size <= PCI_CONFIG_SIZE)
            return true;
    }
    return false;
}

/* A BAR that does not fit stays at 0, where nothing reaches it. */
static void assign_bars(struct scan *scan, const struct pci_function *function, unsigned bar_count)
{
    struct bar bar;

    for (unsigned i = 0; i < bar_count; i += bar.registers) {
        uint64_t address;

        bar = measure_bar(function, i, bar_count);
        if (bar.size == 0 || bar.size > range_size(scan->unassigned))
            continue;
        address = ALIGN_UP(scan->unassigned.start, bar.size);
        if (address + bar.size > scan->unassigned.end)
            continue;
        pci_write(function, REGISTER_BARS + 4 * i, (uint32_t)address);
        scan->unassigned.start = address + bar.size;
    }
}

static void scan_bus(struct scan *scan, unsigned bus, struct route route);

static uint64_t next_window_edge(struct scan *scan)
{
    scan->unassigned.start = ALIGN_UP(scan->unassigned.start, BRIDGE_WINDOW_GRANULE);
    return scan->unassigned.start;
}

static void set_buses(const struct pci_function *bridge, unsigned secondary, unsigned subordinate)
{
    pci_write(bridge, BRIDGE_BUSES, subordinate << 16 | secondary << 8 | bridge->id >> 8);
}

/* Depth first, so that what lies behind a bridge has consecutive buses and addresses. */
static void assign_behind_bridge(struct scan *scan, const struct pci_function *bridge, struct route route)
{
    unsigned secondary;
    uint64_t start;
    uint64_t end;

    if (scan->last_bus >= scan->host->last_bus)
        return;
    assign_bars(scan, bridge, BRIDGE_BARS);
    secondary = ++scan->last_bus;
    set_buses(bridge, secondary, scan->host->last_bus);

    start = next_window_edge(scan);
    scan_bus(scan, secondary, route);
    end = next_window_edge(scan);

    set_buses(bridge, secondary, scan->last_bus);
    pci_write(bridge, BRIDGE_IO_WINDOW, BRIDGE_IO_CLOSED);
    pci_write(bridge, BRIDGE_PREFETCHABLE_WINDOW, BRIDGE_MEMORY_CLOSED);
    pci_write(bridge, BRIDGE_MEMORY_WINDOW,
              start == end ? BRIDGE_MEMORY_CLOSED : (uint32_t)((end - BRIDGE_WINDOW_GRANULE) | start >> 16));
}

static uint8_t secondary_bus(const struct pci_function *bridge)
{
    return (uint8_t)(pci_read(bridge, BRIDGE_BUSES) >> 8);
}

static void scan_function(struct scan *scan, struct pci_function *function, struct route route)
{
    uint32_t type = pci_read(function, REGISTER_HEADER) & HEADER_TYPE_MASK;
    uint32_t interrupt = pci_read(function, REGISTER_INTERRUPT);
    uint8_t pin = (uint8_t)(interrupt >> 8);
    uint8_t slot = function->id / FUNCTIONS % PCI_SLOTS;

    route = route.is_root ? (struct route){.root_slot = slot}
                          : (struct route){.root_slot = route.root_slot, .rotation = route.rotation + slot};

    if (type == HEADER_TYPE_BRIDGE) {
        if (scan->assigns)
            assign_behind_bridge(scan, function, route);
        else
            scan_bus(scan, secondary_bus(function), route);
        pci_change_command(function, PCI_COMMAND_MEMORY | PCI_COMMAND_BUS_MASTER, 0);
    } else if (type == HEADER_TYPE_DEVICE) {
        if (scan->assigns)
            assign_bars(scan, function, PCI_BARS);
        function->root_slot = route.root_slot;
        function->root_pin = pin >= 1 && pin <= PCI_PINS ? (pin - 1 + route.rotation) % PCI_PINS + 1 : 0;
        function->firmware_line = (uint8_t)interrupt;
        scan->visit(function, scan->context);
    }
}

/* Finds the first function that is there, from `*index` on in the bus, and leaves `*index` after it. */
static bool next_function(const struct scan *scan, unsigned bus, unsigned *index, struct pci_function *function)
{
    while (*index < PCI_SLOTS * FUNCTIONS) {
        uint32_t ids;
        bool is_there;

        *function = (struct pci_function){.access = scan->access, .host = scan->host, .id = bus << 8 | *index};
        ids = pci_read(function, REGISTER_IDS);
        function->vendor = (uint16_t)ids;
        function->device = (uint16_t)(ids >> 16);
        is_there = function->vendor != UINT16_MAX && function->vendor != 0;

        if (*index % FUNCTIONS == 0 && !(is_there && (pci_read(function, REGISTER_HEADER) & HEADER_MULTIFUNCTION)))
            *index += FUNCTIONS;
        else
            *index += 1;
        if (is_there)
            return true;
    }
    return false;
}

static void scan_bus(struct scan *scan, unsigned bus, struct route route)
{
    struct pci_function function;

    if (bus < scan->host->first_bus || bus > scan->host->last_bus || scan->seen[bus])
        return;
    scan->seen[bus] = true;
    for (unsigned index = 0; next_function(scan, bus, &index, &function);)
        scan_function(scan, &function, route);
}

static bool is_configured(const struct pci_function *function)
{
    if ((pci_read(function, REGISTER_HEADER) & HEADER_TYPE_MASK) == HEADER_TYPE_BRIDGE)
        return secondary_bus(function) != 0;
    for (unsigned i = 0; i < PCI_BARS; i++) {
        if (pci_read(function, REGISTER_BARS + 4 * i) & ~BAR_FLAGS)
            return true;
    }
    return false;
}

/* Firmware that did any of the work did all of it, and its screen may be in a BAR that must not move. */
static bool firmware_has_assigned(const struct scan *scan)
{
    struct pci_function function;

    for (unsigned index = 0; next_function(scan, scan->host->first_bus, &index, &function);) {
        if (is_configured(&function))
            return true;
    }
    return false;
}

void pci_scan(struct pci_access *access, const struct machine_pci *host, pci_visitor *visit, void *context)
{
    struct range window = range_of(host->memory32.bus_address, host->memory32.size);
    struct scan scan = {
        .access = access,
        .host = host,
        .visit = visit,
        .context = context,
        .last_bus = host->first_bus,
        .unassigned.start = MAX(window.start, BRIDGE_WINDOW_GRANULE), /* since a BAR at 0 is unassigned */
        .unassigned.end = ALIGN_DOWN(MIN(window.end, UINT64_C(1) << 32), BRIDGE_WINDOW_GRANULE),
    };

    scan.assigns = scan.unassigned.start < scan.unassigned.end && !firmware_has_assigned(&scan);
    scan_bus(&scan, host->first_bus, (struct route){.is_root = true});
}
