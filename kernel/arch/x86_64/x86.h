/* The instructions that C has no words for, and what the files of this folder share. */
#pragma once

#define SELECTOR_CODE      0x08
#define SELECTOR_DATA      0x10
#define SELECTOR_CODE32    0x18
#define SELECTOR_USER_CODE 0x23
#define SELECTOR_USER_DATA 0x2b
#define SELECTOR_TSS       0x30 /* one of 16 bytes for each core */

#define CR0_PROTECTED 0x00000001
#define CR0_KERNEL    0x80010033 /* paging, write protection, native FPU errors, protected mode */
#define CR4_KERNEL    0x00000660 /* PAE, machine checks, SSE and its exceptions */
#define MSR_EFER      0xc0000080
#define EFER_KERNEL   0x00000900 /* long mode, no-execute */

#define VECTOR_NMI           2
#define VECTOR_MACHINE_CHECK 18
#define VECTOR_EXCEPTIONS    32
#define VECTOR_FIRST_LINE    0x40
#define VECTOR_USER_TRAP     0x80
#define VECTOR_WAKE          0xe0 /* from another core, or an MSI */
#define VECTOR_TIMER         0xe1
#define VECTOR_SPURIOUS      0xff
#define VECTORS              256
#define VECTOR_STUB_SIZE     16

#define FLAGS_CLEAR 0x2 /* this bit is always set */

#define FRAME_CS   (18 * 8) /* in struct trap_frame */
#define FRAME_SIZE (22 * 8)

#ifndef __ASSEMBLER__

#include "kernel/firmware/machine.h"
#include "kernel/panic.h"

#define CPUID_FEATURES      1
#define CPUID_MORE_FEATURES 7
#define CR4_XSAVE           (1u << 18)

struct cpuid {
    uint32_t eax;
    uint32_t ebx;
    uint32_t ecx;
    uint32_t edx;
};

static inline struct cpuid cpuid(uint32_t leaf)
{
    struct cpuid out;

    __asm__ volatile("cpuid" : "=a"(out.eax), "=b"(out.ebx), "=c"(out.ecx), "=d"(out.edx) : "a"(leaf), "c"(0));
    return out;
}

static inline uint64_t msr_read(uint32_t index)
{
    uint32_t low;
    uint32_t high;

    __asm__ volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(index));
    return (uint64_t)high << 32 | low;
}

static inline void msr_write(uint32_t index, uint64_t value)
{
    __asm__ volatile("wrmsr" : : "c"(index), "a"((uint32_t)value), "d"((uint32_t)(value >> 32)) : "memory");
}

/* As entry.S and the CPU push it. */
#define REGISTER_NAMES "rax rbx rcx rdx rsi rdi rbp r8 r9 r10 r11 r12 r13 r14 r15 vector error rip cs rflags rsp ss"
struct trap_frame {
    uint64_t rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15;
    uint64_t vector, error;
    uint64_t rip, cs, rflags, rsp, ss;
};

/* boot.c; called by entry.S with what the loader left in eax and ebx. */
NORETURN void boot_main(uint32_t magic, uint32_t information);

/* cpu.c. cpuid_basic gives zeros for a leaf that the CPU lacks. */
struct cpuid cpuid_basic(uint32_t leaf);
void cpu_detect(void);
void cpu_enable_features(void); /* of this core: the vector registers, SMEP, SMAP and UMIP */

/* traps.c. traps_init serves core 0 until there is memory for traps_prepare. */
void traps_init(void);
MUST_USE bool traps_prepare(unsigned core);
void traps_load(unsigned core);
void trap_handle(const struct trap_frame *frame);
struct fault trap_describe(const struct trap_frame *frame);

/* With interrupts off: until this is called with NULL, every trap on this core is pushed into `frame`. */
void traps_catch_in(struct trap_frame *frame);

/* apic.c */
void apic_init(void);
void apic_init_core(unsigned core);
void apic_end_interrupt(void);
MUST_USE bool apic_start_cpu(uint64_t id, uint64_t code_address);

/* The id by which devices can reach a core. False if it has none. */
MUST_USE bool apic_destination(unsigned core, uint8_t *out);

/* ioapic.c */
void ioapic_init(const struct machine_apic *description);

/* tsc.c. tsc_host_date is 0 without kvmclock. */
void tsc_init(uint16_t pm_timer_port);
void tsc_init_core(unsigned core);
int64_t tsc_host_date(void);

/* cmos.c; 0 if there is no such clock. */
int64_t cmos_date(void);

#endif
