/* The EFI stub: takes what only boot services can give, and ends them. Structures are those of UEFI 2.10,
 * as far as they are used. */
#include "base/date.h"
#include "kernel/arch/aarch64/arm.h"
#include "kernel/firmware/firmware.h"
#include "kernel/memory/lottery.h"

#define EFI_SUCCESS     0
#define EFI_LOAD_ERROR  (UINT64_C(1) << 63 | 1)
#define EFI_LOADER_DATA 2
#define EFI_NO_TIMEZONE 2047

#define MAP_SLACK  4096 /* allocating room for the map makes it longer */
#define EXIT_TRIES 8

struct guid {
    uint32_t first;
    uint16_t second;
    uint16_t third;
    uint8_t rest[8];
};

struct efi_time {
    uint16_t year;
    uint8_t month, day, hour, minute, second;
    uint32_t nanosecond;
    int16_t minutes_ahead_of_utc;
    uint8_t daylight;
};

struct efi_header {
    uint64_t words[3];
};

struct efi_runtime {
    struct efi_header header;
    uint64_t (*get_time)(struct efi_time *time, void *capabilities);
};

struct efi_boot {
    struct efi_header header;
    void *before_get_memory_map[4];
    uint64_t (*get_memory_map)(size_t *size, void *map, size_t *key, size_t *descriptor_size, uint32_t *version);
    uint64_t (*allocate_pool)(uint32_t type, size_t size, void *out);
    void *before_handle_protocol[10];
    uint64_t (*handle_protocol)(void *handle, const struct guid *protocol, void *out);
    void *before_locate_device_path[3];
    uint64_t (*locate_device_path)(const struct guid *protocol, const void **path, void **handle);
    void *before_exit_boot_services[5];
    uint64_t (*exit_boot_services)(void *image, size_t key);
    void *before_locate_protocol[10];
    uint64_t (*locate_protocol)(const struct guid *protocol, void *registration, void *out);
};

struct efi_table {
    struct guid guid;
    const void *address;
};

struct efi_system {
    struct efi_header header;
    void *vendor_and_consoles[8];
    const struct efi_runtime *runtime;
    const struct efi_boot *boot;
    size_t table_count;
    const struct efi_table *tables;
};

struct efi_loaded_image {
    void *before_options[6];
    uint32_t options_size;
    const uint16_t *options;
};

struct efi_load_file {
    uint64_t (*load)(struct efi_load_file *self, const void *path, bool boot_policy, size_t *size, void *to);
};

struct efi_random {
    void *get_info;
    uint64_t (*get)(struct efi_random *self, const struct guid *algorithm, size_t size, uint8_t *to);
};

struct efi_graphics {
    void *before_mode[3];
    const struct {
        uint32_t count;
        uint32_t current;
        const uint8_t *information;
        size_t information_size;
        uint64_t address;
        size_t size;
    } *mode;
};

static const struct guid acpi_guid = {0x8868e871, 0xe4f1, 0x11d3, {0xbc, 0x22, 0x00, 0x80, 0xc7, 0x3c, 0x88, 0x81}};
static const struct guid tree_guid = {0xb1b621d5, 0xf19c, 0x41a5, {0x83, 0x0b, 0xd9, 0x15, 0x2c, 0x69, 0xaa, 0xe0}};
static const struct guid image_guid = {0x5b1b31a1, 0x9562, 0x11d2, {0x8e, 0x3f, 0x00, 0xa0, 0xc9, 0x69, 0x72, 0x3b}};
static const struct guid load_guid = {0x4006c0c1, 0xfcb3, 0x403e, {0x99, 0x6d, 0x4a, 0x6c, 0x87, 0x24, 0xe0, 0x6d}};
static const struct guid screen_guid = {0x9042a9de, 0x23dc, 0x4a38, {0x96, 0xfb, 0x7a, 0xde, 0xd0, 0x80, 0x51, 0x6a}};
static const struct guid random_guid = {0x3152bca5, 0xeade, 0x433d, {0x86, 0x2e, 0xc0, 0x1c, 0xdc, 0x29, 0x1f, 0x44}};

/* The device path at which loaders offer Linux its initrd: a vendor's media node, then the end. */
static const struct {
    uint8_t media[4];
    struct guid vendor;
    uint8_t end[4];
} initrd_path = {
    {0x04, 0x03, 20, 0},
    {0x5568e427, 0x68fc, 0x4f3d, {0xac, 0x74, 0xca, 0x55, 0x52, 0x31, 0xcc, 0x68}},
    {0x7f, 0xff, 4, 0},
};

static uint64_t find_table(const struct efi_system *system, const struct guid *guid)
{
    for (size_t index = 0; index < system->table_count; index++) {
        if (memcmp(&system->tables[index].guid, guid, sizeof *guid) == 0)
            return (uintptr_t)system->tables[index].address;
    }
    return 0;
}

static void take_command_line(struct machine *machine, const struct efi_boot *boot, void *handle)
{
    const struct efi_loaded_image *image;
    uint8_t memory[MACHINE_COMMAND_LINE_MAX];
    struct writer text = writer_of(memory, sizeof memory);

    if (boot->handle_protocol(handle, &image_guid, &image) != EFI_SUCCESS || !image->options)
        return;
    for (size_t index = 0; index < image->options_size / sizeof image->options[0]; index++)
        write_u8(&text, image->options[index] <= INT8_MAX ? (uint8_t)image->options[index] : '?');
    machine_set_command_line(machine, writer_bytes(&text));
}

static void take_initrd(struct machine *machine, const struct efi_boot *boot)
{
    const void *path = &initrd_path;
    struct efi_load_file *file;
    void *handle;
    void *memory;
    size_t size = 0;

    if (boot->locate_device_path(&load_guid, &path, &handle) != EFI_SUCCESS ||
        boot->handle_protocol(handle, &load_guid, &file) != EFI_SUCCESS)
        return;
    file->load(file, path, false, &size, NULL);
    if (size > 0 && boot->allocate_pool(EFI_LOADER_DATA, size, &memory) == EFI_SUCCESS &&
        file->load(file, path, false, &size, memory) == EFI_SUCCESS)
        machine->module = range_of((uintptr_t)memory, size);
}

static void take_seed(struct machine *machine, const struct efi_boot *boot)
{
    struct efi_random *random;

    if (boot->locate_protocol(&random_guid, NULL, &random) == EFI_SUCCESS &&
        random->get(random, NULL, sizeof machine->seed, machine->seed) == EFI_SUCCESS)
        machine->seed_size = sizeof machine->seed;
    lottery_stir(BYTES(machine->seed, machine->seed_size));
}

static void take_framebuffer(struct machine *machine, const struct efi_boot *boot)
{
    const struct efi_graphics *graphics;

    if (boot->locate_protocol(&screen_guid, NULL, &graphics) == EFI_SUCCESS && graphics->mode &&
        graphics->mode->information)
        machine->framebuffer =
            framebuffer_from_efi(BYTES(graphics->mode->information, graphics->mode->information_size),
                                 graphics->mode->address, graphics->mode->size);
}

static void take_date(struct machine *machine, const struct efi_runtime *runtime)
{
    struct efi_time time;

    if (runtime->get_time(&time, NULL) != EFI_SUCCESS || time.year < 1970 || time.month < 1 || time.month > 12)
        return;
    machine->unix_time_s =
        date_to_unix(&(struct date){time.year, time.month, time.day, time.hour, time.minute, time.second});
    if (time.minutes_ahead_of_utc != EFI_NO_TIMEZONE)
        machine->unix_time_s -= time.minutes_ahead_of_utc * 60;
}

/* Leaving fails if the map has changed since we read it (7.4.6). */
static bool leave_boot_services(struct machine *machine, const struct efi_boot *boot, void *image)
{
    size_t capacity = 0;
    size_t descriptor_size;
    size_t key;
    uint32_t version;
    void *map;

    boot->get_memory_map(&capacity, NULL, &key, &descriptor_size, &version);
    capacity += MAP_SLACK;
    if (boot->allocate_pool(EFI_LOADER_DATA, capacity, &map) != EFI_SUCCESS)
        return false;

    for (unsigned attempt = 0; attempt < EXIT_TRIES; attempt++) {
        size_t size = capacity;

        machine->ram.count = 0;
        if (boot->get_memory_map(&size, map, &key, &descriptor_size, &version) != EFI_SUCCESS ||
            !efi_parse_memory_map(machine, BYTES(map, size), descriptor_size))
            return false;
        if (boot->exit_boot_services(image, key) == EFI_SUCCESS)
            return true;
    }
    return false;
}

uint64_t efi_main(void *image, const struct efi_system *system)
{
    struct machine *machine = &boot_machine;

    machine->acpi_root = find_table(system, &acpi_guid);
    machine->device_tree = find_table(system, &tree_guid);
    take_command_line(machine, system->boot, image);
    take_initrd(machine, system->boot);
    take_seed(machine, system->boot);
    take_framebuffer(machine, system->boot);
    take_date(machine, system->runtime);
    if (!leave_boot_services(machine, system->boot, image))
        return EFI_LOAD_ERROR;
    entry_after_efi();
}
