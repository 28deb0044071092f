/* The C library's side of OpenSSL, where that needs an operating system. musl has the pure functions.
 *
 * A core is a thread: it has its own errno and thread-specific data, and malloc and getentropy use its
 * env. Nothing is preempted, so locks spin. What the kernel lacks (files, an environment) fails as it
 * would on a system that has none.
 */
#pragma once

#include "base/env.h"

/* For the calling core. The heap is a slab heap. Until then, and while `random` is NULL, these fail. */
void libc_attach(struct env *env);

/* NULL before libc_attach. */
struct env *libc_env(void);
