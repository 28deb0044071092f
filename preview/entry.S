/* From GRUB to C. Paging stays off, so every address is physical. */
#include "preview/pc.h"

#define MULTIBOOT2_MAGIC       0xe85250d6
#define MULTIBOOT2_FRAMEBUFFER 5
#define MULTIBOOT2_OPTIONAL    1
#define STACK_SIZE             (128 * 1024)

.section .header, "a"
header:
    .long MULTIBOOT2_MAGIC, 0, header_end - header, -(MULTIBOOT2_MAGIC + (header_end - header))
    .short MULTIBOOT2_FRAMEBUFFER, MULTIBOOT2_OPTIONAL
    .long 20, 800, 600, 32, 0 /* a size that fits in a page, and padding */
    .short 0, 0
    .long 8
header_end:

/* The loader's segments are flat, but its table of them may be gone, and an interrupt reads that. */
.text
.globl image_entry
image_entry:
    lgdt gdt_pointer
    ljmp $SELECTOR_FLAT_CODE, $1f
1:  mov $stack_end - 8, %esp
    push %ebx
    push %eax
    cld
    fninit
    call preview_main

.data
.balign 8
gdt:
    .quad 0
    .quad 0x00cf9b000000ffff
gdt_pointer:
    .short gdt_pointer - gdt - 1
    .long gdt

.bss
.balign 16
    .skip STACK_SIZE
stack_end:
