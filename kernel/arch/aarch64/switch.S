/* From one stack to another, and to and from user mode. */
#include "kernel/arch/aarch64/arm.h"

#define CALLER_SIZE 160

/* In struct trap_frame, and what follows it in struct user. */
#define FRAME_SP      248
#define FRAME_PC      256
#define KERNEL_STACKS (FRAME_SIZE + 0)
#define KERNEL_SPACE  (FRAME_SIZE + 16)
#define CONTROLS      (FRAME_SIZE + 32)
#define VECTORS       (FRAME_SIZE + 48)

.macro each_of_caller instruction
    \instruction x19, x20, [sp, #0]
    \instruction x21, x22, [sp, #16]
    \instruction x23, x24, [sp, #32]
    \instruction x25, x26, [sp, #48]
    \instruction x27, x28, [sp, #64]
    \instruction x29, x30, [sp, #80]
    \instruction d8, d9, [sp, #96]
    \instruction d10, d11, [sp, #112]
    \instruction d12, d13, [sp, #128]
    \instruction d14, d15, [sp, #144]
.endm

/* Leaves the stack pointer in x9. */
.macro save_caller
    sub sp, sp, #CALLER_SIZE
    each_of_caller stp
    mov x9, sp
.endm

/* With the frame at sp. */
.macro each_vector instruction
.irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \instruction q\number, [sp, #VECTORS + 16 * \number]
.endr
.endm

/* Swaps the floating-point controls with those in struct user. */
.macro swap_controls
.set offset, CONTROLS
.irp register, fpcr, fpsr
    mrs x9, \register
    ldr x10, [sp, #offset]
    str x9, [sp, #offset]
    msr \register, x10
    .set offset, offset + 8
.endr
.endm

.text
.globl arch_fiber_enter
arch_fiber_enter:
    save_caller
    str x9, [x0]
    mov sp, x1
    mov x0, x3
    mov x29, #0
    blr x2

.globl arch_fiber_switch
arch_fiber_switch:
    save_caller
    str x9, [x0]
    mov sp, x1
return_to_caller:
    each_of_caller ldp
    add sp, sp, #CALLER_SIZE
    ret

/* The frame stands in for the exception stack, and loads every register. */
.globl user_enter
user_enter:
    save_caller
    msr spsel, #1
    mov x10, sp
    mov sp, x0
    stp x9, x10, [sp, #KERNEL_STACKS]
    mrs x9, ttbr0_el1
    str x9, [sp, #KERNEL_SPACE]

    swap_controls
    each_vector ldr
    ldr x9, [sp, #FRAME_SP]
    msr sp_el0, x9
    ldp x9, x10, [sp, #FRAME_PC]
    msr elr_el1, x9
    msr spsr_el1, x10
    msr ttbr0_el1, x1
    isb
    b trap_return

/* entry.S has filled the frame again, and x0 says why. */
.globl user_leave
user_leave:
    ldr x9, [sp, #KERNEL_SPACE]
    msr ttbr0_el1, x9
    isb
    each_vector str
    swap_controls

    ldp x9, x10, [sp, #KERNEL_STACKS]
    mov sp, x10
    msr spsel, #0
    mov sp, x9
    b return_to_caller
