/* Power, on the last core, while the others sleep. */
#include "kernel/power.h"

#include "kernel/core.h"
#include "tests/kernel/cases.h"

static void await_button(void *argument)
{
    (void)argument;
    if (core_index() != core_count() - 1)
        return;
    if (power_button_listen()) {
        report("listening");
        while (!power_button_pressed())
            core_sleep(NEVER);
        report("pressed");
    }
    power_off();
}

void case_button(void)
{
    core_run_on_all(await_button, NULL);
}
