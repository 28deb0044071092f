/* What a loader hands over: Multiboot2's tags, PVH's start info, and UEFI's memory map. */
#include "base/reader.h"
#include "kernel/firmware/firmware.h"

#define E820_RAM        1
#define E820_ENTRY_SIZE 24

#define MULTIBOOT2_HEADER_SIZE 8 /* of the whole, and of each tag */
#define MULTIBOOT2_ALIGNMENT   8
#define MULTIBOOT2_SIZE_MAX    MIB

enum multiboot2_tag {
    TAG_END = 0,
    TAG_COMMAND_LINE = 1,
    TAG_MODULE = 3,
    TAG_MEMORY_MAP = 6,
    TAG_FRAMEBUFFER = 8,
    TAG_ACPI_1 = 14,
    TAG_ACPI_2 = 15,
};

#define PVH_MAGIC       0x336ec578
#define PVH_INFO_SIZE   56
#define PVH_MODULE_SIZE 32
#define PVH_ENTRIES_MAX 4096

#define EFI_DESCRIPTOR_SIZE 40
#define EFI_PAGE_SIZE       4096
#define EFI_WRITE_BACK      0x8
#define EFI_SPECIAL_PURPOSE 0x40000
#define EFI_RUNTIME         (UINT64_C(1) << 63)

enum efi_memory_type {
    EFI_LOADER_CODE = 1,
    EFI_BOOT_SERVICES_DATA = 4,
    EFI_CONVENTIONAL = 7,
};

/* Multiboot2 and PVH both pass on the BIOS's format. */
static bool parse_e820(struct machine *machine, struct reader *in, size_t entry_size)
{
    if (entry_size < E820_ENTRY_SIZE)
        return false;
    while (in->left > 0) {
        struct reader entry = reader_of(read_bytes(in, entry_size));
        uint64_t start = read_le64(&entry);
        uint64_t size = read_le64(&entry);

        if (read_le32(&entry) == E820_RAM)
            ranges_add(&machine->ram, range_of(start, size));
        else
            machine_reserve(machine, range_of(start, size));
    }
    return !in->failed;
}

/* Multiboot2 specification, 3.6. `address` is that of the tag's body. */
static bool parse_tag(struct machine *machine, uint32_t type, struct reader in, uint64_t address)
{
    switch (type) {
    case TAG_COMMAND_LINE:
        machine_set_command_line(machine, read_rest(&in));
        break;
    case TAG_MODULE: {
        uint32_t start = read_le32(&in);
        uint32_t end = read_le32(&in);

        if (in.failed || end < start)
            return false;
        if (range_size(machine->module) == 0)
            machine->module = (struct range){start, end};
        break;
    }
    case TAG_MEMORY_MAP: {
        uint32_t entry_size = read_le32(&in);

        read_skip(&in, sizeof(uint32_t)); /* version */
        return parse_e820(machine, &in, entry_size);
    }
    case TAG_FRAMEBUFFER:
        machine->framebuffer = framebuffer_from_multiboot2(read_rest(&in));
        break;
    case TAG_ACPI_1:
    case TAG_ACPI_2:
        if (type == TAG_ACPI_2 || machine->acpi_root == 0)
            machine->acpi_root = address;
        break;
    }
    return true;
}

bool multiboot2_parse(struct machine *machine, struct physical_memory *memory, uint64_t address)
{
    struct reader in = reader_of(physical_view(memory, address, MULTIBOOT2_HEADER_SIZE));
    uint32_t total_size = read_le32(&in);

    if (total_size > MULTIBOOT2_SIZE_MAX)
        return false;
    machine->loader = "Multiboot2";
    machine_reserve(machine, range_of(address, total_size)); /* it holds ACPI's root pointer */

    in = reader_of(physical_view(memory, address, total_size));
    read_skip(&in, MULTIBOOT2_HEADER_SIZE);
    for (;;) {
        uint32_t type = read_le32(&in);
        uint32_t size = read_le32(&in);
        uint64_t body_address = address + total_size - in.left;
        struct bytes body = read_bytes(&in, (size_t)size - MULTIBOOT2_HEADER_SIZE);

        if (in.failed || !parse_tag(machine, type, reader_of(body), body_address))
            return false;
        if (type == TAG_END)
            return true;
        read_skip(&in, -size % MULTIBOOT2_ALIGNMENT);
    }
}

/* Xen's hvm_start_info, from version 1, which added the memory map. */
bool pvh_parse(struct machine *machine, struct physical_memory *memory, uint64_t address)
{
    struct reader in = reader_of(physical_view(memory, address, PVH_INFO_SIZE));
    uint32_t magic = read_le32(&in);
    uint32_t version = read_le32(&in);
    uint32_t flags __attribute__((unused)) = read_le32(&in);
    uint32_t module_count = read_le32(&in);
    uint64_t modules = read_le64(&in);
    uint64_t command_line = read_le64(&in);
    uint64_t acpi_root = read_le64(&in);
    uint64_t map = read_le64(&in);
    uint32_t entry_count = read_le32(&in);

    if (in.failed || magic != PVH_MAGIC || version < 1 || entry_count > PVH_ENTRIES_MAX)
        return false;
    machine->loader = "PVH";
    machine->acpi_root = acpi_root;
    machine_set_command_line(machine, physical_view(memory, command_line, MACHINE_COMMAND_LINE_MAX));

    if (module_count > 0) {
        struct reader module = reader_of(physical_view(memory, modules, PVH_MODULE_SIZE));
        uint64_t start = read_le64(&module);

        machine->module = range_of(start, read_le64(&module));
        if (module.failed)
            return false;
    }
    in = reader_of(physical_view(memory, map, (size_t)entry_count * E820_ENTRY_SIZE));
    return in.left > 0 && parse_e820(machine, &in, E820_ENTRY_SIZE);
}

/* UEFI 2.10, 7.2: what the loader and boot services held is ours once they end. */
bool efi_parse_memory_map(struct machine *machine, struct bytes map, size_t descriptor_size)
{
    struct reader in = reader_of(map);

    if (descriptor_size < EFI_DESCRIPTOR_SIZE)
        return false;
    while (in.left > 0) {
        struct reader entry = reader_of(read_bytes(&in, descriptor_size));
        uint32_t type = (uint32_t)read_le64(&entry); /* and padding */
        uint64_t start = read_le64(&entry);
        uint64_t virtual_start __attribute__((unused)) = read_le64(&entry);
        uint64_t pages = MIN(read_le64(&entry), PHYSICAL_LIMIT / EFI_PAGE_SIZE);
        uint64_t attributes = read_le64(&entry) & (EFI_WRITE_BACK | EFI_SPECIAL_PURPOSE | EFI_RUNTIME);
        bool released = type == EFI_CONVENTIONAL || (type >= EFI_LOADER_CODE && type <= EFI_BOOT_SERVICES_DATA);

        if (released && attributes == EFI_WRITE_BACK)
            ranges_add(&machine->ram, range_of(start, pages * EFI_PAGE_SIZE));
    }
    return !in.failed;
}
