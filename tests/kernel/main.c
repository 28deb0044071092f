#include "kernel/clock.h"
#include "kernel/core.h"
#include "kernel/io.h"
#include "kernel/memory/map.h"
#include "kernel/memory/pages.h"
#include "kernel/power.h"
#include "kernel/serve.h"
#include "tests/kernel/cases.h"

#define FLOOD_LINES     1000
#define DEBUG_EXIT_PORT 0xf4

static bool constructor_ran;

__attribute__((constructor)) static void construct(void)
{
    *(volatile bool *)&constructor_ran = true;
}

/* Takes all of memory and writes to both ends of each run, so that anything wrongly free is overwritten. */
static uint64_t highest_free_address(void)
{
    size_t free_count = pages_free_count();
    uint64_t highest = 0;
    struct run {
        struct run *next;
        size_t count;
    } *runs = NULL;

    for (size_t count = free_count; count > 0;) {
        uint8_t *start = pages_alloc(count);

        if (!start) {
            count /= 2;
            continue;
        }
        memset(start + (count - 1) * PAGE_SIZE, 0xa5, PAGE_SIZE);
        memset(start, 0xa5, MIN(count * PAGE_SIZE, 16 * MIB));
        *(struct run *)(void *)start = (struct run){runs, count};
        runs = (struct run *)(void *)start;
        highest = MAX(highest, virtual_to_physical(start) + count * PAGE_SIZE);
    }
    ASSERT(pages_free_count() == 0);

    while (runs) {
        struct run run = *runs;

        pages_free(runs, run.count);
        runs = run.next;
    }
    ASSERT(pages_free_count() == free_count);
    return highest;
}

static void case_machine(const struct machine *machine, struct bytes module)
{
    ASSERT(constructor_ran);
    report("highest %lu", highest_free_address());
    report("module %zu %.*s", module.size, BYTES_ARG(bytes_after(module, module.size - MIN(module.size, (size_t)16))));
    report("date %ld", clock_unix_time_s(clock_now()));
    report("seed %zu", machine->seed_size);
    report("virtio %u", machine->virtio_count);
    report("ecam %s", machine->pci.ecam != 0 ? "yes" : "no");
    report_places();
    case_wake_ups();
    case_timers();
}

/* Each line is longer than what one call sends, so the ring overflows however fast the port is. */
static void case_flood(void)
{
    for (unsigned line = 0; line < FLOOD_LINES; line++)
        log_info(&console_log, "flood: %u %0400u", line, 0);
}

static bool is(struct bytes name, const char *wanted)
{
    return bytes_equal(name, bytes_from_string(wanted));
}

void kernel_serve(const struct machine *machine, struct bytes module)
{
    struct bytes name = NO_BYTES;

    if (machine_option(machine, "screen", &name))
        open_console(machine);
    machine_option(machine, "test", &name);
    if (is(name, "machine"))
        case_machine(machine, module);
    else if (is(name, "locks"))
        case_locks();
    else if (is(name, "memory"))
        case_memory();
    else if (is(name, "registers"))
        case_registers();
    else if (is(name, "storm") || is(name, "spoiling_storm"))
        case_storm(is(name, "spoiling_storm"));
    else if (is(name, "defences"))
        case_defences();
    else if (is(name, "ticks"))
        case_ticks();
    else if (is(name, "msi"))
        case_msi(machine);
    else if (is(name, "wire"))
        case_wire(machine);
    else if (is(name, "sandbox"))
        case_sandbox();
    else if (is(name, "button"))
        case_button();
    else if (is(name, "reset"))
        power_reset();
    else if (is(name, "console"))
        case_console();
    else if (is(name, "flood"))
        case_flood();
    else
        case_fault(name);

    report("passed");
    if (machine_option(machine, "exit", &name))
        port_write8(DEBUG_EXIT_PORT, 1);
}
