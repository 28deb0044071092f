/* GICv3's Interrupt Translation Service, which turns MSIs into LPIs (Arm IHI 0069, chapter 5).
 *
 * A device's id is its PCI requester id. Its event n goes to collection n, which is core n, as an LPI of its own.
 * The ITS is taken to see our caches, as a hypervisor's does.
 */
#include "kernel/arch/aarch64/arm.h"
#include "kernel/clock.h"
#include "kernel/io.h"
#include "kernel/memory/map.h"
#include "kernel/memory/pages.h"
#include "kernel/spinlock.h"

#define ITS_CONTROL     0x00000
#define ITS_TYPE        0x00008
#define ITS_QUEUE       0x00080
#define ITS_WRITTEN     0x00088
#define ITS_READ        0x00090
#define ITS_TABLE(n)    (0x00100 + 8 * (n))
#define ITS_TRANSLATER  0x10040
#define ITS_TABLES      8
#define ITS_ENABLED     0x1
#define TYPE_BY_ADDRESS (1u << 19) /* redistributors are named by address, not by number */

#define VALID              (UINT64_C(1) << 63)
#define ITS_CACHED         (UINT64_C(7) << 59 | 1u << 10)
#define TABLE_INDIRECT     (UINT64_C(1) << 62)
#define TABLE_KIND(value)  ((value) >> 56 & 0x7)
#define TABLE_ENTRY(value) (((value) >> 48 & 0x1f) + 1)
#define TABLE_FIXED_FIELDS UINT64_C(0x071f000000000000)
#define TABLE_PAGE_FIELD   0x300 /* 4, 16 or 64 KiB */
#define TABLE_PAGE_SHIFT   8
#define KIND_DEVICES       1
#define KIND_COLLECTIONS   4
#define TABLE_SIZE         (64 * KIB) /* a multiple of each page size */

#define GICR_PROPERTIES   0x70
#define GICR_PENDING      0x78
#define GICR_LPIS_ENABLED 0x1
#define GICR_CACHED       (7u << 7 | 1u << 10)
#define GICR_NUMBER(type) ((type) >> 8 & 0xffff)
#define PENDING_ALIGNMENT (64 * KIB)
#define TARGET_SHIFT      16

#define LPI_FIRST   8192
#define LPI_COUNT   8192
#define LPI_ID_BITS 14
#define LPI_ENABLED 0x3

#define EVENT_BITS        6
#define DEVICES_MAX       (LPI_COUNT / MAX_CORES)
#define COMMAND_TIMEOUT_S 10

_Static_assert(1 << EVENT_BITS == MAX_CORES, "a device has an event for each core");

enum opcode {
    COMMAND_SYNC = 0x05,
    COMMAND_MAP_DEVICE = 0x08,
    COMMAND_MAP_COLLECTION = 0x09,
    COMMAND_MAP_EVENT = 0x0a,
};

struct command {
    uint64_t words[4];
};

struct device {
    uint16_t requester;
    uint64_t mapped_cores;
};

static uint64_t its_address;
static volatile void *its;
static struct command *queue; /* one page */
static size_t queue_offset;
static uint8_t *properties;

static uint64_t *device_directory; /* NULL if the table has one level */
static size_t devices_per_part;
static size_t device_page_size;

static struct device devices[DEVICES_MAX];
static unsigned device_count;
static void *pending_tables[MAX_CORES];
static uint64_t targets[MAX_CORES];
static uint64_t mapped_collections;

static size_t page_size_of(uint64_t table_register)
{
    return MIN(PAGE_SIZE << 2 * ((table_register & TABLE_PAGE_FIELD) >> TABLE_PAGE_SHIFT), TABLE_SIZE);
}

/* An ITS keeps of the page size and the indirection only what it supports, so both are read back. */
static bool provide_table(unsigned index)
{
    uint64_t value = mmio_read64(its, ITS_TABLE(index));
    uint64_t kind = TABLE_KIND(value);
    uint64_t *memory;

    if (kind != KIND_DEVICES && kind != KIND_COLLECTIONS)
        return true;
    memory = pages_alloc_aligned(TABLE_SIZE / PAGE_SIZE, TABLE_SIZE);
    if (!memory)
        return false;

    value &= TABLE_FIXED_FIELDS | TABLE_PAGE_FIELD;
    mmio_write64(its, ITS_TABLE(index), value | (kind == KIND_DEVICES ? TABLE_INDIRECT : 0));
    value = mmio_read64(its, ITS_TABLE(index)) & (TABLE_FIXED_FIELDS | TABLE_PAGE_FIELD | TABLE_INDIRECT);
    mmio_write64(its, ITS_TABLE(index),
                 value | VALID | ITS_CACHED | virtual_to_physical(memory) | (TABLE_SIZE / page_size_of(value) - 1));

    if (kind == KIND_DEVICES) {
        device_directory = value & TABLE_INDIRECT ? memory : NULL;
        device_page_size = page_size_of(value);
        devices_per_part = (device_directory ? device_page_size : TABLE_SIZE) / TABLE_ENTRY(value);
    }
    return true;
}

bool its_init(uint64_t address)
{
    its_address = address;
    its = map_device(address, PAGE_SIZE);
    queue = pages_alloc_aligned(1, TABLE_SIZE);
    properties = pages_alloc(pages_for(LPI_COUNT));
    if (!its || !queue || !properties)
        return false;
    memset(properties, GIC_PRIORITY | LPI_ENABLED, LPI_COUNT);

    mmio_write32(its, ITS_CONTROL, 0);
    for (unsigned index = 0; index < ITS_TABLES; index++) {
        if (!provide_table(index))
            return false;
    }
    mmio_write64(its, ITS_QUEUE, VALID | ITS_CACHED | virtual_to_physical(queue));
    mmio_write64(its, ITS_WRITTEN, 0);
    mmio_write32(its, ITS_CONTROL, ITS_ENABLED);
    return devices_per_part > 0;
}

bool its_prepare_core(unsigned core)
{
    pending_tables[core] = pages_alloc_aligned(1, PENDING_ALIGNMENT);
    return pending_tables[core];
}

void its_init_core(unsigned core, volatile void *redistributor, uint64_t redistributor_address)
{
    bool by_address = mmio_read64(its, ITS_TYPE) & TYPE_BY_ADDRESS;

    targets[core] =
        by_address ? redistributor_address : GICR_NUMBER(mmio_read64(redistributor, GICR_TYPE)) << TARGET_SHIFT;
    mmio_write64(redistributor, GICR_PROPERTIES, virtual_to_physical(properties) | GICR_CACHED | (LPI_ID_BITS - 1));
    mmio_write64(redistributor, GICR_PENDING, virtual_to_physical(pending_tables[core]) | GICR_CACHED);
    mmio_write32(redistributor, GICR_CONTROL, mmio_read32(redistributor, GICR_CONTROL) | GICR_LPIS_ENABLED);
}

static bool run(enum opcode opcode, uint16_t requester, uint64_t second, uint64_t third)
{
    struct instant deadline = instant_plus_s(clock_now(), COMMAND_TIMEOUT_S);

    queue[queue_offset / sizeof *queue] = (struct command){{opcode | (uint64_t)requester << 32, second, third}};
    queue_offset = (queue_offset + sizeof *queue) % PAGE_SIZE;
    mmio_write64(its, ITS_WRITTEN, queue_offset);
    while (mmio_read64(its, ITS_READ) != queue_offset) {
        if (instant_reached(deadline, clock_now()))
            return false;
        spin_pause();
    }
    return true;
}

static bool make_room_for_device(uint16_t requester)
{
    size_t part = requester / devices_per_part;
    void *page;

    if (!device_directory)
        return part == 0;
    if (device_directory[part] & VALID)
        return true;
    page = pages_alloc_aligned(device_page_size / PAGE_SIZE, device_page_size);
    if (page)
        device_directory[part] = VALID | virtual_to_physical(page);
    return page;
}

static struct device *find_or_map_device(uint16_t requester)
{
    void *events;

    for (unsigned index = 0; index < device_count; index++) {
        if (devices[index].requester == requester)
            return &devices[index];
    }
    if (device_count == DEVICES_MAX || !make_room_for_device(requester))
        return NULL;

    /* After a timeout the ITS may yet use the page, so it is not given back. */
    events = pages_alloc_zeroed(1);
    if (!events || !run(COMMAND_MAP_DEVICE, requester, EVENT_BITS - 1, VALID | virtual_to_physical(events)))
        return NULL;
    devices[device_count].requester = requester;
    return &devices[device_count++];
}

bool its_route(uint16_t requester, unsigned core, struct msi *out)
{
    struct device *device = find_or_map_device(requester);
    uint64_t bit = UINT64_C(1) << core;
    uint64_t lpi;

    if (!device)
        return false;
    if (!(mapped_collections & bit) && !run(COMMAND_MAP_COLLECTION, 0, 0, VALID | targets[core] | core))
        return false;
    mapped_collections |= bit;

    lpi = LPI_FIRST + (uint64_t)(device - devices) * MAX_CORES + core;
    if (!(device->mapped_cores & bit) &&
        !(run(COMMAND_MAP_EVENT, requester, lpi << 32 | core, core) && run(COMMAND_SYNC, 0, 0, targets[core])))
        return false;
    device->mapped_cores |= bit;

    *out = (struct msi){its_address + ITS_TRANSLATER, core};
    return true;
}
