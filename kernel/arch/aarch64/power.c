/* Power, by PSCI 0.2 or later. */
#include "kernel/arch.h"
#include "kernel/arch/aarch64/arm.h"

#define PSCI_SYSTEM_OFF   0x84000008
#define PSCI_SYSTEM_RESET 0x84000009

static void call(uint64_t function)
{
    if (boot_machine.psci == PSCI_HVC)
        psci_call_hvc(function, 0, 0, 0);
    else if (boot_machine.psci == PSCI_SMC)
        psci_call_smc(function, 0, 0, 0);
}

void arch_power_off(void)
{
    call(PSCI_SYSTEM_OFF);
}

void arch_reset(void)
{
    call(PSCI_SYSTEM_RESET);
}
