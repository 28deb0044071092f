/* Physical memory for the firmware parsers. Each view is a heap block of its exact size, so ASan sees any overrun. */
#pragma once

#include "base/writer.h"
#include "kernel/firmware/firmware.h"

#define FAKE_MEMORY_SIZE (16 * KIB)

struct fake_memory {
    struct physical_memory physical;
    uint64_t start;
    struct writer out; /* only what has been written can be viewed */
    uint8_t contents[FAKE_MEMORY_SIZE];
    struct fake_view *views;
};

typedef bool fake_parser(struct machine *machine, struct physical_memory *memory);

void fake_memory_init(struct fake_memory *memory, uint64_t start);

/* The address of the next byte written. */
static inline uint64_t fake_memory_next(const struct fake_memory *memory)
{
    return memory->start + memory->out.size;
}

/* Parses into a cleared machine, and checks what must hold of it whatever the input was. */
bool fake_memory_parse(struct fake_memory *memory, fake_parser *parse, struct machine *machine);

/* Parses the contents cut short at every length, and with each byte and each word replaced by absurd values. */
void fake_memory_parse_damaged(struct fake_memory *memory, fake_parser *parse);

#define assert_range(range, first, last)        \
    do {                                        \
        assert_int_equal((range).start, first); \
        assert_int_equal((range).end, last);    \
    } while (0)
