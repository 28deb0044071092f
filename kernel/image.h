/* The parts of the kernel's own image, as image.ld lays them out. Each starts on a page.
 *
 * The image is linked at 0, so an offset from image_start is an address in the ELF file.
 */
#pragma once

#include <stdint.h>

/* For a function that calls OpenSSL's through a pointer. They carry no hash of their type. */
#define CALLS_UNCHECKED __attribute__((no_sanitize("kcfi")))

/* For what the CPU itself reads on its way out of user mode, and so must be in the worker's address space. */
#define CROSSING __attribute__((section(".crossing")))

#pragma GCC visibility push(hidden)

extern char image_start[];
extern char image_code_end[]; /* constants follow, with those that relocation writes */
extern char image_data[];
extern char image_crossing_end[]; /* the data starts with what is marked CROSSING */
extern char image_end[];

/* On x86_64: how far each is from the instruction that stops a mistyped call. */
extern const int32_t image_call_checks[];
extern const int32_t image_call_checks_end[];

extern void (*const image_constructors[])(void);
extern void (*const image_constructors_end[])(void);

#pragma GCC visibility pop
