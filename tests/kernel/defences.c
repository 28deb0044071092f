/* The defences that stop nothing by a fault: placement, secrets, cleared locals, and the CPU's switches. */
#include "kernel/core.h"
#include "kernel/image.h"
#include "kernel/memory/freed.h"
#include "kernel/memory/map.h"
#include "kernel/memory/pages.h"
#include "kernel/memory/slab.h"
#include "kernel/panic.h"
#include "tests/kernel/cases.h"

#if defined(__aarch64__)
#include "kernel/arch/aarch64/arm.h"
#endif

#define LOCAL_SIZE 512
#define SECRET     0x5e

static __attribute__((noinline)) bool local_starts_clear(void)
{
    uint8_t local[LOCAL_SIZE];
    bool is_clear = true;

    __asm__ volatile("" : : "r"(local) : "memory");
    for (size_t index = 0; index < sizeof local; index++) {
        is_clear &= local[index] == 0; /* NOLINT(clang-analyzer-core.UndefinedBinaryOperatorResult): the point */
        local[index] = UINT8_MAX;
    }
    __asm__ volatile("" : : "r"(local) : "memory");
    return is_clear;
}

void report_switches(const char *when)
{
#if defined(__x86_64__)
    uint64_t cr4;
    bool smap_is_suspended = __builtin_ia32_readeflags_u64() >> 18 & 1;

    __asm__ volatile("mov %%cr4, %0" : "=r"(cr4));
    report("%s on core %u:%s%s%s", when, core_index(), cr4 >> 20 & 1 ? " SMEP" : "",
           cr4 >> 21 & 1 && !smap_is_suspended ? " SMAP" : "", cr4 >> 11 & 1 ? " UMIP" : "");
#else
    report("%s on core %u:%s%s", when, core_index(), defences.pan && REGISTER_READ(s3_0_c4_c2_3) ? " PAN" : "",
           defences.dit && REGISTER_READ(s3_3_c4_c2_5) ? " DIT" : "");
#endif
}

static void check_core(void *argument)
{
    (void)argument;
    for (unsigned round = 0; round < 2; round++)
        ASSERT(local_starts_clear());
    report_switches("switches");
}

void report_places(void)
{
    report("drawn image %p", (void *)image_start);
    report("drawn heap %p", physical_to_virtual(0));
    report("drawn stack %p", __builtin_frame_address(0));
    report("drawn window %p", (const void *)map_firmware.view(&map_firmware, 0, 1).data);
    report("drawn guard 0x%lx", __stack_chk_guard);
    report("drawn mask 0x%lx", heap_guard.mask);
}

/* Whatever held a key is like any other block. Its link to the block that was freed before it is masked. */
static void check_wiping(size_t size)
{
    static struct slab_heap slabs;
    uint8_t *blocks[3];
    const volatile uint8_t *freed;

    slab_heap_init(&slabs, 1);
    for (size_t index = 0; index < ARRAY_SIZE(blocks); index++) {
        blocks[index] = heap_alloc(&slabs.heap, size);
        ASSERT(blocks[index]);
        memset(blocks[index], SECRET, size);
    }
    heap_free(&slabs.heap, blocks[1]);
    heap_free(&slabs.heap, blocks[2]);
    freed = without_tag(blocks[2]);
    ASSERT(memcmp((const void *)freed, blocks[0], sizeof(void *)) != 0);
    ASSERT(*(void *const volatile *)(const volatile void *)freed != without_tag(blocks[1]));
    for (size_t index = sizeof(struct slab_block); index < size; index++)
        ASSERT(freed[index] == 0);
}

void case_defences(void)
{
    size_t free_count;

    for (size_t size = 24; size <= 64 * KIB; size *= 7)
        check_wiping(size);
    free_count = pages_free_count();
    core_run_on_all(check_core, NULL);
    map_lock();
    ASSERT(pages_free_count() > free_count);
    ASSERT(!map_device(PAGE_SIZE, 1) && !map_stack(PAGE_SIZE) && !map_new_space());
}
