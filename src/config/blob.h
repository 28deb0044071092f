/* The configuration as bytes. docs/configuration.md has the format; config_decode reads it.
 *
 * A configuration has exactly one blob, so the blob's digest can serve as its fingerprint.
 */
#pragma once

#include "base/arena.h"
#include "config/config.h"

#define CONFIG_MAGIC            "\x89KMQCFG\n"
#define CONFIG_FORMAT_VERSION   1
#define CONFIG_FLAG_DEVELOPMENT 0x0001
#define CONFIG_HEADER_SIZE      16
#define CONFIG_BLOB_MAX         (16 * MIB)

/* Encodes a configuration that passed config_check. Returns no bytes if it is too large, or without memory. */
MUST_USE struct bytes config_encode(struct arena *arena, const struct config *config);
