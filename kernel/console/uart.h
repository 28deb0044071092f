/* The serial port: a 16550 or a PL011. One core at a time may write to it, and one may read. */
#pragma once

#include "kernel/firmware/machine.h"

void uart_open(const struct machine_uart *description);

/* Returns how many bytes the port took without waiting. With no port, that is all of them. */
size_t uart_write(struct bytes text);

/* False if no byte has come. */
MUST_USE bool uart_read(uint8_t *byte);
