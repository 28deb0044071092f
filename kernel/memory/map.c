#include "kernel/memory/map.h"

#include "kernel/image.h"
#include "kernel/memory/pages.h"
#include "kernel/memory/paging.h"
#include "kernel/panic.h"
#include "kernel/spinlock.h"

#define ENTRIES     512
#define INDEX_BITS  9
#define PAGE_BITS   12
#define LEVEL_PAGE  0
#define LEVEL_BLOCK 1
#define LEVEL_TOP   3
#define BLOCK_SIZE  (ENTRIES * PAGE_SIZE)

/* A stack ends where its slot ends, and the rest of the slot is its guard: too wide for a frame to step over. */
#define STACKS_START    UINT64_C(0x500000000000)
#define STACK_SLOT_SIZE (256 * KIB)
#define WINDOW_START    UINT64_C(0x600000000000)
#define WINDOW_END      UINT64_C(0x700000000000)

/* Enough for the image and the firmware's tables, which are mapped before we know where RAM is. */
#define EARLY_TABLES 24

/* No range of RAM needs more tables than this, and one for each GiB. */
#define TABLES_PER_RANGE 6

struct table {
    _Alignas(PAGE_SIZE) uint64_t entries[ENTRIES];
};

static struct table root;
static struct table early_tables[EARLY_TABLES];

static struct spinlock lock;
static struct table *spare_tables; /* zeroed, and used before the page allocator is asked */
static size_t spare_table_count;
static uintptr_t next_stack_slot = STACKS_START;
static uintptr_t next_in_window = WINDOW_START;

static struct table *new_table(void)
{
    if (spare_table_count == 0)
        return pages_alloc_zeroed(1);
    return &spare_tables[--spare_table_count];
}

/* NULL if a table on the way is missing, and may not or cannot be made. No block may be in the way. */
static uint64_t *find_entry(struct table *table, uintptr_t address, unsigned wanted_level, bool make_tables)
{
    for (unsigned level = LEVEL_TOP;; level--) {
        uint64_t *entry = &table->entries[(address >> (PAGE_BITS + level * INDEX_BITS)) % ENTRIES];

        if (level == wanted_level)
            return entry;
        if (!(*entry & PAGING_PRESENT)) {
            table = make_tables ? new_table() : NULL;
            if (!table)
                return NULL;
            paging_publish();
            *entry = paging_table_entry(virtual_to_physical(table));
        }
        table = physical_to_virtual(*entry & PAGING_ADDRESS);
    }
}

/* Only ever fills empty entries, so no TLB needs flushing. */
static bool map_range(struct table *space, uintptr_t address, struct range range, enum mapping mapping)
{
    while (range.start < range.end) {
        bool block = (address | range.start) % BLOCK_SIZE == 0 && range_size(range) >= BLOCK_SIZE;
        uint64_t *entry = find_entry(space, address, block ? LEVEL_BLOCK : LEVEL_PAGE, true);
        size_t step = block ? BLOCK_SIZE : PAGE_SIZE;

        if (!entry)
            return false;
        *entry = paging_leaf_entry(range.start, mapping, block);
        address += step;
        range.start += step;
    }
    paging_publish();
    return true;
}

static void map_in_place(struct range range, enum mapping mapping)
{
    if (!map_range(&root, (uintptr_t)physical_to_virtual(range.start), range, mapping))
        panic("no memory is left for page tables");
}

static struct range pages_around(struct range range)
{
    return (struct range){ALIGN_DOWN(range.start, PAGE_SIZE), ALIGN_UP(range.end, PAGE_SIZE)};
}

static struct range pages_within(struct range range)
{
    uint64_t start = ALIGN_UP(range.start, PAGE_SIZE);

    return (struct range){start, MAX(start, ALIGN_DOWN(range.end, PAGE_SIZE))};
}

static void *map_in_window(uint64_t address, size_t size, enum mapping mapping)
{
    struct range wanted = range_of(address, size);
    struct range pages = pages_around(wanted);
    uintptr_t start;
    bool mapped = false;

    if (size == 0 || range_size(wanted) != size)
        return NULL;

    spinlock_acquire(&lock);
    start = next_in_window + PAGE_SIZE;
    if (range_size(pages) >= BLOCK_SIZE)
        start += (pages.start - start) % BLOCK_SIZE; /* so that blocks can be used */
    if (start + range_size(pages) <= WINDOW_END) {
        next_in_window = start + range_size(pages);
        mapped = map_range(&root, start, pages, mapping);
    }
    spinlock_release(&lock);
    return mapped ? (void *)(start + address % PAGE_SIZE) : NULL;
}

volatile void *map_device(uint64_t address, size_t size)
{
    return map_in_window(address, size, MAPPING_DEVICE);
}

static struct bytes view_firmware(struct physical_memory *memory, uint64_t address, size_t size)
{
    const void *start = map_in_window(address, size, MAPPING_CONSTANT);

    (void)memory;
    return start ? BYTES(start, size) : NO_BYTES;
}

struct physical_memory map_firmware = {view_firmware};

void *map_stack(size_t size)
{
    size_t count = pages_for(size);
    void *memory = pages_alloc(count);
    uintptr_t top;
    bool mapped;

    ASSERT(size <= STACK_SLOT_SIZE / 2);
    if (!memory)
        return NULL;

    /* After a failure some of the pages may be mapped, so they are not given back. */
    spinlock_acquire(&lock);
    next_stack_slot += STACK_SLOT_SIZE;
    top = next_stack_slot;
    mapped = map_range(&root, top - count * PAGE_SIZE, range_of(virtual_to_physical(memory), count * PAGE_SIZE),
                       MAPPING_DATA);
    spinlock_release(&lock);
    return mapped ? (void *)top : NULL;
}

bool map_into(void *space, uintptr_t address, const void *memory, size_t size, enum mapping mapping)
{
    bool mapped;

    ASSERT((address | (uintptr_t)memory | size) % PAGE_SIZE == 0);
    spinlock_acquire(&lock);
    mapped = map_range(space, address, range_of(virtual_to_physical(memory), size), mapping);
    spinlock_release(&lock);
    return mapped;
}

static bool is_in_stack_slot(uintptr_t address)
{
    return address >= STACKS_START && address < next_stack_slot;
}

bool map_is_stack(uintptr_t address)
{
    const uint64_t *entry = is_in_stack_slot(address) ? find_entry(&root, address, LEVEL_PAGE, false) : NULL;

    return entry && (*entry & PAGING_PRESENT);
}

bool map_is_stack_guard(uintptr_t address)
{
    return is_in_stack_slot(address) && !map_is_stack(address);
}

uint64_t map_root(void)
{
    return virtual_to_physical(&root);
}

static struct range image_part(const char *start, const char *end)
{
    return (struct range){virtual_to_physical(start), virtual_to_physical(end)};
}

void map_image(void)
{
    spare_tables = early_tables;
    spare_table_count = EARLY_TABLES;
    map_in_place(image_part(image_start, image_code_end), MAPPING_CODE);
    map_in_place(image_part(image_code_end, image_data), MAPPING_CONSTANT);
    map_in_place(image_part(image_data, image_end), MAPPING_DATA);
}

/* RAM cannot be touched until it is mapped, so the tables that map it come from a piece that is mapped first. */
static void set_tables_aside(struct ranges *free)
{
    size_t count = ranges_total(free) / (ENTRIES * BLOCK_SIZE) + free->count * TABLES_PER_RANGE;
    size_t size = count * PAGE_SIZE;

    for (unsigned index = free->count; index-- > 0;) {
        struct range range = pages_within(free->at[index]);

        if (range_size(range) >= size) {
            range.start = range.end - size;
            ranges_remove(free, range);
            map_in_place(range, MAPPING_DATA);
            spare_tables = memset(physical_to_virtual(range.start), 0, size);
            spare_table_count = count;
            return;
        }
    }
    panic("the loader reported no free memory");
}

void map_ram(const struct machine *machine)
{
    struct ranges free = machine_free_ram(machine);

    ranges_remove(&free, image_part(image_start, image_end));
    ranges_remove(&free, range_of(0, MAP_NULL_GUARD_SIZE));
    ranges_remove(&free, (struct range){STACKS_START, PHYSICAL_LIMIT});
    set_tables_aside(&free);

    for (unsigned index = 0; index < free.count; index++) {
        struct range range = pages_within(free.at[index]);

        map_in_place(range, MAPPING_DATA);
        pages_add(physical_to_virtual(range.start), range_size(range) / PAGE_SIZE);
    }
}
