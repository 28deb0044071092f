/* The kernel's address space, and a way to make another for user mode.
 *
 * RAM is mapped at its physical address. Stacks and devices are mapped in a window far above it,
 * each behind an unmapped guard. Nothing is both writable and executable, and nothing is at null.
 */
#pragma once

#include "kernel/firmware/firmware.h"
#include "kernel/memory/paging.h"

#define MAP_NULL_GUARD_SIZE (64 * KIB)

/* For DMA. `address` is from the page allocator or in the kernel's image, never on a stack. */
static inline uint64_t virtual_to_physical(const volatile void *address)
{
    return (uintptr_t)address;
}

static inline void *physical_to_virtual(uint64_t address)
{
    return (void *)(uintptr_t)address;
}

/* Maps registers, uncached and for good, at any alignment. NULL if that cannot be done. Any core may call it. */
MUST_USE volatile void *map_device(uint64_t address, size_t size);

/* Returns the top of a new stack, or NULL. */
MUST_USE void *map_stack(size_t size);

/* An address space is a zeroed page, its top table. This maps whole pages into it for good, where nothing
 * is yet. `memory` is as for DMA. False without memory for tables. */
MUST_USE bool map_into(void *space, uintptr_t address, const void *memory, size_t size, enum mapping mapping);

/* For fault reports. */
bool map_is_stack_guard(uintptr_t address);
bool map_is_stack(uintptr_t address);

/* Maps what it is asked for, read-only. */
extern struct physical_memory map_firmware;

/* For boot. The first makes the address space, with only the image in it; it may run with the MMU off.
 * The second maps the RAM that is free, and gives it to the page allocator. */
void map_image(void);
void map_ram(const struct machine *machine);

/* The physical address of the top table, which is in the image. */
uint64_t map_root(void);
