ENTRY(image_entry)

SECTIONS {
    . = 0x100000;
    .text : { KEEP(*(.header)) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.*) }
    .data : { *(.data .data.* .got .got.*) }
    .bss : { *(.bss .bss.*) }
    image_end = ALIGN(4096);

    /DISCARD/ : { *(.eh_frame .note.* .comment) }
}
