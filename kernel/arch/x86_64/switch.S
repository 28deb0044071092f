/* From one stack to another, and to and from user mode. */
#include "kernel/arch/x86_64/x86.h"

/* What follows the frame in struct user. */
#define KERNEL_STACK (FRAME_SIZE + 0)
#define KERNEL_SPACE (FRAME_SIZE + 8)

.macro save_caller
.irp register, rbp, rbx, r12, r13, r14, r15
    push %\register
.endr
.endm

.text
.globl arch_fiber_enter
arch_fiber_enter:
    save_caller
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    mov %rcx, %rdi
    xor %ebp, %ebp
    call *%rdx

.globl arch_fiber_switch
arch_fiber_switch:
    save_caller
    mov %rsp, (%rdi)
    mov %rsi, %rsp
return_to_caller:
.irp register, r15, r14, r13, r12, rbx, rbp
    pop %\register
.endr
    ret

/* The frame stands in for the stack, and loads every register. */
.globl user_enter
user_enter:
    save_caller
    mov %rsp, KERNEL_STACK(%rdi)
    mov %cr3, %rax
    mov %rax, KERNEL_SPACE(%rdi)
    mov %rdi, %rsp
    swapgs
    mov %rsi, %cr3
    jmp trap_return

/* entry.S has filled the frame again. */
.globl user_leave
user_leave:
    mov KERNEL_SPACE(%rsp), %rax
    mov %rax, %cr3
    swapgs
    mov KERNEL_STACK(%rsp), %rsp
    push $FLAGS_CLEAR /* the worker may have set AC, which turns SMAP off */
    popf
    mov $SELECTOR_DATA, %eax
    mov %eax, %ss
    jmp return_to_caller
