/* Sections are those of ACPI 6.5. What only one architecture has is in its own power.c. */
#include "kernel/power.h"

#include "kernel/arch.h"
#include "kernel/chores.h"
#include "kernel/clock.h"
#include "kernel/console/console.h"
#include "kernel/core.h"
#include "kernel/io.h"
#include "kernel/memory/map.h"
#include "kernel/panic.h"
#include "kernel/spinlock.h"

/* A host takes a moment to act, and lets the guest run meanwhile. */
#define PATIENCE_MS 2000

/* 4.8.3.1 and 4.8.3.2 */
#define PM1_POWER_BUTTON 0x0100
#define PM1_SCI_ENABLED  0x0001
#define PM1_SLEEP_SHIFT  10
#define PM1_SLEEP_MASK   0x1c00
#define PM1_SLEEP_ENABLE 0x2000

/* 4.8.3.7 */
#define SLEEP_SHIFT  2
#define SLEEP_ENABLE 0x20

/* Arm's PrimeCell GPIO */
#define PL061_SIZE       0x420
#define PL061_DIRECTION  0x400
#define PL061_LEVEL      0x404
#define PL061_BOTH_EDGES 0x408
#define PL061_RISING     0x40c
#define PL061_ENABLED    0x410
#define PL061_PENDING    0x418
#define PL061_CLEAR      0x41c

static const struct machine_power *power;
static struct line button_line;

/* Mapped at boot, since a panic cannot take the lock that mapping needs. */
static volatile void *sleep_control;
static volatile void *reset_control;
static volatile void *button_registers;

static volatile void *map_register(struct machine_register place)
{
    return place.address != 0 && !place.is_port ? map_device(place.address, 1) : NULL;
}

void power_init(const struct machine *machine)
{
    power = &machine->power;
    sleep_control = map_register(power->sleep_control);
    reset_control = map_register(power->reset);
    button_line = power->button.line;

    /* 5.2.9: the SCI is level-triggered and active low, unless it is overridden. */
    if (power->button.kind == BUTTON_FIXED && button_line.number < ISA_LINES &&
        machine->apic.isa_overrides[button_line.number].number != 0)
        button_line = machine->apic.isa_overrides[button_line.number];
}

void power_wait(void)
{
    struct instant deadline = instant_plus_ms(clock_now(), PATIENCE_MS);

    while (!instant_reached(deadline, clock_now()))
        spin_pause();
}

static void write_and_wait(struct machine_register place, volatile void *mapped, uint8_t value)
{
    if (place.is_port)
        port_write8((uint16_t)place.address, value);
    else if (mapped)
        mmio_write8(mapped, 0, value);
    else
        return;
    power_wait();
}

/* 4.8.2.5: takes the fixed registers over from the firmware. */
static void enter_acpi_mode(void)
{
    struct instant deadline = instant_plus_ms(clock_now(), PATIENCE_MS);

    if (power->smi_port == 0 || power->acpi_enable == 0 || port_read16(power->pm1_control[0]) & PM1_SCI_ENABLED)
        return;
    port_write8(power->smi_port, power->acpi_enable);
    while (!(port_read16(power->pm1_control[0]) & PM1_SCI_ENABLED) && !instant_reached(deadline, clock_now()))
        spin_pause();
}

/* 16.1.7 */
static void enter_soft_off(void)
{
    if (power->pm1_control[0] == 0) {
        write_and_wait(power->sleep_control, sleep_control,
                       (uint8_t)(power->off_type[0] << SLEEP_SHIFT | SLEEP_ENABLE));
        return;
    }
    enter_acpi_mode();
    for (unsigned half = 0; half < 2 && power->pm1_control[half] != 0; half++) {
        uint16_t kept = port_read16(power->pm1_control[half]) & ~PM1_SLEEP_MASK;

        port_write16(power->pm1_control[half],
                     (uint16_t)(kept | power->off_type[half] << PM1_SLEEP_SHIFT | PM1_SLEEP_ENABLE));
    }
    power_wait();
}

static NORETURN void give_up(struct log *log, const char *what)
{
    log_announce(log, "kernel: this machine cannot %s by itself; it is safe to do so from outside now", what);
    log_announce(log, "KEELMQ HALTED");
    chores_finish(log);
    arch_halt();
}

void power_off(void)
{
    struct log *log = panic_take_machine();

    log_announce(log, "KEELMQ POWERING OFF");
    chores_finish(log);
    if (power && power->has_off_type)
        enter_soft_off();
    arch_power_off();
    give_up(log, "power off");
}

void power_reset(void)
{
    struct log *log = panic_take_machine();

    log_announce(log, "KEELMQ RESETTING");
    chores_finish(log);
    if (power)
        write_and_wait(power->reset, reset_control, power->reset_value);
    arch_reset();
    give_up(log, "reset");
}

/* Each block is a status register followed by its enable register. General events need AML, so none may fire. */
static void listen_to_fixed_button(void)
{
    enter_acpi_mode();
    for (unsigned offset = power->gpe_size / 2; power->gpe_port != 0 && offset < power->gpe_size; offset++)
        port_write8((uint16_t)(power->gpe_port + offset), 0);
    port_write16(power->pm1_event, PM1_POWER_BUTTON);
    port_write16((uint16_t)(power->pm1_event + power->pm1_event_size / 2), PM1_POWER_BUTTON);
}

static void listen_to_pin(uint32_t pin, bool active_low)
{
    mmio_write32(button_registers, PL061_DIRECTION, mmio_read32(button_registers, PL061_DIRECTION) & ~pin);
    mmio_write32(button_registers, PL061_LEVEL, 0);
    mmio_write32(button_registers, PL061_BOTH_EDGES, 0);
    mmio_write32(button_registers, PL061_RISING, active_low ? 0 : pin);
    mmio_write32(button_registers, PL061_CLEAR, pin);
    mmio_write32(button_registers, PL061_ENABLED, pin);
}

bool power_button_listen(void)
{
    const struct machine_button *button = &power->button;

    if (button->kind == BUTTON_NONE || !interrupt_route_line(button_line, core_index()))
        return false;
    if (button->kind == BUTTON_FIXED) {
        listen_to_fixed_button();
        return true;
    }
    button_registers = map_device(button->address, button->kind == BUTTON_PL061 ? PL061_SIZE : sizeof(uint32_t));
    if (button_registers && button->kind == BUTTON_PL061)
        listen_to_pin(button->mask, button->active_low);
    return button_registers;
}

bool power_button_pressed(void)
{
    const struct machine_button *button = &power->button;
    uint32_t pending;

    if (LIKELY(!interrupt_line_fired(button_line)))
        return false;
    if (button->kind == BUTTON_FIXED) {
        pending = port_read16(power->pm1_event) & PM1_POWER_BUTTON;
        port_write16(power->pm1_event, (uint16_t)pending);
        return pending != 0;
    }
    if (!button_registers)
        return false;
    if (button->kind == BUTTON_GED)
        return mmio_read32(button_registers, 0) & button->mask; /* reading clears it */
    pending = mmio_read32(button_registers, PL061_PENDING);
    mmio_write32(button_registers, PL061_CLEAR, pending);
    return pending & button->mask;
}
