/* The parts of the kernel's own image, as image.ld lays them out. Each starts on a page.
 *
 * The image is linked at 0, so an offset from image_start is an address in the ELF file.
 */
#pragma once

/* For what the CPU itself reads on its way out of user mode, and so must be in the worker's address space. */
#define CROSSING __attribute__((section(".crossing")))

#pragma GCC visibility push(hidden)

extern char image_start[];
extern char image_code_end[]; /* constants follow, with those that relocation writes */
extern char image_data[];
extern char image_crossing_end[]; /* the data starts with what is marked CROSSING */
extern char image_end[];

extern void (*const image_constructors[])(void);
extern void (*const image_constructors_end[])(void);

#pragma GCC visibility pop
