/* Learns what the machine is, brings its parts up in order, and starts the other CPUs. */
#include "kernel/arch.h"
#include "kernel/arch/x86_64/x86.h"
#include "kernel/clock.h"
#include "kernel/console/uart.h"
#include "kernel/memory/map.h"
#include "kernel/memory/pages.h"
#include "kernel/panic.h"

#define MULTIBOOT2_LOADER_MAGIC 0x36d76289
#define COM1                    0x3f8
#define REAL_MODE_RAM_END       (640 * KIB)

struct PACKED far_pointer {
    uint32_t address;
    uint16_t selector;
};

/* What the trampoline in entry.S reads. */
struct PACKED trampoline_data {
    uint16_t gdt_limit;
    uint32_t gdt;
    struct far_pointer protected_mode;
    uint32_t root;
    uint32_t long_mode_pointer;
};

extern const char trampoline[];
extern const char trampoline_data[];
extern const char other_in_protected_mode[];
extern const char other_in_long_mode[];
extern uint64_t gdt[];

const char arch_name[] = "x86_64";

static uint64_t trampoline_address;

static uint32_t low_address(const void *in_image)
{
    return (uint32_t)virtual_to_physical(in_image);
}

/* The lowest free page. Most often it is under the null guard, where it is of no other use. */
static struct range find_trampoline_page(const struct machine *machine)
{
    struct ranges free = machine_free_ram(machine);

    for (uint64_t address = PAGE_SIZE; address < REAL_MODE_RAM_END; address += PAGE_SIZE) {
        if (ranges_contain(&free, range_of(address, PAGE_SIZE)))
            return range_of(address, PAGE_SIZE);
    }
    return (struct range){0};
}

static void install_trampoline(struct machine *machine)
{
    static struct far_pointer long_mode;
    struct range page = find_trampoline_page(machine);
    uint8_t *copy = (uint8_t *)map_device(page.start, range_size(page));
    size_t code_size = (uintptr_t)trampoline_data - (uintptr_t)trampoline;
    struct trampoline_data data = {
        .gdt_limit = SELECTOR_TSS - 1,
        .gdt = low_address(gdt),
        .protected_mode = {low_address(other_in_protected_mode), SELECTOR_CODE32},
        .root = (uint32_t)map_move.bridge,
        .long_mode_pointer = low_address(&long_mode),
    };

    if (!copy)
        return;
    long_mode = (struct far_pointer){low_address(other_in_long_mode), SELECTOR_CODE};
    memcpy(copy, trampoline, code_size);
    memcpy(copy + code_size, &data, sizeof data);
    machine_reserve(machine, page);
    trampoline_address = page.start;
}

void boot_main(uint32_t magic, uint32_t information)
{
    static struct machine machine;
    const char *complaint = NULL;
    bool understood;

    machine.uart = (struct machine_uart){.kind = UART_16550, .address = COM1, .is_port = true};
    machine.pci.has_ports = true;
    machine.pci.last_bus = UINT8_MAX;

    traps_init();
    uart_open(&machine.uart);

    if (magic == MULTIBOOT2_LOADER_MAGIC)
        understood = multiboot2_parse(&machine, &map_firmware, information);
    else
        understood = pvh_parse(&machine, &map_firmware, information);
    if (!understood)
        panic("the loader's information is malformed");

    if (machine.acpi_root == 0)
        machine.acpi_root = acpi_find_root(&map_firmware);
    if (machine.acpi_root == 0)
        complaint = "there are no ACPI tables, so only one CPU can be found";
    else if (!acpi_parse(&machine, &map_firmware))
        complaint = "the ACPI tables are malformed, so CPUs or devices may be missing";

    install_trampoline(&machine);
    kernel_main(&machine, complaint);
}

void arch_init(const struct machine *machine)
{
    int64_t unix_time_s;

    tsc_init(machine->apic.pm_timer_port);
    unix_time_s = cmos_date();
    clock_set_date(unix_time_s != 0 ? unix_time_s : tsc_host_date());
    ioapic_init(&machine->apic);
    apic_init();
}

bool arch_core_prepare(unsigned core)
{
    return traps_prepare(core);
}

void arch_core_init(unsigned core)
{
    traps_load(core);
    cpu_enable_features();
    tsc_init_core(core);
    apic_init_core(core);
}

bool arch_cpu_start(uint64_t id)
{
    return trampoline_address != 0 && apic_start_cpu(id, trampoline_address);
}
