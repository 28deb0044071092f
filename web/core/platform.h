/* All that the module has in place of an operating system: its own memory, and what each call passes in. */
#pragma once

#include "base/heap.h"
#include "base/random.h"

extern struct heap platform_heap;
extern struct random *platform_random;
extern int64_t platform_unix_time_s;
