/* The format of the page tables, and the registers that turn them on. */
#include "kernel/arch/aarch64/arm.h"
#include "kernel/memory/lottery.h"
#include "kernel/memory/map.h"
#include "kernel/memory/paging.h"

/* Attribute 0 is write-back memory, 1 is a device (nGnRE), and 2 is write-back memory with tags. */
#define MAIR        0x04ff
#define MAIR_TAGGED 0xf00000

#define TCR_48_BITS        16
#define TCR_CACHED_WALKS   0x3500 /* write-back, inner shareable */
#define TCR_NO_UPPER_HALF  (UINT64_C(1) << 23 | UINT64_C(2) << 30 | 16 << 16)
#define TCR_PHYSICAL_SHIFT 32
#define TCR_TAGS_IN_DATA   (UINT64_C(1) << 37) /* TBI0 */
#define TCR_NONE_IN_CODE   (UINT64_C(1) << 51) /* TBID0, which leaves their room to signatures */
#define TCR_TAG_0_PASSES   (UINT64_C(1) << 57) /* TCMA0 */
#define PHYSICAL_48_BITS   5u

#define SCTLR_REQUIRED          0x30d00800
#define SCTLR_MMU               0x00001
#define SCTLR_CACHES            0x01004
#define SCTLR_STACK_ALIGNMENT   0x00018
#define SCTLR_WRITE_NOT_EXECUTE 0x80000
#define SCTLR_KEEP_PAN          0x800000 /* without it, an exception sets PAN */
#define SCTLR_STRICT_PADS       (UINT64_C(1) << 36)
#define SCTLR_CHECK_TAGS        (UINT64_C(1) << 40 | UINT64_C(1) << 43) /* at once, in the kernel alone */

#define TREE_MAGIC    0xd00dfeed
#define TREE_SIZE_MAX (2 * MIB)

#define ENTRY_NOT_BLOCK       0x002
#define ENTRY_DEVICE          0x004
#define ENTRY_TAGGED          0x008
#define ENTRY_USER            0x040
#define ENTRY_READ_ONLY       0x080
#define ENTRY_SHARED          0x300
#define ENTRY_ACCESSED        0x400
#define ENTRY_NOT_GLOBAL      0x800
#define ENTRY_GUARDED         (UINT64_C(1) << 50)
#define ENTRY_NO_EXECUTE      (UINT64_C(1) << 53)
#define ENTRY_NO_USER_EXECUTE (UINT64_C(1) << 54)
#define ENTRY_NOT_CODE        (ENTRY_NO_EXECUTE | ENTRY_NO_USER_EXECUTE)

struct mmu_registers mmu_registers;

/* The loader's seeds are among the tree's nodes, which cannot be parsed until the MMU is on. */
static void stir_in_tree(const volatile uint32_t *header)
{
    uint64_t end = (uint64_t)__builtin_bswap32(header[2]) + __builtin_bswap32(header[9]); /* their offset and size */

    if (__builtin_bswap32(header[0]) == TREE_MAGIC && end <= MIN((size_t)__builtin_bswap32(header[1]), TREE_SIZE_MAX))
        lottery_stir(BYTES((const void *)header, ALIGN_DOWN(end, sizeof(uint64_t))));
}

static void describe_defences(struct mmu_registers *registers)
{
    if (defences.pan)
        registers->sctlr &= ~(uint64_t)SCTLR_KEEP_PAN;
    if (defences.bti)
        registers->sctlr |= SCTLR_STRICT_PADS;
    if (defences.pac) {
        registers->sctlr |= UINT64_C(1) << SCTLR_SIGN_BIT;
        registers->signing_key[0] = lottery_draw();
        registers->signing_key[1] = lottery_draw();
    }
    if (defences.mte) {
        registers->mair |= MAIR_TAGGED;
        registers->tcr |= TCR_TAGS_IN_DATA | TCR_TAG_0_PASSES | (defences.pac ? TCR_NONE_IN_CODE : 0);
        registers->sctlr |= SCTLR_CHECK_TAGS;
    }
}

void mmu_describe(uint64_t device_tree)
{
    uint64_t physical_range = MIN(ID_FIELD(REGISTER_READ(id_aa64mmfr0_el1), 0), PHYSICAL_48_BITS);

    if (device_tree != 0 && device_tree % sizeof(uint64_t) == 0)
        stir_in_tree((const volatile uint32_t *)device_tree);
    defences_detect();
    map_image();

    mmu_registers.mair = MAIR;
    mmu_registers.tcr = TCR_48_BITS | TCR_CACHED_WALKS | TCR_NO_UPPER_HALF | physical_range << TCR_PHYSICAL_SHIFT;
    mmu_registers.sctlr = SCTLR_REQUIRED | SCTLR_MMU | SCTLR_CACHES | SCTLR_STACK_ALIGNMENT | SCTLR_WRITE_NOT_EXECUTE;
    describe_defences(&mmu_registers);
}

/* The tables that boot does not use go to the heap, so they have tags too. */
static uint64_t optional_flags(enum mapping mapping)
{
    if (mapping == MAPPING_CODE && defences.bti)
        return ENTRY_GUARDED;
    return (mapping == MAPPING_HEAP || mapping == MAPPING_TABLES) && defences.mte ? ENTRY_TAGGED : 0;
}

/* No entry is global, so that what the TLB holds for the kernel is of no use in the worker's address space. */
uint64_t paging_leaf_entry(uint64_t address, enum mapping mapping, bool block)
{
    static const uint64_t flags[] = {
        [MAPPING_CODE] = ENTRY_NO_USER_EXECUTE | ENTRY_READ_ONLY,
        [MAPPING_CONSTANT] = ENTRY_NOT_CODE | ENTRY_READ_ONLY,
        [MAPPING_DATA] = ENTRY_NOT_CODE,
        [MAPPING_TABLES] = ENTRY_NOT_CODE,
        [MAPPING_HEAP] = ENTRY_NOT_CODE,
        [MAPPING_DEVICE] = ENTRY_NOT_CODE | ENTRY_DEVICE,
        [MAPPING_USER_CODE] = ENTRY_USER | ENTRY_NO_EXECUTE | ENTRY_READ_ONLY,
        [MAPPING_USER_CONSTANT] = ENTRY_USER | ENTRY_NOT_CODE | ENTRY_READ_ONLY,
        [MAPPING_USER_DATA] = ENTRY_USER | ENTRY_NOT_CODE,
    };

    return address | PAGING_PRESENT | ENTRY_ACCESSED | ENTRY_SHARED | ENTRY_NOT_GLOBAL | flags[mapping] |
           optional_flags(mapping) | (block ? 0 : ENTRY_NOT_BLOCK);
}

uint64_t paging_table_entry(uint64_t address)
{
    return address | PAGING_PRESENT | ENTRY_NOT_BLOCK;
}

void paging_publish(void)
{
    __asm__ volatile("dsb ishst; isb" : : : "memory");
}

void paging_flush(void)
{
    __asm__ volatile("tlbi vmalle1; dsb nsh; isb" : : : "memory");
}
