/* A release and a configuration to install. */
#pragma once

#include "base/arena.h"
#include "kit/kit.h"

#define ARCHIVE_SIZE (192 * KIB)
#define KERNEL_SIZE  (150 * KIB)

/* Its kernel and loaders are filled with `release`. Valid until the next call. */
struct kit test_kit_make(uint8_t release);

/* No bytes without memory. */
struct bytes test_blob_make(struct arena *arena, uint32_t port);
