/* How a CPU gets from its loader, or from reset, to C. */
#include "kernel/arch/x86_64/x86.h"

#define MULTIBOOT2_MAGIC        0xe85250d6
#define MULTIBOOT2_FRAMEBUFFER  5
#define MULTIBOOT2_RELOCATABLE  10
#define MULTIBOOT2_OPTIONAL     1
#define MULTIBOOT2_PREFER_HIGH  2
#define XEN_NOTE_PHYS32_ENTRY   18

#define PAGE            4096
#define BLOCK           0x200000
#define TABLE_FLAGS     0x03 /* present, writable */
#define BLOCK_FLAGS     0x83
#define BOOT_GIB        4
#define BOOT_STACK_SIZE 16384
#define RELA_SIZE       24
#define MAX_CORES       64

/* In struct map_move. */
#define MOVE_DISTANCE 0
#define MOVE_BRIDGE   8
#define MOVE_ROOT     16

/* With the top table in \root. The next far jump enters long mode. */
.macro enable_paging root
    mov \root, %cr3
    mov $CR4_KERNEL, %eax
    mov %eax, %cr4
    mov $MSR_EFER, %ecx
    rdmsr
    or $EFER_KERNEL, %eax
    wrmsr
    mov $CR0_KERNEL, %eax
    mov %eax, %cr0
.endm

.macro load_data_segments
    mov $SELECTOR_DATA, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
.endm

/* From the bridge to the kernel's own address space. It needs no stack. */
.macro move_to_virtual_address
    lea 1f(%rip), %rax
    add map_move + MOVE_DISTANCE(%rip), %rax
    jmp *%rax
1:  mov map_move + MOVE_ROOT(%rip), %rax
    mov %rax, %cr3
.endm

.section .header, "ax"
header:
    .long MULTIBOOT2_MAGIC, 0, header_end - header, -(MULTIBOOT2_MAGIC + (header_end - header))
    .short MULTIBOOT2_RELOCATABLE, MULTIBOOT2_OPTIONAL
    .long 24, LOAD_ADDRESS, 0xffffffff, PAGE, MULTIBOOT2_PREFER_HIGH
    .short MULTIBOOT2_FRAMEBUFFER, MULTIBOOT2_OPTIONAL
    .long 20, 1024, 768, 32, 0 /* the size that we would like, and padding */
    .short 0, 0
    .long 8
header_end:

/* Both protocols enter in 32-bit mode with paging off, no stack, and their information at ebx. */
.code32
pvh_entry:
    xor %eax, %eax
.globl image_entry
image_entry:
    cli
    cld
    mov %eax, %esi

    /* Only a call tells us where we are. It borrows the information's first word as its stack. */
    mov (%ebx), %edx
    lea 4(%ebx), %esp
    call here
here:
    pop %ebp
    mov %edx, (%ebx)
#define AT(symbol) (symbol - here)(%ebp)

    lea AT(image_file_end), %edi
    lea AT(image_end), %ecx
    sub %edi, %ecx
    shr $2, %ecx
    xor %eax, %eax
    rep stosl
    lea AT(boot_stack_top), %esp

    /* Map the first 4 GiB, which hold the image, until map_image has made the real tables. */
    lea AT(boot_tables), %edi
    lea PAGE + TABLE_FLAGS(%edi), %eax
    mov %eax, (%edi)
    xor %ecx, %ecx
1:  add $PAGE, %eax
    mov %eax, PAGE(%edi, %ecx, 8)
    inc %ecx
    cmp $BOOT_GIB, %ecx
    jb 1b
    mov $BLOCK_FLAGS, %eax
    xor %ecx, %ecx
2:  mov %eax, 2 * PAGE(%edi, %ecx, 8)
    inc %ecx
    add $BLOCK, %eax
    jnc 2b
    enable_paging %edi

    lea AT(gdt), %eax
    push %eax
    pushw $SELECTOR_TSS - 1
    lgdt (%esp)
    lea AT(first_in_long_mode), %eax
    push $SELECTOR_CODE
    push %eax
    lret

.code64
first_in_long_mode:
    load_data_segments
    lea boot_stack_top(%rip), %rsp
    mov %esi, %r12d

    /* For where the image is, so that C can choose where it will be; then for there. */
    xor %edi, %edi
    call relocate
    call cpu_detect
    call map_image
    mov map_move + MOVE_DISTANCE(%rip), %rdi
    call relocate
    mov map_move + MOVE_BRIDGE(%rip), %rax
    mov %rax, %cr3
    move_to_virtual_address

    lea boot_stack_top(%rip), %rsp
    mov %r12d, %edi
    mov %ebx, %esi
    xor %ebp, %ebp
    call boot_main

/* For a place that is rdi further on. A static PIE has only relative relocations. */
relocate:
    lea image_start(%rip), %rsi
    add %rsi, %rdi
    lea image_relocations(%rip), %rcx
    lea image_relocations_end(%rip), %r8
1:  mov (%rcx), %rdx
    mov 16(%rcx), %rax
    add %rdi, %rax
    mov %rax, (%rsi, %rdx)
    add $RELA_SIZE, %rcx
    cmp %r8, %rcx
    jb 1b
    ret

.section .note.Xen, "a", @note
.balign 4
    .long 4, 8, XEN_NOTE_PHYS32_ENTRY
    .asciz "Xen"
    .quad LOAD_ADDRESS + (pvh_entry - header)

/* The other CPUs start in real mode, in a copy of this below 1 MiB. boot.c fills in its end, which is
 * a struct trampoline_data. It is left before paging is on, so it is never mapped as code. */
.section .rodata.trampoline, "a"
.code16
.globl trampoline, trampoline_data
trampoline:
    cli
    cld
    mov %cs, %ax
    mov %ax, %ds
    lgdtl gdt_pointer - trampoline
    mov root - trampoline, %edi
    mov long_mode_pointer - trampoline, %esi
    mov $CR0_PROTECTED, %eax
    mov %eax, %cr0
    ljmpl *protected_mode - trampoline
trampoline_data:
gdt_pointer = . + 0
protected_mode = . + 6
root = . + 12
long_mode_pointer = . + 16

.text
.code32
.globl other_in_protected_mode
other_in_protected_mode:
    load_data_segments
    enable_paging %edi
    ljmp *(%esi)

.code64
.globl other_in_long_mode
other_in_long_mode:
    move_to_virtual_address
    mov $1, %edi
    lock xadd %edi, core_next_index(%rip)
    cmp $MAX_CORES, %edi
    jae arch_halt
    lea core_stacks(%rip), %rax
    mov (%rax, %rdi, 8), %rsp
    xor %ebp, %ebp
    call core_main

.globl arch_halt
arch_halt:
    cli
    hlt
    jmp arch_halt

.globl arch_switch_stack
arch_switch_stack:
    mov %rdi, %rsp
    xor %ebp, %ebp
    call *%rsi

/* A stub for each vector makes the frames alike: see struct trap_frame. */
#define HAS_ERROR_CODE 0x60227d00
.balign VECTOR_STUB_SIZE
.globl trap_stubs
trap_stubs:
.set vector, 0
.rept VECTORS
    .if vector >= VECTOR_EXCEPTIONS
        push $0
    .elseif !((HAS_ERROR_CODE >> vector) & 1)
        push $0
    .endif
    push $vector
    jmp trap
    .balign VECTOR_STUB_SIZE
    .set vector, vector + 1
.endr

trap:
.irp register, r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax
    push %\register
.endr
    cld
    testb $3, FRAME_CS(%rsp)
    jnz user_leave
    mov %rsp, %rdi
    call trap_handle
.globl trap_return
trap_return:
.irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
    pop %\register
.endr
    add $16, %rsp
    iretq

.bss
.balign PAGE
boot_tables:
    .skip (2 + BOOT_GIB) * PAGE
    .skip BOOT_STACK_SIZE
boot_stack_top:
