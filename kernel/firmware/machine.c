#include "kernel/firmware/machine.h"

#include "base/text.h"

#define PCI_LINE_UNKNOWN 0xff

struct line machine_pci_line(const struct machine *machine, unsigned slot, unsigned pin, uint8_t firmware_line)
{
    if (slot >= PCI_SLOTS || pin < 1 || pin > PCI_PINS)
        return (struct line){0};

    /* Only a PC's firmware leaves a number in Interrupt Line that means something to us. */
    if (!machine->pci.has_ports || firmware_line == 0 || firmware_line == PCI_LINE_UNKNOWN)
        return machine->pci.routes[slot][pin - 1];
    if (firmware_line < ISA_LINES && machine->apic.isa_overrides[firmware_line].number != 0)
        return machine->apic.isa_overrides[firmware_line];
    return (struct line){.number = firmware_line, .active_low = firmware_line >= ISA_LINES};
}

struct ranges machine_free_ram(const struct machine *machine)
{
    struct ranges free = machine->ram;

    for (unsigned index = 0; index < machine->reserved.count; index++)
        ranges_remove(&free, machine->reserved.at[index]);
    ranges_remove(&free, machine->module);
    return free;
}

/* Takes words off `rest` up to the next one called `name`. */
static bool next_option(struct bytes *rest, const char *name, struct bytes *value)
{
    while (rest->size > 0) {
        struct bytes word = text_trim(bytes_split(rest, ' '));

        if (bytes_equal(bytes_split(&word, '='), bytes_from_string(name))) {
            *value = word;
            return true;
        }
    }
    return false;
}

bool machine_option(const struct machine *machine, const char *name, struct bytes *value)
{
    struct bytes rest = bytes_from_string(machine->command_line);

    return next_option(&rest, name, value);
}

void machine_add_cpu(struct machine *machine, struct machine_cpu cpu)
{
    for (unsigned index = 0; index < machine->cpu_count; index++) {
        if (machine->cpus[index].id == cpu.id)
            return;
    }
    if (machine->cpu_count < MAX_CORES)
        machine->cpus[machine->cpu_count++] = cpu;
}

void machine_add_virtio(struct machine *machine, struct machine_virtio device)
{
    if (device.address == 0 || device.size == 0 || range_size(range_of(device.address, device.size)) != device.size)
        return;
    for (unsigned index = 0; index < machine->virtio_count; index++) {
        if (machine->virtio[index].address == device.address)
            return;
    }
    if (machine->virtio_count < MACHINE_VIRTIO_MAX)
        machine->virtio[machine->virtio_count++] = device;
}

void machine_add_seed(struct machine *machine, struct bytes seed)
{
    seed = bytes_first(seed, sizeof machine->seed - machine->seed_size);
    bytes_copy(machine->seed + machine->seed_size, seed);
    machine->seed_size += seed.size;
}

void machine_reserve(struct machine *machine, struct range range)
{
    struct ranges *reserved = &machine->reserved;

    if (reserved->count == RANGES_MAX) {
        struct range narrowest = {0, UINT64_MAX};

        for (unsigned index = 1; index < reserved->count; index++) {
            struct range gap = {reserved->at[index - 1].end, reserved->at[index].start};

            if (range_size(gap) < range_size(narrowest))
                narrowest = gap;
        }
        ranges_add(reserved, narrowest);
    }
    ranges_add(reserved, range);
}

/* Decimal or 0x hexadecimal, times 1024 if a K follows. */
static bool parse_number(struct bytes text, uint64_t max, uint64_t *out)
{
    bool hexadecimal = bytes_start_with(text, BYTES_OF("0x"));
    bool kib = text_equal_ignoring_case(bytes_after(text, text.size - 1), BYTES_OF("k"));
    struct bytes digits = bytes_after(bytes_first(text, text.size - kib), hexadecimal ? 2 : 0);
    uint64_t unit = kib ? KIB : 1;

    if (!text_parse_number(digits, hexadecimal ? 16 : 10, max / unit, out))
        return false;
    *out *= unit;
    return true;
}

static void add_virtio_option(struct machine *machine, struct bytes value)
{
    struct machine_virtio device = {0};
    uint64_t line;

    if (parse_number(bytes_split(&value, '@'), PHYSICAL_LIMIT, &device.size) &&
        parse_number(bytes_split(&value, ':'), PHYSICAL_LIMIT, &device.address) &&
        parse_number(bytes_split(&value, ':'), UINT32_MAX, &line)) {
        /* The option does not give the trigger. Linux takes it for an ISA line, so that is what monitors provide. */
        device.line = (struct line){.number = (uint32_t)line, .edge = true};
        machine_add_virtio(machine, device);
    }
}

static bool has_word(const struct machine *machine, const char *word)
{
    struct bytes value;

    return machine_option(machine, word, &value);
}

/* A key that is malformed still counts as one, so that it admits no configuration. */
static void take_signer(struct machine_boot *boot, struct bytes hex)
{
    boot->has_signer = hex.size > 0;
    if (!text_parse_hex(hex, boot->signer, sizeof boot->signer))
        memset(boot->signer, UINT8_MAX, sizeof boot->signer);
}

static void take_boot_words(struct machine *machine)
{
    struct machine_boot *boot = &machine->boot;
    struct bytes value;

    *boot = (struct machine_boot){
        .is_live = has_word(machine, "live"),
        .from_cd = has_word(machine, "cd"),
        .on_trial = has_word(machine, "trial"),
    };
    if (has_word(machine, "diag-serve"))
        boot->task = BOOT_TASK_DIAG_SERVE;
    else if (has_word(machine, "diag"))
        boot->task = BOOT_TASK_DIAG;
    else if (has_word(machine, "install"))
        boot->task = BOOT_TASK_INSTALL;

    if (machine_option(machine, "slot", &value) && value.size == 1 && bytes_contain(BYTES_OF("ab"), value.data[0]))
        boot->slot = (char)value.data[0];
    if (machine_option(machine, "signer", &value))
        take_signer(boot, value);
}

void machine_set_command_line(struct machine *machine, struct bytes text)
{
    struct bytes rest = bytes_first(bytes_split(&text, '\0'), sizeof machine->command_line - 1);
    struct bytes value;

    bytes_copy(machine->command_line, rest);
    machine->command_line[rest.size] = '\0';
    while (next_option(&rest, "virtio_mmio.device", &value))
        add_virtio_option(machine, value);
    take_boot_words(machine);
}
