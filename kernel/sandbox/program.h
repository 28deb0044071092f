/* Reads and checks the worker's program: a static ELF file, as worker/kernel/program.ld lays it out.
 *
 * It touches no CPU, so it is tested on the host. What it returns borrows from the file.
 */
#pragma once

#include "base/bytes.h"

/* Far from where the kernel has anything. */
#define PROGRAM_START    UINT64_C(0x400000000000)
#define PROGRAM_SIZE_MAX ((uint64_t)(16 * MIB))

enum program_machine {
    PROGRAM_X86_64 = 62,
    PROGRAM_AARCH64 = 183,
};

/* A program has each once, in this order. So nothing is both writable and executable. */
enum segment_kind {
    SEGMENT_CODE,
    SEGMENT_CONSTANTS,
    SEGMENT_DATA,
    SEGMENT_KINDS,
};

struct segment {
    uint64_t address;     /* of a page */
    uint64_t size;        /* whole pages */
    struct bytes content; /* starts on a page of the file; only the data's may be less than `size` */
};

struct program {
    uint64_t entry;
    struct segment segments[SEGMENT_KINDS];
};

/* Returns NULL, or what is wrong with the file. */
MUST_USE const char *program_parse(struct bytes file, enum program_machine machine, struct program *out);
