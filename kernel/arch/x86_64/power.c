/* The ways to reset a PC that are older than ACPI. There is none to turn it off. */
#include "kernel/arch.h"
#include "kernel/io.h"

#define RESET_CONTROL_PORT   0xcf9
#define RESET_SYSTEM         0x02
#define RESET_NOW            0x04
#define KEYBOARD_COMMAND     0x64
#define KEYBOARD_PULSE_RESET 0xfe

void arch_power_off(void)
{
}

void arch_reset(void)
{
    static const struct PACKED {
        uint16_t limit;
        uint64_t address;
    } no_handlers;

    port_write8(RESET_CONTROL_PORT, RESET_SYSTEM);
    port_write8(RESET_CONTROL_PORT, RESET_SYSTEM | RESET_NOW);
    port_write8(KEYBOARD_COMMAND, KEYBOARD_PULSE_RESET);
    power_wait();

    /* A triple fault */
    __asm__ volatile("lidt %0; int3" : : "m"(no_handlers));
}
