/* The parsers of what loaders and firmware leave in memory. Each adds what it finds to a machine.
 *
 * They touch no CPU and trust no length, so they are tested on the host. One that returns false met
 * something malformed; what it had read until then stays in the machine.
 */
#pragma once

#include "kernel/firmware/machine.h"

/* Tables point to each other by physical address. */
struct physical_memory {
    /* All `size` bytes, valid for good, or none. */
    struct bytes (*view)(struct physical_memory *memory, uint64_t address, size_t size);
};

static inline struct bytes physical_view(struct physical_memory *memory, uint64_t address, size_t size)
{
    return address != 0 && size > 0 ? memory->view(memory, address, size) : NO_BYTES;
}

MUST_USE bool multiboot2_parse(struct machine *machine, struct physical_memory *memory, uint64_t address);
MUST_USE bool pvh_parse(struct machine *machine, struct physical_memory *memory, uint64_t address);

/* The map as it stands when boot services end. */
MUST_USE bool efi_parse_memory_map(struct machine *machine, struct bytes map, size_t descriptor_size);

/* Starts from machine->device_tree. RAM and a command line that are already known are kept. */
MUST_USE bool device_tree_parse(struct machine *machine, struct physical_memory *memory);

/* Starts from machine->acpi_root. */
MUST_USE bool acpi_parse(struct machine *machine, struct physical_memory *memory);

/* Looks for the root pointer where a BIOS leaves it. 0 if it is not there. */
uint64_t acpi_find_root(struct physical_memory *memory);

/* For acpi_parse: the interrupt controllers, and the virtio-mmio devices in the DSDT. Both take the whole table. */
MUST_USE bool acpi_parse_madt(struct machine *machine, struct bytes table);
void acpi_scan_dsdt(struct machine *machine, struct bytes table);
