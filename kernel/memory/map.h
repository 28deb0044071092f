/* The kernel's address space, and a way to make another for user mode.
 *
 * The image, RAM, the stacks and the devices each have a region, and a random place in it. Each stack and device is
 * behind an unmapped guard. Nothing is both writable and executable, and nothing is at null.
 */
#pragma once

#include "kernel/firmware/firmware.h"
#include "kernel/memory/paging.h"

#define MAP_NULL_GUARD_SIZE (64 * KIB)

/* For DMA. `address` is from the page allocator or in the kernel's image, never on a stack. */
uint64_t virtual_to_physical(const volatile void *address);
void *physical_to_virtual(uint64_t address);

/* Maps registers, uncached and for good, at any alignment. NULL if that cannot be done. Any core may call it. */
MUST_USE volatile void *map_device(uint64_t address, size_t size);

/* Returns the top of a new stack, or NULL. */
MUST_USE void *map_stack(size_t size);

/* An address space is its top table. A new one is empty, or NULL without memory for tables. */
MUST_USE void *map_new_space(void);
void *map_kernel_space(void);

/* Maps whole pages for good, where nothing is yet. `memory` is as for DMA. False without memory for tables. */
MUST_USE bool map_into(void *space, uintptr_t address, const void *memory, size_t size, enum mapping mapping);

/* On core 0, while the others wait for a job: makes every page table read-only, for good. All mapping fails from
 * then on. */
void map_lock(void);

/* For fault reports. */
bool map_is_stack_guard(uintptr_t address);
bool map_is_stack(uintptr_t address);

/* Maps what it is asked for, read-only. */
extern struct physical_memory map_firmware;

/* How a CPU gets from the image's physical address to its virtual one. The entry code knows the layout. */
extern struct map_move {
    uint64_t distance; /* from the first to the second */
    uint64_t bridge;   /* the physical address of a top table that has the image at both */
    uint64_t root;     /* and of the kernel's own, which has it only at the second */
} map_move;

/* For boot. The first draws the places, and makes the address space with only the image in it. It runs at the image's
 * physical address, and may do so with the MMU off. The second maps the RAM that is free, and gives it to the page
 * allocator. */
void map_image(void);
void map_ram(const struct machine *machine);
