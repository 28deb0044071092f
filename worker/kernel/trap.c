/* The worker's one way out of the kernel's sandbox. Every register is kept. */
#include "worker/platform.h"

void worker_trap(void)
{
#if defined(__x86_64__)
    __asm__ volatile("int $0x80" : : : "memory");
#else
    __asm__ volatile("svc #0" : : : "memory");
#endif
}
