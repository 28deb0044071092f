/* Ways of reaching registers that both virtio transports use. */
#pragma once

#include "kernel/io.h"

/* A 64-bit value in two neighbouring 32-bit registers. */
static inline void registers_write_halves(volatile void *base, size_t offset, uint64_t value)
{
    mmio_write32(base, offset, (uint32_t)value);
    mmio_write32(base, offset + sizeof(uint32_t), (uint32_t)(value >> 32));
}

/* A 64-bit value behind one 32-bit register, whose half another register selects. */
static inline uint64_t registers_read_banked(volatile void *base, size_t selector, size_t offset)
{
    uint64_t high;

    mmio_write32(base, selector, 1);
    high = mmio_read32(base, offset);
    mmio_write32(base, selector, 0);
    return high << 32 | mmio_read32(base, offset);
}

static inline void registers_write_banked(volatile void *base, size_t selector, size_t offset, uint64_t value)
{
    mmio_write32(base, selector, 1);
    mmio_write32(base, offset, (uint32_t)(value >> 32));
    mmio_write32(base, selector, 0);
    mmio_write32(base, offset, (uint32_t)value);
}

/* A field of 1, 2 or 4 bytes, in one access of that size. False if it is not within `limit` bytes. */
static inline bool registers_read_field(const volatile void *base, uint64_t limit, uint64_t offset, uint32_t size,
                                        uint32_t *value)
{
    if (offset + size > limit)
        return false;
    if (size == sizeof(uint8_t))
        *value = mmio_read8(base, offset);
    else if (size == sizeof(uint16_t))
        *value = mmio_read16(base, offset);
    else
        *value = mmio_read32(base, offset);
    return true;
}
