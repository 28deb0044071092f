/* The serial port: a 16550 or a PL011, for output only. One core at a time may use it. */
#pragma once

#include "kernel/firmware/machine.h"

void uart_open(const struct machine_uart *description);

/* Returns how many bytes the port took without waiting. With no port, that is all of them. */
size_t uart_write(struct bytes text);
