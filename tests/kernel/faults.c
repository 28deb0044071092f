/* Each function here must be stopped. The tests look for its name in the backtrace. */
#include "kernel/core.h"
#include "kernel/fiber.h"
#include "kernel/image.h"
#include "kernel/memory/freed.h"
#include "kernel/memory/map.h"
#include "kernel/memory/pages.h"
#include "kernel/memory/slab.h"
#include "kernel/panic.h"
#include "kernel/spinlock.h"
#include "tests/kernel/cases.h"

#if defined(__aarch64__)
#include "kernel/arch/aarch64/arm.h"
#endif

#define PROVOKES __attribute__((noinline, disable_tail_calls))

/* In the kernel's own address space, where there is otherwise nothing of user mode's. */
#define USER_DATA UINT64_C(0x400000000000)
#define USER_CODE (USER_DATA + PAGE_SIZE)

#define BLOCK_SIZE   64
#define CHECKED_SIZE 512 /* as docs/security.md says */
#define RUN_SIZE     (64 * KIB)

static struct fiber fiber;
static void *late_table;
static struct slab_heap slabs;
static struct heap *const heap = &slabs.heap;

/* Keeps the compiler from seeing what is wrong. */
static void *hide(const void *pointer)
{
    void *hidden;

    __asm__ volatile("" : "=r"(hidden) : "0"(pointer) : "memory");
    return hidden;
}

static PROVOKES void write_code(void)
{
    *(volatile char *)hide(image_start) = 0;
}

static PROVOKES void write_constant(void)
{
    *(volatile char *)hide("constant") = 0;
}

static PROVOKES void write_top_table(void)
{
    *(volatile uint64_t *)map_kernel_space() = 0;
}

static PROVOKES void write_late_table(void)
{
    *(volatile uint64_t *)late_table = 0;
}

static PROVOKES void read_user_data(void)
{
    (void)*(volatile char *)USER_DATA;
}

/* The jumps go unchecked, or they would be stopped before the MMU had its turn. */
static PROVOKES CALLS_UNCHECKED void jump_to_user_code(void)
{
    ((void (*)(void))USER_CODE)();
}

static PROVOKES CALLS_UNCHECKED void jump_to_data(void)
{
    ((void (*)(void))hide(image_data))();
}

static PROVOKES CALLS_UNCHECKED void jump_to_heap(void)
{
    ((void (*)(void))hide(pages_alloc_zeroed(1)))();
}

static PROVOKES void read_null(void)
{
    (void)*(volatile char *)hide(NULL);
}

static PROVOKES void overflow_stack(void)
{
    char frame[256];

    if (hide(frame))
        overflow_stack();
}

static PROVOKES void overflow_fiber(void);

static void enter_fiber(struct fiber *self)
{
    (void)self;
    overflow_fiber();
}

/* The first call moves to the fiber. */
static PROVOKES void overflow_fiber(void)
{
    static bool has_moved;
    char frame[256];

    if (!has_moved) {
        has_moved = true;
        fiber_run(&fiber);
    } else if (hide(frame)) {
        overflow_fiber();
    }
}

static PROVOKES void smash_stack(void)
{
    char frame[16];

    memset(hide(frame), 'x', sizeof frame + 2 * sizeof(uintptr_t));
}

static PROVOKES void run_nonsense(void)
{
#if defined(__x86_64__)
    __asm__ volatile("ud2");
#else
    __asm__ volatile("udf #0");
#endif
}

static PROVOKES void fail_assertion(void)
{
    ASSERT(hide(NULL));
}

static PROVOKES void call_mistyped(void)
{
    ((void (*)(int))hide(read_null))(0);
}

static PROVOKES void index_too_far(void)
{
    static volatile char array[4];

    array[(uintptr_t)hide((void *)sizeof array)] = 0;
}

static PROVOKES void add_too_much(void)
{
    static volatile int number = INT32_MAX;

    number = number + 1;
}

/* The block has a neighbour, so its slab stays in use. */
static volatile char *freed_block(size_t size)
{
    void *neighbour = heap_alloc(heap, size);
    void *block = heap_alloc(heap, size);

    ASSERT(neighbour && block);
    heap_free(heap, block);
    return block;
}

static PROVOKES void free_twice(void)
{
    void *other = heap_alloc(heap, BLOCK_SIZE);
    void *block = (void *)freed_block(BLOCK_SIZE);

    heap_free(heap, other);
    heap_free(heap, block);
}

static PROVOKES void free_run_twice(void)
{
    heap_free(heap, (void *)freed_block(RUN_SIZE));
}

/* The block's pages now hold a new slab, whose only block is live. */
static PROVOKES void free_stale(void)
{
    void *first = heap_alloc(heap, BLOCK_SIZE);
    void *second = heap_alloc(heap, BLOCK_SIZE);

    heap_free(heap, first);
    heap_free(heap, second);
    ASSERT(without_tag(heap_alloc(heap, BLOCK_SIZE)) == without_tag(first));
    heap_free(heap, second);
}

static PROVOKES void free_middle(void)
{
    heap_free(heap, (char *)heap_alloc(heap, BLOCK_SIZE) + BLOCK_SIZE / 2);
}

static PROVOKES void write_freed(void)
{
    freed_block(CHECKED_SIZE)[CHECKED_SIZE - 1] = 1;
    hide(heap_alloc(heap, CHECKED_SIZE));
}

static PROVOKES void write_freed_run(void)
{
    freed_block(RUN_SIZE)[CHECKED_SIZE - 1] = 1;
    hide(heap_alloc(heap, RUN_SIZE));
}

static PROVOKES void forge_free_list(void)
{
    *(void *volatile *)(void *)freed_block(BLOCK_SIZE) = image_data;
    hide(heap_alloc(heap, BLOCK_SIZE));
}

#if defined(__aarch64__)
/* These two fault even where a page has only one pair of tags. */
static PROVOKES void read_freed(void)
{
    defences_tag_heap();
    (void)*freed_block(BLOCK_SIZE);
}

static PROVOKES void overrun_block(void)
{
    defences_tag_heap();
    ((volatile char *)heap_alloc(heap, PAGE_SIZE))[PAGE_SIZE] = 1;
}

static void hijacked(void)
{
    panic("nothing stopped it");
}

/* As an overflow that leaves the stack guard alone would. A signature that happens to be all zeros would pass, once in
 * 2^15 boots. */
static PROVOKES void forge_return(void)
{
    void *volatile *frame = __builtin_frame_address(0);

    frame[1] = hide(hijacked);
}

static PROVOKES void branch_past_pad(void)
{
    __asm__ volatile("adr x9, 1f; br x9; 1: nop" : : : "x9");
}
#endif

static void prepare(void)
{
    void *page = pages_alloc_zeroed(1);

    ASSERT(page && map_into(map_kernel_space(), USER_DATA, page, PAGE_SIZE, MAPPING_USER_DATA) &&
           map_into(map_kernel_space(), USER_CODE, page, PAGE_SIZE, MAPPING_USER_CODE));
    ASSERT(fiber_init(&fiber, 4 * PAGE_SIZE, enter_fiber));
    do {
        late_table = map_new_space();
        ASSERT(late_table);
    } while ((uintptr_t)late_table >= (uintptr_t)image_start);
    *(volatile uint64_t *)late_table = 0;
    slab_heap_init(&slabs, 1);
    map_lock();
}

static void provoke_or_spin(void *argument)
{
    void (*const *provoke)(void) = argument;

    if (core_index() == core_count() - 1) {
        report("provoking");
        (*provoke)();
        panic("nothing stopped it");
    }
    for (;;)
        spin_pause();
}

void case_fault(struct bytes name)
{
#define FAULT(function) {#function, function}
    static const struct {
        const char *name;
        void (*provoke)(void);
    } faults[] = {
        FAULT(write_code),      FAULT(write_constant),    FAULT(jump_to_data),    FAULT(jump_to_heap),
        FAULT(read_null),       FAULT(overflow_stack),    FAULT(smash_stack),     FAULT(run_nonsense),
        FAULT(fail_assertion),  FAULT(overflow_fiber),    FAULT(write_top_table), FAULT(write_late_table),
        FAULT(read_user_data),  FAULT(jump_to_user_code), FAULT(call_mistyped),   FAULT(index_too_far),
        FAULT(add_too_much),    FAULT(free_twice),        FAULT(free_run_twice),  FAULT(write_freed),
        FAULT(forge_free_list), FAULT(free_stale),        FAULT(free_middle),     FAULT(write_freed_run),
#if defined(__aarch64__)
        FAULT(forge_return),    FAULT(branch_past_pad),   FAULT(read_freed),      FAULT(overrun_block),
#endif
    };

    prepare();
    for (size_t index = 0; index < ARRAY_SIZE(faults); index++) {
        if (bytes_equal(name, bytes_from_string(faults[index].name)))
            core_run_on_all(provoke_or_spin, (void *)&faults[index].provoke);
    }
    panic("there is no test called \"%.*s\"", BYTES_ARG(name));
}
