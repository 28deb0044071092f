#include "kernel/memory/map.h"

#include "kernel/core.h"
#include "kernel/image.h"
#include "kernel/memory/lottery.h"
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

/* Each region has 16 TiB, and starts at a random place in the first half of that. RAM's has twice as much, and starts
 * in its first 16 TiB. The worker's addresses lie between that and the next. */
#define REGION_SIZE   (UINT64_C(1) << 44)
#define RAM_REGION    (1 * REGION_SIZE)
#define STACK_REGION  (5 * REGION_SIZE)
#define WINDOW_REGION (6 * REGION_SIZE)
#define IMAGE_REGION  (7 * REGION_SIZE)

/* A stack ends where its slot ends, and the rest of the slot is its guard: too wide for a frame to step over. */
#define STACK_SLOT_SIZE (256 * KIB)

/* Enough for the image, twice, and for the firmware's tables, which are mapped before we know where RAM is. */
#define EARLY_TABLES 40

/* No range of RAM needs more tables than this, and one for each GiB. */
#define TABLES_PER_RANGE 6

/* For stacks, devices and the worker: so many, one for each CPU, and one for each 2 MiB of RAM up to a limit. */
#define OTHER_TABLES       48
#define OTHER_TABLES_LIMIT 512

struct table {
    _Alignas(PAGE_SIZE) uint64_t entries[ENTRIES];
};

/* All tables come from two stocks, so that they can be locked. */
struct stock {
    uint64_t start; /* physical */
    size_t count;
    size_t used;
};

struct map_move map_move;

static struct table early_tables[EARLY_TABLES];
static struct stock early_stock;
static struct stock ram_stock;

static struct range image_range; /* physical */
static uintptr_t ram_start;

static struct spinlock lock;
static bool is_locked;
static uintptr_t first_stack_slot;
static uintptr_t next_stack_slot;
static uintptr_t next_in_window;

/* These two go by where the image is running, so they hold both before and after it moves. */
uint64_t virtual_to_physical(const volatile void *address)
{
    uintptr_t offset = (uintptr_t)address - (uintptr_t)image_start;

    return offset < range_size(image_range) ? image_range.start + offset : (uintptr_t)address - ram_start;
}

void *physical_to_virtual(uint64_t address)
{
    uint64_t offset = address - image_range.start;

    return (void *)(offset < range_size(image_range) ? (uintptr_t)image_start + offset : ram_start + address);
}

static struct table *table_in(const struct stock *stock, size_t index)
{
    return physical_to_virtual(stock->start + index * PAGE_SIZE);
}

static struct table *new_table(void)
{
    if (early_stock.used < early_stock.count)
        return table_in(&early_stock, early_stock.used++);
    if (ram_stock.used < ram_stock.count)
        return memset(table_in(&ram_stock, ram_stock.used++), 0, PAGE_SIZE);
    return NULL;
}

void *map_kernel_space(void)
{
    return physical_to_virtual(map_move.root);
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

/* Only ever fills empty entries, so no TLB needs flushing. Tables are mapped by pages, to be locked one by one. */
static bool map_range(struct table *space, uintptr_t address, struct range range, enum mapping mapping)
{
    if (is_locked)
        return false;
    while (range.start < range.end) {
        bool block =
            (address | range.start) % BLOCK_SIZE == 0 && range_size(range) >= BLOCK_SIZE && mapping != MAPPING_TABLES;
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

static void map_or_panic(struct table *space, uintptr_t distance, struct range range, enum mapping mapping)
{
    if (!map_range(space, range.start + distance, range, mapping))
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
    if (start + range_size(pages) <= WINDOW_REGION + REGION_SIZE) {
        next_in_window = start + range_size(pages);
        mapped = map_range(map_kernel_space(), start, pages, mapping);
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
    mapped = map_range(map_kernel_space(), top - count * PAGE_SIZE,
                       range_of(virtual_to_physical(memory), count * PAGE_SIZE), MAPPING_DATA);
    spinlock_release(&lock);
    return mapped ? (void *)top : NULL;
}

void *map_new_space(void)
{
    struct table *space;

    spinlock_acquire(&lock);
    space = is_locked ? NULL : new_table();
    spinlock_release(&lock);
    return space;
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

static uint64_t *entry_of(const struct table *table)
{
    return find_entry(map_kernel_space(), (uintptr_t)table, LEVEL_PAGE, false);
}

static void lock_table(const struct table *table)
{
    *entry_of(table) = paging_leaf_entry(virtual_to_physical(table), MAPPING_CONSTANT, false);
}

static void flush_tlb(void *argument)
{
    (void)argument;
    paging_flush();
}

/* A table is locked by a write to another, which must not be locked yet. Those in RAM are mapped by early ones, and all
 * early ones by a single one of them, which goes last. */
void map_lock(void)
{
    const struct table *last = (const struct table *)ALIGN_DOWN(entry_of(early_tables), PAGE_SIZE);

    is_locked = true;
    if (ram_stock.used < ram_stock.count)
        pages_free(table_in(&ram_stock, ram_stock.used), ram_stock.count - ram_stock.used);
    for (size_t index = 0; index < ram_stock.used; index++)
        lock_table(table_in(&ram_stock, index));
    for (size_t index = 0; index < EARLY_TABLES; index++) {
        if (&early_tables[index] != last)
            lock_table(&early_tables[index]);
    }
    lock_table(last);
    paging_publish();
    core_run_on_all(flush_tlb, NULL);
}

static bool is_in_stack_slot(uintptr_t address)
{
    return address >= first_stack_slot && address < next_stack_slot;
}

bool map_is_stack(uintptr_t address)
{
    const uint64_t *entry =
        is_in_stack_slot(address) ? find_entry(map_kernel_space(), address, LEVEL_PAGE, false) : NULL;

    return entry && (*entry & PAGING_PRESENT);
}

bool map_is_stack_guard(uintptr_t address)
{
    return is_in_stack_slot(address) && !map_is_stack(address);
}

static uintptr_t draw_place(uintptr_t region, uint64_t span, size_t alignment)
{
    return region + ALIGN_DOWN(lottery_draw() % span, alignment);
}

/* One table must map all of early_tables: see map_lock. */
static uintptr_t draw_image_place(void)
{
    for (;;) {
        uintptr_t place = draw_place(IMAGE_REGION, REGION_SIZE / 2, PAGE_SIZE);
        uintptr_t tables = place + ((uintptr_t)early_tables - (uintptr_t)image_start);

        if (tables % BLOCK_SIZE + sizeof early_tables <= BLOCK_SIZE)
            return place;
    }
}

static void map_image_into(struct table *space, uintptr_t distance)
{
    map_or_panic(space, distance, (struct range){image_range.start, (uintptr_t)image_code_end}, MAPPING_CODE);
    map_or_panic(space, distance, (struct range){(uintptr_t)image_code_end, (uintptr_t)image_data}, MAPPING_CONSTANT);
    map_or_panic(space, distance, (struct range){(uintptr_t)image_data, image_range.end}, MAPPING_TABLES);
}

/* The compiler takes a symbol's address to be constant, and would work it out again after the move. */
static uint64_t address_now(const void *symbol)
{
    __asm__ volatile("" : "+r"(symbol));
    return (uintptr_t)symbol;
}

void map_image(void)
{
    struct table *root;
    struct table *bridge;

    image_range = (struct range){address_now(image_start), address_now(image_end)};
    early_stock.start = address_now(early_tables);
    early_stock.count = EARLY_TABLES;
    root = new_table();
    bridge = new_table();

    lottery_stir_cpu();
    ram_start = draw_place(RAM_REGION, REGION_SIZE, BLOCK_SIZE);
    next_stack_slot = first_stack_slot = draw_place(STACK_REGION, REGION_SIZE / 2, PAGE_SIZE);
    next_in_window = draw_place(WINDOW_REGION, REGION_SIZE / 2, PAGE_SIZE);
    map_move.distance = draw_image_place() - image_range.start;
    map_move.bridge = (uintptr_t)bridge;
    map_move.root = (uintptr_t)root;

    map_image_into(root, map_move.distance);
    for (size_t index = 0; index < ENTRIES; index++)
        bridge->entries[index] = root->entries[index];
    map_image_into(bridge, 0);
}

/* RAM cannot be touched until it is mapped, so the tables that map it come from a piece that is mapped first. The page
 * allocator gets that piece and hands it straight back, so that it can later be given what was not used. */
static void set_tables_aside(struct ranges *free, unsigned cpu_count)
{
    uint64_t blocks = ranges_total(free) / BLOCK_SIZE;
    size_t count = blocks / ENTRIES + free->count * TABLES_PER_RANGE + OTHER_TABLES + cpu_count +
                   MIN(blocks, (uint64_t)OTHER_TABLES_LIMIT);

    for (unsigned index = free->count; index-- > 0;) {
        struct range range = pages_within(free->at[index]);

        if (range_size(range) >= count * PAGE_SIZE) {
            range.start = range.end - count * PAGE_SIZE;
            ranges_remove(free, range);
            map_or_panic(map_kernel_space(), ram_start, range, MAPPING_TABLES);
            pages_add(physical_to_virtual(range.start), count);
            ram_stock.count = pages_free_count();
            ram_stock.start = virtual_to_physical(pages_alloc(ram_stock.count));
            return;
        }
    }
    panic("the loader reported no free memory");
}

void map_ram(const struct machine *machine)
{
    struct ranges free = machine_free_ram(machine);

    ranges_remove(&free, image_range);
    ranges_remove(&free, range_of(0, MAP_NULL_GUARD_SIZE));
    ranges_remove(&free, (struct range){REGION_SIZE, PHYSICAL_LIMIT});
    set_tables_aside(&free, machine->cpu_count);

    for (unsigned index = 0; index < free.count; index++) {
        struct range range = pages_within(free.at[index]);

        map_or_panic(map_kernel_space(), ram_start, range, MAPPING_HEAP);
        pages_add(physical_to_virtual(range.start), range_size(range) / PAGE_SIZE);
    }
}
