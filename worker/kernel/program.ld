/* A program for the kernel's sandbox, as kernel/sandbox/program.h expects it. The kernel calls its entry point
 * with the arguments in place, so it needs no start-up code. */
ENTRY(worker_main)

PHDRS
{
    code PT_LOAD FLAGS(5);
    constants PT_LOAD FLAGS(4);
    data PT_LOAD FLAGS(6);
}

SECTIONS
{
    . = 0x400000000000;
    .text : { *(.text .text.*) . = ALIGN(4096); } :code
    .rodata : { *(.rodata .rodata.* .data.rel.ro .data.rel.ro.* .got .got.plt) . = ALIGN(4096); } :constants
    .data : { *(.data .data.*) } :data
    .bss : { *(.bss .bss.* COMMON) . = ALIGN(4096); } :data

    /DISCARD/ : { *(.eh_frame* .comment .note.* .kcfi_traps) }
}
