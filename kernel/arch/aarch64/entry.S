/* How a CPU gets from its loader, or from PSCI, to C; and the exception vectors.
 *
 * Threads run on SP_EL0 and exceptions on SP_EL1, so a stack overflow can still be reported.
 */
#include "kernel/arch/aarch64/arm.h"

#define PAGE             4096
#define BOOT_STACK_SIZE  16384
#define EARLY_FAULT_SIZE 8192
#define RELA_SIZE        24
#define MAX_CORES        64

/* In struct map_move. */
#define MOVE_DISTANCE 0
#define MOVE_BRIDGE   8
#define MOVE_ROOT     16

#define IMAGE_FLAGS      0xa        /* little-endian, 4 KiB pages, may be put anywhere */
#define SCTLR_OFF        0x30d00800 /* the bits that must be 1 */
#define SCTLR_MMU_CACHES 0x1005
#define CPACR_VECTORS    (3 << 20)
#define CURRENT_EL2      (2 << 2)
#define HCR_GUEST        ((1 << 31) | (3 << 40) | (1 << 56)) /* EL1 is 64-bit; signing and tags do not trap */
#define CNTHCTL_GUEST    0x3
#define CPTR_GUEST       0x33ff
#define ICC_SRE_GUEST    0xf
#define SPSR_EL1_MASKED  0x3c5

.macro address register, symbol
    adrp \register, \symbol
    add \register, \register, :lo12:\symbol
.endm

.macro function name
.globl \name
.type \name, %function
\name:
.endm

/* Linux's Image header, which is also the start of a PE file: its first instruction reads "MZ". */
.section .header, "ax"
function image_entry
header:
    ccmp x18, #0, #0xd, pl
    b entry_direct
    .quad 0, image_size, IMAGE_FLAGS, 0, 0, 0
    .ascii "ARM\x64"
    .long pe_header - header

pe_header:
    .ascii "PE\0\0"
    .short 0xaa64, 2                         /* machine, sections */
    .long 0, 0, 0                            /* no date, no symbols */
    .short pe_sections - pe_optional, 0x206  /* executable, stripped */
pe_optional:
    .short 0x20b, 0                          /* PE32+ */
    .long image_text_size, image_data_size, 0
    .long entry_efi - header, PAGE           /* entry point, start of code */
    .quad 0                                  /* base */
    .long PAGE, 512                          /* alignment in memory and in the file */
    .short 0, 0, 1, 0, 0, 0                  /* image version 1 tells GRUB that we ask for the initrd by LoadFile2 */
    .long 0, image_size, PAGE, 0             /* reserved, size, size of the headers, checksum */
    .short 10, 0x100                         /* an EFI application that needs no executable data */
    .quad 0, 0, 0, 0                         /* stack and heap */
    .long 0, 6
    .fill 6, 8, 0                            /* empty directories: we relocate ourselves */
pe_sections:
    .ascii ".text\0\0\0"
    .long image_text_size, PAGE, image_text_size, PAGE, 0, 0, 0, 0x60000020
    .ascii ".data\0\0\0"
    .long image_data_size, image_data_offset, image_data_file_size, image_data_offset, 0, 0, 0, 0xc0000040
.balign PAGE

/* The MMU is on, and the firmware has cleared .bss. */
entry_efi:
    mov x9, x30
    mov x7, #0
    bl relocate
    mov x30, x9
    b efi_main

/* Leaves the firmware's address space, for the state in which a direct boot starts. */
function entry_after_efi
    msr daifset, #0xf
    bl flush_image
    mrs x0, CurrentEL
    cmp x0, #CURRENT_EL2
    b.eq 1f
    mrs x0, sctlr_el1
    mov x1, #SCTLR_MMU_CACHES
    bic x0, x0, x1
    msr sctlr_el1, x0
    b 2f
1:  mrs x0, sctlr_el2
    mov x1, #SCTLR_MMU_CACHES
    bic x0, x0, x1
    msr sctlr_el2, x0
2:  isb
    mov x19, #0
    b first_cpu

/* The MMU is off, and x0 is the device tree. */
entry_direct:
    msr daifset, #0xf
    mov x19, x0
    bl flush_image
    address x0, image_file_end
    address x1, image_end
1:  stp xzr, xzr, [x0], #16
    cmp x0, x1
    b.lo 1b
    mov x7, #0
    bl relocate

.macro take_boot_stacks
    msr spsel, #1
    address x0, early_fault_stack_top
    mov sp, x0
    msr spsel, #0
    address x0, boot_stack_top
    mov sp, x0
.endm

/* The image is relocated for where it is, so that C can choose where it will be. */
first_cpu:
    bl enter_el1
    take_boot_stacks
    mov x29, #0
    mov x0, x19
    bl mmu_describe
    address x7, map_move
    ldr x7, [x7, #MOVE_DISTANCE]
    bl relocate
    bl flush_image /* drops lines that were fetched while we wrote past the cache */
    bl enable_mmu
    take_boot_stacks
    mov x0, x19
    bl boot_main

function entry_of_other_cpu
    msr daifset, #0xf
    bl enter_el1
    bl enable_mmu

    /* Exclusive accesses need the MMU. */
    address x1, core_next_index
1:  ldaxr w0, [x1]
    add w2, w0, #1
    stlxr w3, w2, [x1]
    cbnz w3, 1b
    cmp w0, #MAX_CORES
    b.hs 2f

    msr spsel, #0
    address x1, core_stacks
    ldr x1, [x1, x0, lsl #3]
    mov sp, x1
    mov x29, #0
    bl core_main
2:  wfi
    b 2b

/* The next four use no stack and only x0 to x7, and `relocate` leaves x0 and x1 alone. */

/* For a place that is x7 further on. A static PIE has only relative relocations. */
relocate:
    address x2, image_relocations
    address x3, image_relocations_end
1:  address x4, image_start
    ldr x5, [x2, #16]
    add x5, x5, x4
    add x5, x5, x7
    ldr x6, [x2], #RELA_SIZE
    str x5, [x4, x6]
    cmp x2, x3
    b.lo 1b
    ret

/* Cleans and invalidates the image's cache lines. */
flush_image:
    mrs x2, ctr_el0
    ubfx x2, x2, #16, #4
    mov x3, #4
    lsl x2, x3, x2
    address x0, image_start
    address x1, image_end
    dsb sy
1:  dc civac, x0
    add x0, x0, x2
    cmp x0, x1
    b.lo 1b
    dsb sy
    ret

/* Returns at EL1, on SP_EL1. EL2, if we were there, is left to trap nothing. */
enter_el1:
    mrs x0, CurrentEL
    cmp x0, #CURRENT_EL2
    b.ne 2f
    ldr x0, =HCR_GUEST
    msr hcr_el2, x0
    isb
    mov x0, #CNTHCTL_GUEST
    msr cnthctl_el2, x0
    msr cntvoff_el2, xzr
    mov x0, #CPTR_GUEST
    msr cptr_el2, x0
    msr hstr_el2, xzr
    msr vttbr_el2, xzr
    mrs x0, midr_el1
    msr vpidr_el2, x0
    mrs x0, mpidr_el1
    msr vmpidr_el2, x0

    mrs x0, id_aa64pfr0_el1
    ubfx x0, x0, #24, #4 /* whether it has GICv3's system registers */
    cbz x0, 1f
    mov x0, #ICC_SRE_GUEST
    msr icc_sre_el2, x0
    isb
    msr ich_hcr_el2, xzr

1:  ldr x0, =SCTLR_OFF
    msr sctlr_el1, x0
    mov x0, #SPSR_EL1_MASKED
    msr spsr_el2, x0
    adr x0, 2f
    msr elr_el2, x0
    eret

2:  msr spsel, #1
    mov x0, #CPACR_VECTORS
    msr cpacr_el1, x0
    msr tpidr_el1, xzr
    address x0, vectors
    msr vbar_el1, x0
    isb
    ret

/* From struct mmu_registers. It crosses the bridge, and returns to its caller's virtual address. */
enable_mmu:
    address x0, mmu_registers
    ldp x1, x2, [x0]
    msr mair_el1, x1
    msr tcr_el1, x2
    ldr x4, [x0, #16]
    tbz x4, #SCTLR_SIGN_BIT, 1f
    ldp x1, x2, [x0, #24]
    msr SIGNING_KEY_LOW, x1
    msr SIGNING_KEY_HIGH, x2

1:  address x0, map_move
    ldr x1, [x0, #MOVE_DISTANCE]
    ldr x2, [x0, #MOVE_BRIDGE]
    ldr x3, [x0, #MOVE_ROOT]
    msr ttbr0_el1, x2
    tlbi vmalle1
    ic iallu
    dsb nsh
    isb
    msr sctlr_el1, x4
    isb
    adr x0, 2f
    add x0, x0, x1
    add x30, x30, x1
    ret x0 /* which needs no landing pad */

2:  address x0, vectors
    msr vbar_el1, x0
    msr ttbr0_el1, x3
    isb
    tlbi vmalle1
    dsb nsh
    isb
    ret
.ltorg

.text
function arch_switch_stack
    mov sp, x0
    mov x29, #0
    blr x1

function psci_call_hvc
    hvc #0
    ret

function psci_call_smc
    smc #0
    ret

/* See struct trap_frame. */
.macro each_pair instruction
    \instruction x0, x1, [sp, #0]
    \instruction x2, x3, [sp, #16]
    \instruction x4, x5, [sp, #32]
    \instruction x6, x7, [sp, #48]
    \instruction x8, x9, [sp, #64]
    \instruction x10, x11, [sp, #80]
    \instruction x12, x13, [sp, #96]
    \instruction x14, x15, [sp, #112]
    \instruction x16, x17, [sp, #128]
    \instruction x18, x19, [sp, #144]
    \instruction x20, x21, [sp, #160]
    \instruction x22, x23, [sp, #176]
    \instruction x24, x25, [sp, #192]
    \instruction x26, x27, [sp, #208]
    \instruction x28, x29, [sp, #224]
.endm

.macro vector handler, user_cause
.balign 128
    sub sp, sp, #FRAME_SIZE
    each_pair stp
.ifnb \user_cause
    mov x0, #\user_cause
.endif
    b \handler
.endm

/* From a thread, from a handler, from EL0, and from 32-bit EL0: synchronous, IRQ, FIQ, SError. */
.balign 2048
vectors:
.rept 2
    vector exception
    vector interrupt
    vector exception
    vector exception
.endr
.rept 2
    vector from_user, LEFT_BY_EXCEPTION
    vector from_user, LEFT_BY_INTERRUPT
    vector from_user, LEFT_BY_ERROR
    vector from_user, LEFT_BY_ERROR
.endr

interrupt:
    str x30, [sp, #240]
    bl gic_handle_interrupt
function trap_return
    ldr x30, [sp, #240]
    each_pair ldp
    add sp, sp, #FRAME_SIZE
    eret

.macro complete_frame
    mrs x1, sp_el0
    stp x30, x1, [sp, #240]
    mrs x1, elr_el1
    mrs x2, spsr_el1
    stp x1, x2, [sp, #256]
    mrs x1, esr_el1
    mrs x2, far_el1
    stp x1, x2, [sp, #272]
.endm

exception:
    complete_frame
    mov x0, sp
    bl trap_exception

from_user:
    complete_frame
    b user_leave

.bss
.balign 16
    .skip EARLY_FAULT_SIZE
early_fault_stack_top:
    .skip BOOT_STACK_SIZE
boot_stack_top:
