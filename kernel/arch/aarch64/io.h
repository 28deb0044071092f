/* See kernel/io.h. Each access is one load or store with no write-back: KVM can decode no other. */
#pragma once

#include "base/base.h"

static inline void dma_read_barrier(void)
{
    __asm__ volatile("dmb oshld" : : : "memory");
}

static inline void dma_write_barrier(void)
{
    __asm__ volatile("dmb oshst" : : : "memory");
}

static inline void dma_barrier(void)
{
    __asm__ volatile("dmb osh" : : : "memory");
}

#define DEFINE_MMIO(bits, suffix, operand)                                                                 \
    static inline uint##bits##_t mmio_read##bits(const volatile void *base, size_t offset)                 \
    {                                                                                                      \
        uint##bits##_t value;                                                                              \
        __asm__ volatile("ldr" suffix " " operand ", [%1]" : "=r"(value) : "r"((uintptr_t)base + offset)); \
        dma_read_barrier();                                                                                \
        return value;                                                                                      \
    }                                                                                                      \
    static inline void mmio_write##bits(volatile void *base, size_t offset, uint##bits##_t value)          \
    {                                                                                                      \
        dma_write_barrier();                                                                               \
        __asm__ volatile("str" suffix " " operand ", [%1]" : : "r"(value), "r"((uintptr_t)base + offset)); \
    }

DEFINE_MMIO(8, "b", "%w0")
DEFINE_MMIO(16, "h", "%w0")
DEFINE_MMIO(32, "", "%w0")
DEFINE_MMIO(64, "", "%x0")

#define DEFINE_PORT(bits)                                                    \
    static inline uint##bits##_t port_read##bits(uint16_t port)              \
    {                                                                        \
        (void)port;                                                          \
        return UINT##bits##_MAX;                                             \
    }                                                                        \
    static inline void port_write##bits(uint16_t port, uint##bits##_t value) \
    {                                                                        \
        (void)port;                                                          \
        (void)value;                                                         \
    }

DEFINE_PORT(8)
DEFINE_PORT(16)
DEFINE_PORT(32)
