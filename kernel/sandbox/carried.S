/* The program for user mode, as data. The build names the file, and so each kind of kernel has its own. */
.section .rodata.carried, "a"
.balign 4096
.globl sandbox_program, sandbox_program_end
sandbox_program:
    .incbin PROGRAM_FILE
sandbox_program_end:
