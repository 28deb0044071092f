/* See kernel/io.h. Each access is one plain move, which every hypervisor can decode. */
#pragma once

#include "base/base.h"

static inline void dma_read_barrier(void)
{
    __asm__ volatile("" : : : "memory");
}

static inline void dma_write_barrier(void)
{
    __asm__ volatile("" : : : "memory");
}

static inline void dma_barrier(void)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

#define DEFINE_MMIO(bits)                                                                          \
    static inline uint##bits##_t mmio_read##bits(const volatile void *base, size_t offset)         \
    {                                                                                              \
        uint##bits##_t value;                                                                      \
        __asm__ volatile("mov (%1), %0" : "=r"(value) : "r"((uintptr_t)base + offset) : "memory"); \
        return value;                                                                              \
    }                                                                                              \
    static inline void mmio_write##bits(volatile void *base, size_t offset, uint##bits##_t value)  \
    {                                                                                              \
        __asm__ volatile("mov %0, (%1)" : : "r"(value), "r"((uintptr_t)base + offset) : "memory"); \
    }

DEFINE_MMIO(8)
DEFINE_MMIO(16)
DEFINE_MMIO(32)
DEFINE_MMIO(64)

#define DEFINE_PORT(bits)                                                    \
    static inline uint##bits##_t port_read##bits(uint16_t port)              \
    {                                                                        \
        uint##bits##_t value;                                                \
        __asm__ volatile("in %1, %0" : "=a"(value) : "d"(port) : "memory");  \
        return value;                                                        \
    }                                                                        \
    static inline void port_write##bits(uint16_t port, uint##bits##_t value) \
    {                                                                        \
        __asm__ volatile("out %0, %1" : : "a"(value), "d"(port) : "memory"); \
    }

DEFINE_PORT(8)
DEFINE_PORT(16)
DEFINE_PORT(32)
