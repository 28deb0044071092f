/* One thread in user mode: ring 3, or EL0. Each architecture provides this, and core.h runs it.
 *
 * The kernel's memory is absent from its address space, not just forbidden, so that a CPU which reads
 * ahead of its checks finds nothing. Only what the way in and out needs is there, for the kernel alone:
 * the kernel's code, the data marked CROSSING, and the page of `struct user`. No kernel stack is: the CPU
 * stores the thread's registers straight into that page.
 */
#pragma once

#include "kernel/panic.h"
#include "store/sandbox.h"

#define USER_ARGUMENTS 3

/* A page from the page allocator. There is only ever one. */
struct user;

/* On the core that will run it: takes from user mode all that it can be denied. */
void user_init(struct user *user, const void *space);

/* Readies a call of `entry`. Every other register, the vector registers too, starts as zero. */
void user_reset(struct user *user, uintptr_t entry, uintptr_t stack_top, const uintptr_t arguments[USER_ARGUMENTS]);
