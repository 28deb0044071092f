/* A kit: a release and its configuration, as one tar archive that GRUB can read. An ISO has one, and so has each slot
 * of an installed disk. docs/iso.md has the format.
 *
 * The configuration comes last, so another can take its place and nothing else moves.
 */
#pragma once

#include "base/writer.h"
#include "crypto/digest.h"

#define KIT_SIZE_MAX   (16 * MIB)
#define KIT_CONFIG_MAX (2 * MIB)

/* All of it is borrowed from the archive. */
struct kit {
    struct bytes release; /* the members that precede the configuration, with their headers */
    struct bytes config;  /* a blob, or none in a template */
    uint8_t id[SHA256_SIZE];
};

/* Checks every member against its digest. Anything may follow the archive. False, with the cause. */
MUST_USE bool kit_open(struct kit *kit, struct bytes archive, struct writer *error);

/* A member of the release, or no bytes. */
struct bytes kit_member(const struct kit *kit, const char *name);

/* Writes what follows `release` in a kit that has `config`, and whose menu starts at `entry`. False without room or
 * memory. */
MUST_USE bool kit_write_end(struct writer *out, const struct kit *kit, struct bytes config, const char *entry);
