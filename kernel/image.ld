/* The layout of both kernels; see image.h. The build defines image_load_address, where a loader that
 * does not choose for itself puts the image. */
ENTRY(image_entry)

SECTIONS
{
    . = 0;
    .text : AT(image_load_address) {
        image_start = .;
        KEEP(*(.header))
        *(.text .text.*)
        . = ALIGN(4096);
        image_code_end = .;
    }

    .note.Xen : { KEEP(*(.note.Xen)) }
    .rodata : { *(.rodata .rodata.*) }
    .kcfi_traps : ALIGN(4) {
        image_call_checks = .;
        *(.kcfi_traps)
        image_call_checks_end = .;
    }
    .dynsym : { *(.dynsym) }
    .dynstr : { *(.dynstr) }
    .gnu.hash : { *(.gnu.hash) }
    .rela.dyn : ALIGN(8) {
        image_relocations = .;
        *(.rela .rela.*)
        image_relocations_end = .;
    }

    /* From here on, a loader must leave the image writable. */
    .data.rel.ro : ALIGN(4096) {
        image_relocated = .;
        image_constructors = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
        image_constructors_end = .;
        *(.data.rel.ro .data.rel.ro.*)
    }
    .got : { *(.got .got.plt) }
    .dynamic : { *(.dynamic) }

    .data : ALIGN(4096) {
        image_data = .;
        *(.crossing)
        . = ALIGN(4096);
        image_crossing_end = .;
        *(.data .data.*)
        . = ALIGN(4096);
        image_file_end = .;
    }
    .bss : {
        *(SORT_BY_ALIGNMENT(.bss*) COMMON)
        . = ALIGN(4096);
        image_end = .;
    }

    /* OpenSSL puts a call to its CPU detection in .init, and makes the same call when it is first used. */
    /DISCARD/ : { *(.init .eh_frame* .comment .interp .note.gnu.* .note.GNU-stack .fini_array*) }
}

/* For the PE header. */
image_size = ABSOLUTE(image_end);
image_text_size = ABSOLUTE(image_relocated - 4096);
image_data_offset = ABSOLUTE(image_relocated);
image_data_size = ABSOLUTE(image_end - image_relocated);
image_data_file_size = ABSOLUTE(image_file_end - image_relocated);
