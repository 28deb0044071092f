/* System registers, and what the files of this folder share. */
#pragma once

#define FRAME_SIZE (36 * 8) /* of struct trap_frame */

/* Which vector was taken from user mode. */
#define LEFT_BY_EXCEPTION 0
#define LEFT_BY_INTERRUPT 1
#define LEFT_BY_ERROR     2

/* SCTLR_EL1.EnIA and APIAKey_EL1. Optional registers go by number, since the assembler is not told that they exist. */
#define SCTLR_SIGN_BIT   31
#define SIGNING_KEY_LOW  s3_0_c2_c1_0
#define SIGNING_KEY_HIGH s3_0_c2_c1_1

#ifndef __ASSEMBLER__

#include "kernel/interrupt.h"
#include "kernel/panic.h"

#define REGISTER_READ(name)                                \
    ({                                                     \
        uint64_t value_;                                   \
        __asm__ volatile("mrs %0, " #name : "=r"(value_)); \
        value_;                                            \
    })

/* The write has taken effect when this returns. */
#define REGISTER_WRITE(name, value)  REGISTER_WRITE_(name, value)
#define REGISTER_WRITE_(name, value) __asm__ volatile("msr " #name ", %0; isb" : : "r"((uint64_t)(value)) : "memory")

/* ID registers are made of 4-bit fields. */
#define ID_FIELD(value, shift) ((unsigned)((value) >> (shift) & 0xf))

/* As entry.S stores it. */
#define REGISTER_NAMES                                                                               \
    "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 x22 x23 x24 x25 " \
    "x26 x27 x28 fp lr sp pc spsr esr far"
struct trap_frame {
    uint64_t x[29];
    uint64_t fp, lr, sp, pc, spsr, esr, far;
};

#define SYNDROME_CLASS(esr) ((esr) >> 26 & 0x3f)

/* boot.c. entry.S calls boot_main with the MMU on; the address is 0 after efi_main, which fills boot_machine itself. */
extern struct machine boot_machine;
NORETURN void boot_main(uint64_t device_tree);

/* efi.c; returns only if it fails. */
struct efi_system;
uint64_t efi_main(void *image, const struct efi_system *system);

/* entry.S */
NORETURN void entry_after_efi(void);
void entry_of_other_cpu(void);
int64_t psci_call_hvc(uint64_t function, uint64_t first, uint64_t second, uint64_t third);
int64_t psci_call_smc(uint64_t function, uint64_t first, uint64_t second, uint64_t third);

/* mmu.c. entry.S calls mmu_describe with the MMU off, and the device tree's address or 0. Every CPU loads the registers
 * with its MMU and caches off, so they are written only while the first one's are too. */
void mmu_describe(uint64_t device_tree);
extern struct mmu_registers {
    uint64_t mair;
    uint64_t tcr;
    uint64_t sctlr;
    uint64_t signing_key[2];
} mmu_registers;

/* defences.c: what the CPU has beyond Armv8.0. defences_detect runs with the MMU off. */
extern struct defences {
    bool pan; /* the kernel cannot touch user mode's memory */
    bool pac; /* return addresses are signed */
    bool bti; /* indirect branches must land on a pad */
    bool dit; /* instructions take a time that is independent of their data */
    bool mte; /* the heap's blocks are tagged */
} defences;
void defences_detect(void);
void defences_init(void);
void defences_tag_heap(void); /* defences_init does, if the tags work */
void defences_init_core(void);

/* Sets the bits of PSTATE that user mode, or leaving it, may have changed. */
void defences_resume(void);

/* traps.c */
struct fault trap_describe(const struct trap_frame *frame);
NORETURN void trap_exception(const struct trap_frame *frame);

/* timer.c */
void timer_init(void);
void timer_stop(void);

/* gic.c */
void gic_handle_interrupt(void);
void gic_init(const struct machine *machine);
MUST_USE bool gic_prepare_core(unsigned core);
void gic_init_core(unsigned core);

/* Keeps every interrupt from this core, so that not even WFI ends. */
void gic_silence(void);

/* its.c. its_init is false if there is no ITS that we can use; the rest are then not called. */
MUST_USE bool its_init(uint64_t address);
MUST_USE bool its_prepare_core(unsigned core);
void its_init_core(unsigned core, volatile void *redistributor, uint64_t redistributor_address);
MUST_USE bool its_route(uint16_t requester, unsigned core, struct msi *out);

/* Shared by gic.c and its.c. */
#define GICR_CONTROL 0x00
#define GICR_TYPE    0x08
#define GIC_PRIORITY 0xa0 /* of every interrupt */

#endif
