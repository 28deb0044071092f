#include "kernel/console/uart.h"

#include "kernel/io.h"
#include "kernel/memory/map.h"

#define NS_DATA           0
#define NS_INTERRUPTS     1
#define NS_FIFO           2
#define NS_LINE_CONTROL   3
#define NS_MODEM_CONTROL  4
#define NS_LINE_STATUS    5
#define NS_REGISTERS      8
#define NS_DIVISOR_LOW    0 /* these two while NS_DIVISOR_ACCESS is set */
#define NS_DIVISOR_HIGH   1
#define NS_DIVISOR_ACCESS 0x80
#define NS_DIVISOR_115200 1
#define NS_8N1            0x03
#define NS_DTR_RTS        0x03
#define NS_FIFO_ENABLE    0x01
#define NS_FIFO_WORKS     0xc0
#define NS_HAS_BYTE       0x01
#define NS_ABSENT         0xff
#define NS_FIFO_EMPTY     0x20
#define NS_FIFO_SIZE      16

#define PL011_DATA      0x00
#define PL011_FLAGS     0x18
#define PL011_CONTROL   0x30
#define PL011_SIZE      0x48
#define PL011_FIFO_FULL 0x20
#define PL011_NO_BYTE   0x10
#define PL011_ENABLED   0x301 /* UARTEN, TXE and RXE */

static struct machine_uart uart;
static volatile void *registers;
static size_t fifo_size;

static uint8_t ns_read(unsigned index)
{
    if (uart.is_port)
        return port_read8((uint16_t)(uart.address + index));
    if (uart.register_shift == 2)
        return (uint8_t)mmio_read32(registers, index * sizeof(uint32_t));
    return mmio_read8(registers, index << uart.register_shift);
}

static void ns_write(unsigned index, uint8_t value)
{
    if (uart.is_port)
        port_write8((uint16_t)(uart.address + index), value);
    else if (uart.register_shift == 2)
        mmio_write32(registers, index * sizeof(uint32_t), value);
    else
        mmio_write8(registers, index << uart.register_shift, value);
}

/* A PC's port that is not there reads as all ones, so it seems always ready, and needs no probe. */
static void ns_open(void)
{
    /* Only a PC's clock is known. Elsewhere the firmware's speed stays. */
    if (uart.is_port) {
        ns_write(NS_LINE_CONTROL, NS_DIVISOR_ACCESS);
        ns_write(NS_DIVISOR_LOW, NS_DIVISOR_115200);
        ns_write(NS_DIVISOR_HIGH, 0);
    }
    ns_write(NS_LINE_CONTROL, NS_8N1);
    ns_write(NS_INTERRUPTS, 0);
    ns_write(NS_MODEM_CONTROL, NS_DTR_RTS);
    ns_write(NS_FIFO, NS_FIFO_ENABLE);
    fifo_size = (ns_read(NS_FIFO) & NS_FIFO_WORKS) == NS_FIFO_WORKS ? NS_FIFO_SIZE : 1;
}

void uart_open(const struct machine_uart *description)
{
    size_t size = description->kind == UART_PL011 ? PL011_SIZE : (size_t)NS_REGISTERS << description->register_shift;

    uart = *description;
    if (uart.kind != UART_NONE && !uart.is_port) {
        registers = map_device(uart.address, size);
        if (!registers)
            uart.kind = UART_NONE;
    }
    if (uart.kind == UART_16550)
        ns_open();
    else if (uart.kind == UART_PL011)
        mmio_write32(registers, PL011_CONTROL, mmio_read32(registers, PL011_CONTROL) | PL011_ENABLED);
}

size_t uart_write(struct bytes text)
{
    size_t sent = 0;

    switch (uart.kind) {
    case UART_NONE:
        return text.size;
    case UART_16550:
        while (sent < text.size && (sent % fifo_size != 0 || (ns_read(NS_LINE_STATUS) & NS_FIFO_EMPTY)))
            ns_write(NS_DATA, text.data[sent++]);
        break;
    case UART_PL011:
        while (sent < text.size && !(mmio_read32(registers, PL011_FLAGS) & PL011_FIFO_FULL))
            mmio_write32(registers, PL011_DATA, text.data[sent++]);
        break;
    }
    return sent;
}

bool uart_read(uint8_t *byte)
{
    if (uart.kind == UART_16550) {
        uint8_t status = ns_read(NS_LINE_STATUS);

        if (status == NS_ABSENT || !(status & NS_HAS_BYTE))
            return false;
        *byte = ns_read(NS_DATA);
        return true;
    }
    if (uart.kind == UART_NONE || mmio_read32(registers, PL011_FLAGS) & PL011_NO_BYTE)
        return false;
    *byte = (uint8_t)mmio_read32(registers, PL011_DATA);
    return true;
}
