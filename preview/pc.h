/* The least of a PC that the kernel's console, heap and entropy pool will run on.
 *
 * pc.c stands in for the kernel's cores, clock, interrupts, mappings and buses, behind the kernel's own headers. It has
 * one core and one interrupt, which is a tick. It looks at no bus, so there is never a network card or a disk.
 */
#pragma once

#define SELECTOR_FLAT_CODE 0x08

#ifndef __ASSEMBLER__

#include "base/base.h"

/* Starts the clock, and sets the date. */
void pc_init(void);

/* main.c; called by entry.S with what the loader left in eax and ebx. */
NORETURN void preview_main(uint32_t magic, uint32_t information);

#endif
