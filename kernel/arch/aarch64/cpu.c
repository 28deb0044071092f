/* The CPU's features, and its few instructions that the shared kernel needs. */
#include "kernel/cpu.h"

#include "kernel/arch.h"
#include "kernel/arch/aarch64/arm.h"
#include "kernel/core.h"

/* Fields of ID_AA64ISAR0_EL1 */
#define ISAR0_AES     4
#define ISAR0_SHA1    8
#define ISAR0_SHA2    12
#define ISAR0_CRC32   16
#define ISAR0_ATOMICS 20
#define ISAR0_SHA3    32
#define ISAR0_RNDR    60

#define HWCAP_FP      (1ul << 0)
#define HWCAP_ASIMD   (1ul << 1)
#define HWCAP_AES     (1ul << 3)
#define HWCAP_PMULL   (1ul << 4)
#define HWCAP_SHA1    (1ul << 5)
#define HWCAP_SHA2    (1ul << 6)
#define HWCAP_CRC32   (1ul << 7)
#define HWCAP_ATOMICS (1ul << 8)
#define HWCAP_CPUID   (1ul << 11)
#define HWCAP_SHA3    (1ul << 17)
#define HWCAP_SHA512  (1ul << 21)
#define HWCAP2_RNG    (1ul << 16)

static bool has_random(void)
{
    return ID_FIELD(REGISTER_READ(id_aa64isar0_el1), ISAR0_RNDR) >= 1;
}

const char *cpu_random_name(enum cpu_random kind)
{
    if (!has_random())
        return NULL;
    return kind == CPU_RANDOM_SEED ? "RNDRRS" : "RNDR";
}

/* The registers are RNDRRS and RNDR, by number, since the assembler is not told that they exist. */
bool cpu_random_read(enum cpu_random kind, uint64_t *out)
{
    bool valid;

    if (!has_random())
        return false;
    if (kind == CPU_RANDOM_SEED)
        __asm__ volatile("mrs %0, s3_3_c2_c4_1" : "=r"(*out), "=@ccne"(valid));
    else
        __asm__ volatile("mrs %0, s3_3_c2_c4_0" : "=r"(*out), "=@ccne"(valid));
    return valid;
}

/* SVE is left out: its registers are not enabled. */
unsigned long cpu_hwcap(void)
{
    static const struct {
        unsigned field;
        unsigned least;
        unsigned long bit;
    } features[] = {
        {ISAR0_AES, 1, HWCAP_AES},     {ISAR0_AES, 2, HWCAP_PMULL},       {ISAR0_SHA1, 1, HWCAP_SHA1},
        {ISAR0_SHA2, 1, HWCAP_SHA2},   {ISAR0_SHA2, 2, HWCAP_SHA512},     {ISAR0_SHA3, 1, HWCAP_SHA3},
        {ISAR0_CRC32, 1, HWCAP_CRC32}, {ISAR0_ATOMICS, 2, HWCAP_ATOMICS},
    };
    uint64_t id = REGISTER_READ(id_aa64isar0_el1);
    unsigned long bits = HWCAP_FP | HWCAP_ASIMD | HWCAP_CPUID;

    for (size_t index = 0; index < ARRAY_SIZE(features); index++) {
        if (ID_FIELD(id, features[index].field) >= features[index].least)
            bits |= features[index].bit;
    }
    return bits;
}

unsigned long cpu_hwcap2(void)
{
    return has_random() ? HWCAP2_RNG : 0;
}

unsigned core_index(void)
{
    return (unsigned)REGISTER_READ(tpidr_el1);
}

uint64_t arch_cpu_id(void)
{
    return REGISTER_READ(mpidr_el1) & MPIDR_AFFINITY;
}

/* SError is unmasked too, so that it is reported. The ISB lets a waiting interrupt in before we go on. */
void arch_interrupts_enable(void)
{
    __asm__ volatile("msr daifclr, #6; isb" : : : "memory");
}

void arch_interrupts_disable(void)
{
    __asm__ volatile("msr daifset, #2" : : : "memory");
}

/* WFI ends for an interrupt even while it is masked. */
void arch_wait(void)
{
    __asm__ volatile("dsb sy; wfi" : : : "memory");
}

void arch_halt(void)
{
    __asm__ volatile("msr daifset, #0xf" : : : "memory");
    timer_stop();
    gic_silence();
    for (;;)
        arch_wait();
}
