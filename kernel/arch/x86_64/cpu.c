/* The CPU's features, and the format of its page tables. */
#include "kernel/cpu.h"

#include "kernel/arch.h"
#include "kernel/arch/x86_64/x86.h"
#include "kernel/memory/paging.h"

#define CPUID_XSAVE 0xd
#define HAS_XSAVE   (1u << 26) /* CPUID_FEATURES, ecx */
#define HAS_RDRAND  (1u << 30)
#define HAS_RDSEED  (1u << 18) /* CPUID_MORE_FEATURES, ebx */
#define HAS_SMEP    (1u << 7)
#define HAS_SMAP    (1u << 20)
#define HAS_UMIP    (1u << 2) /* CPUID_MORE_FEATURES, ecx */

#define CR4_UMIP (1u << 11)
#define CR4_SMEP (1u << 20)
#define CR4_SMAP (1u << 21)

#define XCR0_VECTORS 0xe7 /* x87, SSE, AVX, and the three parts of AVX-512 */

#define ENTRY_WRITABLE   0x002
#define ENTRY_USER       0x004
#define ENTRY_UNCACHED   0x018
#define ENTRY_ACCESSED   0x020
#define ENTRY_DIRTY      0x040
#define ENTRY_BLOCK      0x080
#define ENTRY_NO_EXECUTE (UINT64_C(1) << 63)

/* CPUID exits to the host, so it is asked once. */
static bool has_rdrand;
static bool has_rdseed;

struct cpuid cpuid_basic(uint32_t leaf)
{
    return leaf <= cpuid(0).eax ? cpuid(leaf) : (struct cpuid){0};
}

void cpu_detect(void)
{
    has_rdrand = cpuid(CPUID_FEATURES).ecx & HAS_RDRAND;
    has_rdseed = cpuid_basic(CPUID_MORE_FEATURES).ebx & HAS_RDSEED;
}

void cpu_enable_features(void)
{
    struct cpuid more = cpuid_basic(CPUID_MORE_FEATURES);
    uint64_t cr4 = CR4_KERNEL;

    cr4 |= cpuid(CPUID_FEATURES).ecx & HAS_XSAVE ? CR4_XSAVE : 0;
    cr4 |= more.ebx & HAS_SMEP ? CR4_SMEP : 0;
    cr4 |= more.ebx & HAS_SMAP ? CR4_SMAP : 0;
    cr4 |= more.ecx & HAS_UMIP ? CR4_UMIP : 0;
    __asm__ volatile("mov %0, %%cr4; fninit" : : "r"(cr4) : "memory");
    if (cr4 & CR4_XSAVE)
        __asm__ volatile("xsetbv" : : "c"(0), "a"(cpuid(CPUID_XSAVE).eax & XCR0_VECTORS), "d"(0));
}

uint64_t cpu_cycles(void)
{
    __asm__ volatile("lfence" : : : "memory");
    return __builtin_ia32_rdtsc();
}

const char *cpu_random_name(enum cpu_random kind)
{
    if (kind == CPU_RANDOM_SEED)
        return has_rdseed ? "RDSEED" : NULL;
    return has_rdrand ? "RDRAND" : NULL;
}

bool cpu_random_read(enum cpu_random kind, uint64_t *out)
{
    bool valid = false;

    if (kind == CPU_RANDOM_SEED && has_rdseed)
        __asm__ volatile("rdseed %0" : "=r"(*out), "=@ccc"(valid));
    else if (kind == CPU_RANDOM_GENERATOR && has_rdrand)
        __asm__ volatile("rdrand %0" : "=r"(*out), "=@ccc"(valid));
    return valid;
}

unsigned long cpu_hwcap(void)
{
    return 0;
}

unsigned long cpu_hwcap2(void)
{
    return 0;
}

void arch_interrupts_enable(void)
{
    __asm__ volatile("sti" : : : "memory");
}

void arch_interrupts_disable(void)
{
    __asm__ volatile("cli" : : : "memory");
}

/* STI takes effect one instruction late, so nothing can come between the two. */
void arch_wait(void)
{
    __asm__ volatile("sti; hlt" : : : "memory");
}

/* Accessed and dirty are set from the start, so that the CPU never writes to a table. */
uint64_t paging_leaf_entry(uint64_t address, enum mapping mapping, bool block)
{
    static const uint64_t flags[] = {
        [MAPPING_CODE] = 0,
        [MAPPING_CONSTANT] = ENTRY_NO_EXECUTE,
        [MAPPING_DATA] = ENTRY_NO_EXECUTE | ENTRY_WRITABLE | ENTRY_DIRTY,
        [MAPPING_TABLES] = ENTRY_NO_EXECUTE | ENTRY_WRITABLE | ENTRY_DIRTY,
        [MAPPING_HEAP] = ENTRY_NO_EXECUTE | ENTRY_WRITABLE | ENTRY_DIRTY,
        [MAPPING_DEVICE] = ENTRY_NO_EXECUTE | ENTRY_WRITABLE | ENTRY_DIRTY | ENTRY_UNCACHED,
        [MAPPING_USER_CODE] = ENTRY_USER,
        [MAPPING_USER_CONSTANT] = ENTRY_USER | ENTRY_NO_EXECUTE,
        [MAPPING_USER_DATA] = ENTRY_USER | ENTRY_NO_EXECUTE | ENTRY_WRITABLE | ENTRY_DIRTY,
    };

    return address | PAGING_PRESENT | ENTRY_ACCESSED | flags[mapping] | (block ? ENTRY_BLOCK : 0);
}

/* It allows everything, so that the leaf decides. */
uint64_t paging_table_entry(uint64_t address)
{
    return address | PAGING_PRESENT | ENTRY_ACCESSED | ENTRY_WRITABLE | ENTRY_USER;
}

void paging_publish(void)
{
    __asm__ volatile("" : : : "memory");
}

/* No entry is global. */
void paging_flush(void)
{
    __asm__ volatile("mov %%cr3, %%rax; mov %%rax, %%cr3" : : : "rax", "memory");
}
