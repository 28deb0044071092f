/* Finds the kit in one of our ISOs (ECMA-119). */
#pragma once

#include "base/writer.h"

/* This much of a file or disk tells whether it is one. */
#define ISO_START_SIZE (36 * KIB)

bool iso_is_ours(struct bytes start);

/* The whole of the kit's file, with its room to spare. False, with the cause. */
MUST_USE bool iso_find_kit(struct bytes iso, struct bytes *file, struct writer *error);
