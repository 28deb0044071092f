/* Learns what the machine is, brings its parts up in order, and starts the other CPUs. */
#include "kernel/arch.h"
#include "kernel/arch/aarch64/arm.h"
#include "kernel/clock.h"
#include "kernel/io.h"
#include "kernel/memory/map.h"

#define EXCEPTION_STACK_SIZE (12 * KIB)
#define PSCI_CPU_ON          0xc4000003
#define PL031_SECONDS        0x00

const char arch_name[] = "aarch64";

struct machine boot_machine;

static void *exception_stacks[MAX_CORES];

void boot_main(uint64_t device_tree)
{
    struct machine *machine = &boot_machine;
    const char *complaint = NULL;

    machine->loader = device_tree != 0 ? "Image" : "EFI";
    if (device_tree != 0)
        machine->device_tree = device_tree;

    /* With ACPI, a loader may still bring a tree that holds only the initrd and the command line. */
    if (machine->device_tree != 0 && !device_tree_parse(machine, &map_firmware))
        complaint = "the device tree is malformed, so CPUs or devices may be missing";
    if (machine->cpu_count == 0 && !acpi_parse(machine, &map_firmware))
        complaint = "the ACPI tables are malformed, so CPUs or devices may be missing";
    kernel_main(machine, complaint);
}

static int64_t read_date(const struct machine *machine)
{
    volatile void *clock = machine->pl031 != 0 ? map_device(machine->pl031, sizeof(uint32_t)) : NULL;

    return clock ? mmio_read32(clock, PL031_SECONDS) : machine->unix_time_s;
}

void arch_init(const struct machine *machine)
{
    defences_init();
    timer_init();
    clock_set_date(read_date(machine));
    gic_init(machine);
}

bool arch_core_prepare(unsigned core)
{
    exception_stacks[core] = map_stack(EXCEPTION_STACK_SIZE);
    return exception_stacks[core] && gic_prepare_core(core);
}

void arch_core_init(unsigned core)
{
    REGISTER_WRITE(tpidr_el1, core);
    __asm__ volatile("msr spsel, #1; mov sp, %0; msr spsel, #0" : : "r"(exception_stacks[core]));
    defences_init_core();
    timer_stop();
    gic_init_core(core);
}

bool arch_cpu_start(uint64_t id)
{
    uint64_t entry = virtual_to_physical((const void *)entry_of_other_cpu);

    __asm__ volatile("dsb ish" : : : "memory");
    switch (boot_machine.psci) {
    case PSCI_HVC:
        return psci_call_hvc(PSCI_CPU_ON, id, entry, 0) == 0;
    case PSCI_SMC:
        return psci_call_smc(PSCI_CPU_ON, id, entry, 0) == 0;
    default:
        return false;
    }
}
