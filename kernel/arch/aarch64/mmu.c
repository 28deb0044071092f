/* The format of the page tables, and the registers that turn them on. */
#include "kernel/arch/aarch64/arm.h"
#include "kernel/memory/map.h"
#include "kernel/memory/paging.h"

/* Attribute 0 is write-back memory, and 1 is a device (nGnRE). */
#define MAIR 0x04ff

#define TCR_48_BITS        16
#define TCR_CACHED_WALKS   0x3500 /* write-back, inner shareable */
#define TCR_NO_UPPER_HALF  (UINT64_C(1) << 23 | UINT64_C(2) << 30 | 16 << 16)
#define TCR_PHYSICAL_SHIFT 32
#define PHYSICAL_48_BITS   5u

#define SCTLR_REQUIRED          0x30d00800
#define SCTLR_MMU               0x00001
#define SCTLR_CACHES            0x01004
#define SCTLR_STACK_ALIGNMENT   0x00018
#define SCTLR_WRITE_NOT_EXECUTE 0x80000

#define ENTRY_NOT_BLOCK       0x002
#define ENTRY_DEVICE          0x004
#define ENTRY_USER            0x040
#define ENTRY_READ_ONLY       0x080
#define ENTRY_SHARED          0x300
#define ENTRY_ACCESSED        0x400
#define ENTRY_NOT_GLOBAL      0x800
#define ENTRY_NO_EXECUTE      (UINT64_C(1) << 53)
#define ENTRY_NO_USER_EXECUTE (UINT64_C(1) << 54)
#define ENTRY_NOT_CODE        (ENTRY_NO_EXECUTE | ENTRY_NO_USER_EXECUTE)

/* Every CPU loads these with its MMU and caches off, so they are written only while the first one's are too. */
struct mmu_registers {
    uint64_t mair;
    uint64_t tcr;
    uint64_t ttbr0;
    uint64_t sctlr;
} mmu_registers;

void mmu_describe(void)
{
    uint64_t physical_range = MIN(ID_FIELD(REGISTER_READ(id_aa64mmfr0_el1), 0), PHYSICAL_48_BITS);

    mmu_registers.mair = MAIR;
    mmu_registers.tcr = TCR_48_BITS | TCR_CACHED_WALKS | TCR_NO_UPPER_HALF | physical_range << TCR_PHYSICAL_SHIFT;
    mmu_registers.ttbr0 = map_root();
    mmu_registers.sctlr = SCTLR_REQUIRED | SCTLR_MMU | SCTLR_CACHES | SCTLR_STACK_ALIGNMENT | SCTLR_WRITE_NOT_EXECUTE;
}

/* No entry is global, so that what the TLB holds for the kernel is of no use in the worker's address space. */
uint64_t paging_leaf_entry(uint64_t address, enum mapping mapping, bool block)
{
    static const uint64_t flags[] = {
        [MAPPING_CODE] = ENTRY_NO_USER_EXECUTE | ENTRY_READ_ONLY,
        [MAPPING_CONSTANT] = ENTRY_NOT_CODE | ENTRY_READ_ONLY,
        [MAPPING_DATA] = ENTRY_NOT_CODE,
        [MAPPING_DEVICE] = ENTRY_NOT_CODE | ENTRY_DEVICE,
        [MAPPING_USER_CODE] = ENTRY_USER | ENTRY_NO_EXECUTE | ENTRY_READ_ONLY,
        [MAPPING_USER_CONSTANT] = ENTRY_USER | ENTRY_NOT_CODE | ENTRY_READ_ONLY,
        [MAPPING_USER_DATA] = ENTRY_USER | ENTRY_NOT_CODE,
    };

    return address | PAGING_PRESENT | ENTRY_ACCESSED | ENTRY_SHARED | ENTRY_NOT_GLOBAL | flags[mapping] |
           (block ? 0 : ENTRY_NOT_BLOCK);
}

uint64_t paging_table_entry(uint64_t address)
{
    return address | PAGING_PRESENT | ENTRY_NOT_BLOCK;
}

void paging_publish(void)
{
    __asm__ volatile("dsb ishst; isb" : : : "memory");
}
