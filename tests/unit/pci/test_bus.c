#include "kernel/drivers/pci/bus.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

#define REGISTERS    (PCI_CONFIG_SIZE / 4)
#define WINDOW_START 0x10000000u
#define CPU_OFFSET   UINT64_C(0x500000000)

/* Registers, by index. */
enum {
    IDS = 0,
    COMMAND = 1,
    HEADER = 3,
    BAR0 = 4,
    BUSES = 6,
    MEMORY_WINDOW = 8,
    CAPABILITIES = 13,
    INTERRUPT = 15,
};

struct node {
    const struct node *parent;
    uint8_t place; /* slot << 3 | function */
    uint32_t values[REGISTERS];
    uint32_t writable[REGISTERS];
};

static struct node nodes[16];
static unsigned node_count;
static struct machine_pci host;
static struct pci_function found[16];
static unsigned found_count;

static unsigned bus_of(const struct node *node)
{
    return node->parent ? (uint8_t)(node->parent->values[BUSES] >> 8) : 0;
}

static bool is_reached(const struct node *node, unsigned bus)
{
    const struct node *bridge = node->parent;

    return !bridge || (bus_of(node) != 0 && bus <= (uint8_t)(bridge->values[BUSES] >> 16) && is_reached(bridge, bus));
}

static struct node *node_at(uint16_t id)
{
    for (struct node *node = nodes; node < nodes + node_count; node++) {
        if (id == (bus_of(node) << 8 | node->place) && is_reached(node, id >> 8))
            return node;
    }
    return NULL;
}

static uint32_t read_register(struct pci_access *access, uint16_t id, uint8_t offset)
{
    (void)access;
    require(offset % 4 == 0 && id >> 8 <= host.last_bus);
    return node_at(id) ? node_at(id)->values[offset / 4] : UINT32_MAX;
}

static void write_register(struct pci_access *access, uint16_t id, uint8_t offset, uint32_t value)
{
    struct node *node = node_at(id);

    (void)access;
    require(node);
    require(value != UINT32_MAX || !(node->values[COMMAND] & PCI_COMMAND_MEMORY));
    node->values[offset / 4] ^= (node->values[offset / 4] ^ value) & node->writable[offset / 4];
}

static struct pci_access model = {read_register, write_register};

static void start(void)
{
    node_count = 0;
    host = (struct machine_pci){.last_bus = 15, .memory32 = {WINDOW_START + CPU_OFFSET, WINDOW_START, 64 * MIB}};
}

static struct node *add_node(const struct node *parent, unsigned slot)
{
    nodes[node_count] = (struct node){.parent = parent, .place = slot << 3, .values[IDS] = 0x1af4 | node_count << 16};
    nodes[node_count].writable[COMMAND] = 0xffff;
    return &nodes[node_count++];
}

/* With a 32-bit BAR 0, an I/O BAR 1 and a 64-bit BAR 4. */
static struct node *add_device(const struct node *parent, unsigned slot, uint64_t wide_size)
{
    struct node *node = add_node(parent, slot);

    node->writable[BAR0] = 0xfffff000;
    node->values[BAR0 + 1] = 1;
    node->writable[BAR0 + 1] = 0xffffffe0;
    node->values[BAR0 + 4] = 0xc;
    node->writable[BAR0 + 4] = (uint32_t)-wide_size;
    node->writable[BAR0 + 5] = (uint32_t)(-wide_size >> 32);
    node->values[INTERRUPT] = 0x010b;
    return node;
}

static struct node *add_bridge(const struct node *parent, unsigned slot)
{
    struct node *node = add_node(parent, slot);

    node->values[HEADER] = 0x00010000;
    node->writable[BUSES] = 0x00ffffff;
    node->writable[MEMORY_WINDOW] = 0xfff0fff0;
    return node;
}

static void keep(const struct pci_function *function, void *context)
{
    (void)context;
    require(found_count < ARRAY_SIZE(found));
    found[found_count++] = *function;
}

static void scan(void)
{
    found_count = 0;
    pci_scan(&model, &host, keep, NULL);
    for (unsigned i = 0; i < found_count; i++)
        pci_enable(&found[i]);
}

static bool forwards(const struct node *bridge, struct range bar)
{
    uint32_t window = bridge->values[MEMORY_WINDOW];

    return (bridge->values[COMMAND] & 6) == 6 && bar.start - CPU_OFFSET >= window << 16 &&
           bar.end - CPU_OFFSET <= (window & 0xfff00000) + MIB;
}

static bool is_below(const struct node *node, const struct node *bridge)
{
    return node->parent && (node->parent == bridge || is_below(node->parent, bridge));
}

TEST(with_no_firmware_each_bar_is_aligned_apart_and_forwarded_by_just_its_own_bridges)
{
    struct node *bridges[4];
    struct range bars[10];

    start();
    add_device(NULL, 1, 16 * KIB);
    bridges[0] = add_bridge(NULL, 2);
    bridges[1] = add_bridge(bridges[0], 0);
    add_device(bridges[1], 3, 8 * MIB);
    add_device(bridges[0], 1, 16 * KIB);
    bridges[2] = add_bridge(NULL, 3); /* an empty root port */
    bridges[3] = add_bridge(NULL, 4);
    add_device(bridges[3], 0, 16 * KIB);
    add_device(NULL, 5, 16 * KIB);
    scan();

    assert_int_equal(found_count, 5);
    for (size_t i = 0; i < ARRAY_SIZE(bars); i++) {
        bars[i] = found[i / 2].bars[i % 2 * 4];
        require(range_size(bars[i]) >= 4 * KIB);
        assert_int_equal(bars[i].start % range_size(bars[i]), 0);
        assert_in_range(bars[i].start - CPU_OFFSET, WINDOW_START, WINDOW_START + 64 * MIB);
        for (size_t j = 0; j < i; j++)
            assert_true(bars[j].end <= bars[i].start || bars[i].end <= bars[j].start);
        for (size_t j = 0; j < ARRAY_SIZE(bridges); j++)
            assert_int_equal(forwards(bridges[j], bars[i]), is_below(&nodes[found[i / 2].device], bridges[j]));
    }
    assert_int_equal(range_size(found[0].bars[1]), 0);
    assert_int_equal(found[1].root_slot, 2);
    assert_int_equal(found[1].root_pin, 4);
}

TEST(what_does_not_fit_is_left_out)
{
    start();
    host.last_bus = 1;
    add_device(NULL, 1, UINT64_C(1) << 63);
    add_device(NULL, 2, 128 * MIB);
    add_device(add_bridge(NULL, 3), 0, 16 * KIB);
    add_device(add_bridge(NULL, 4), 0, 16 * KIB);
    scan();

    assert_int_equal(found_count, 3);
    assert_int_equal(pci_bar_address(&found[0], 4, 0, 1), 0);
    assert_int_equal(pci_bar_address(&found[1], 4, 0, 1), 0);
    assert_int_not_equal(pci_bar_address(&found[2], 4, 0, 16 * KIB), 0);
    assert_int_equal(pci_bar_address(&found[2], 4, 1, 16 * KIB), 0);
    assert_int_equal(pci_bar_address(&found[2], 4, 8, UINT64_MAX), 0);
    assert_int_equal(pci_bar_address(&found[2], 200, 0, 1), 0);
}

TEST(what_firmware_assigned_stays_and_a_loop_of_bridges_ends)
{
    struct node *bridge;
    struct node *device;

    start();
    bridge = add_bridge(NULL, 1);
    bridge->values[BUSES] = 0x090900;
    add_bridge(bridge, 1)->values[BUSES] = 0x090909;
    device = add_device(bridge, 0, 16 * KIB);
    device->values[COMMAND] = PCI_COMMAND_MEMORY;
    device->values[BAR0 + 5] = 0x80;
    scan();

    assert_int_equal(found_count, 1);
    assert_int_equal(found[0].id, 0x900);
    assert_int_equal(found[0].firmware_line, 11);
    assert_int_equal(pci_bar_address(&found[0], 4, 0, 4), UINT64_C(0x8000000000));
    assert_int_equal(pci_bar_address(&found[0], 0, 0, 4), 0);
}

TEST(further_functions_count_only_in_a_slot_that_says_it_has_them)
{
    start();
    add_device(NULL, 1, 16 * KIB);
    add_device(NULL, 1, 16 * KIB)->place += 1;
    add_device(NULL, 31, 16 * KIB)->values[HEADER] = 0x00800000;
    add_device(NULL, 31, 16 * KIB)->place += 7;
    scan();
    assert_int_equal(found_count, 3);
    assert_int_equal(found[2].id, 0xff);
}

static unsigned count_capabilities(uint8_t kind, unsigned size)
{
    struct pci_capability cursor = {0};
    unsigned count = 0;

    while (pci_next_capability(&found[0], kind, size, &cursor))
        count++;
    return count;
}

TEST(a_capability_walk_ends_and_stays_in_bounds)
{
    struct node *device;

    start();
    device = add_device(NULL, 1, 16 * KIB);
    device->values[CAPABILITIES] = 0x43;
    device->values[0x40 / 4] = 0x5009;
    device->values[0x50 / 4] = 0xfc11;
    device->values[0xfc / 4] = 0x1009; /* leads into the header */
    scan();
    assert_int_equal(count_capabilities(0x09, 4), 0);

    device->values[COMMAND] |= 0x00100000;
    assert_int_equal(count_capabilities(0x09, 4), 2);
    assert_int_equal(count_capabilities(0x09, 16), 1);

    device->values[0xfc / 4] = 0x4009;
    assert_int_equal(count_capabilities(0x05, 4), 0);
    assert_int_equal(count_capabilities(0x11, 4), 16);
}
