/* Wired interrupts. The older 8259 controllers are masked, and stay so. */
#include "kernel/arch.h"
#include "kernel/arch/x86_64/x86.h"
#include "kernel/io.h"
#include "kernel/memory/map.h"
#include "kernel/spinlock.h"

#define PIC_FIRST_MASK  0x21
#define PIC_SECOND_MASK 0xa1

#define USUAL_ADDRESS 0xfec00000
#define IOAPIC_SELECT 0x00
#define IOAPIC_WINDOW 0x10
#define IOAPIC_SIZE   0x20

#define REGISTER_VERSION   0x01
#define REGISTER_LOW(pin)  (0x10 + 2 * (pin))
#define REGISTER_HIGH(pin) (0x11 + 2 * (pin))
#define LAST_PIN(version)  ((version) >> 16 & 0xff)
#define PINS_MAX           120u /* the selector has 8 bits */

#define ENTRY_ACTIVE_LOW 0x02000
#define ENTRY_LEVEL      0x08000
#define ENTRY_MASKED     0x10000
#define ENTRY_ID_SHIFT   24

struct ioapic {
    volatile void *registers;
    uint32_t first_line;
    uint32_t pin_count;
    uint32_t entries[PINS_MAX]; /* the low halves, which would cost an exit to read */
};

static struct spinlock lock; /* taken with interrupts off */
static struct ioapic ioapics[MACHINE_IOAPICS_MAX];
static unsigned ioapic_count;

static void write_register(const struct ioapic *ioapic, uint32_t index, uint32_t value)
{
    spinlock_acquire(&lock);
    mmio_write32(ioapic->registers, IOAPIC_SELECT, index);
    mmio_write32(ioapic->registers, IOAPIC_WINDOW, value);
    spinlock_release(&lock);
}

static void add_ioapic(uint64_t address, uint32_t first_line)
{
    struct ioapic *ioapic = &ioapics[ioapic_count];
    uint32_t version;

    ioapic->registers = map_device(address, IOAPIC_SIZE);
    if (!ioapic->registers)
        return;
    mmio_write32(ioapic->registers, IOAPIC_SELECT, REGISTER_VERSION);
    version = mmio_read32(ioapic->registers, IOAPIC_WINDOW);
    if (version == 0 || version == UINT32_MAX)
        return;

    ioapic->first_line = first_line;
    ioapic->pin_count = MIN(LAST_PIN(version) + 1, PINS_MAX);
    for (uint32_t pin = 0; pin < ioapic->pin_count; pin++)
        write_register(ioapic, REGISTER_LOW(pin), ENTRY_MASKED);
    ioapic_count++;
}

void ioapic_init(const struct machine_apic *description)
{
    port_write8(PIC_FIRST_MASK, UINT8_MAX);
    port_write8(PIC_SECOND_MASK, UINT8_MAX);

    for (unsigned index = 0; index < description->ioapic_count; index++)
        add_ioapic(description->ioapics[index].address, description->ioapics[index].first_line);
    if (description->ioapic_count == 0)
        add_ioapic(USUAL_ADDRESS, 0);
}

static struct ioapic *find_pin(uint32_t number, uint32_t *pin)
{
    for (unsigned index = 0; index < ioapic_count; index++) {
        *pin = number - ioapics[index].first_line;
        if (*pin < ioapics[index].pin_count)
            return &ioapics[index];
    }
    return NULL;
}

bool arch_line_route(struct line line, unsigned slot, unsigned core)
{
    uint32_t pin;
    struct ioapic *ioapic = find_pin(line.number, &pin);
    uint8_t id;

    if (!ioapic || !apic_destination(core, &id))
        return false;
    ioapic->entries[pin] =
        (VECTOR_FIRST_LINE + slot) | (line.edge ? 0 : ENTRY_LEVEL) | (line.active_low ? ENTRY_ACTIVE_LOW : 0);
    write_register(ioapic, REGISTER_HIGH(pin), (uint32_t)id << ENTRY_ID_SHIFT);
    write_register(ioapic, REGISTER_LOW(pin), ioapic->entries[pin]);
    return true;
}

void arch_line_mask(uint32_t number, bool masked)
{
    uint32_t pin;
    const struct ioapic *ioapic = find_pin(number, &pin);

    if (ioapic)
        write_register(ioapic, REGISTER_LOW(pin), ioapic->entries[pin] | (masked ? ENTRY_MASKED : 0));
}
