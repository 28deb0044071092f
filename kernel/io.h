/* Device registers, and the barriers for memory that a device shares.
 *
 *     mmio_read8/16/32/64(base, offset)    mmio_write8/16/32/64(base, offset, value)
 *     port_read8/16/32(port)               port_write8/16/32(port, value)
 *
 * A register write follows all earlier writes to memory, and a register read precedes all later
 * reads. aarch64 has no ports: they read as all ones there.
 *
 *     dma_read_barrier()    earlier reads before later reads
 *     dma_write_barrier()   earlier writes before later writes
 *     dma_barrier()         everything earlier before everything later
 */
#pragma once

#if defined(__aarch64__)
#include "kernel/arch/aarch64/io.h"
#else
#include "kernel/arch/x86_64/io.h"
#endif
