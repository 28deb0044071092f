/* Boot, from the point where the machine is described and the image is mapped. */
#include "kernel/arch.h"
#include "kernel/console/console.h"
#include "kernel/console/screen.h"
#include "kernel/console/uart.h"
#include "kernel/core.h"
#include "kernel/diag/diag.h"
#include "kernel/fatal.h"
#include "kernel/image.h"
#include "kernel/install/installer.h"
#include "kernel/install/trial.h"
#include "kernel/memory/freed.h"
#include "kernel/memory/lottery.h"
#include "kernel/memory/map.h"
#include "kernel/memory/pages.h"
#include "kernel/panic.h"
#include "kernel/power.h"
#include "kernel/serve.h"

static const struct machine *booted;

static CALLS_UNCHECKED void run_constructors(void)
{
    size_t count = ((uintptr_t)image_constructors_end - (uintptr_t)image_constructors) / sizeof image_constructors[0];

    for (size_t index = 0; index < count; index++)
        image_constructors[index]();
}

/* Not physical_view, for which 0 means "none": under UEFI, GRUB does put modules there. */
static struct bytes view_module(void)
{
    return map_firmware.view(&map_firmware, booted->module.start, range_size(booted->module));
}

static NORETURN void run(void)
{
    fatal_note_timer();
    trial_init(booted);
    screen_open_early(booted);
    core_start_others(booted);
    log_info(&console_log, "kernel: %s by %s, %u %s, %zu of %zu MiB free", arch_name, booted->loader, core_count(),
             core_count() == 1 ? "core" : "cores", pages_free_count() * PAGE_SIZE / MIB,
             (size_t)(ranges_total(&booted->ram) + MIB / 2) / MIB);

    run_constructors();
    if (booted->boot.task == BOOT_TASK_INSTALL)
        kernel_install(booted, view_module());
    if (booted->boot.task == BOOT_TASK_DIAG || booted->boot.task == BOOT_TASK_DIAG_SERVE)
        kernel_diagnose(booted);
    kernel_serve(booted, view_module());
    for (;;)
        core_sleep(NEVER);
}

/* No function that is running now ever returns, so the stack guard may change. Its low byte is 0, which ends a
 * string that runs into it. It is drawn after the devices have made the cycle counter harder to guess. */
void kernel_main(const struct machine *machine, const char *complaint)
{
    booted = machine;
    uart_open(&machine->uart);
    fatal_init(machine);
    map_ram(machine);
    arch_init(machine);
    power_init(machine);
    lottery_stir_cpu();
    __stack_chk_guard = lottery_draw() << 8;
    heap_guard.mask = lottery_draw();
    heap_guard.sealer = lottery_draw() | 1;
    if (complaint)
        log_warning(&console_log, "kernel: %s", complaint);
    core_start_first(run);
}
