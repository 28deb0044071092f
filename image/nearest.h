/* Finds what somebody meant to write. */
#pragma once

#include "config/schema.h"

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. Only 64 bytes of each count. */
size_t nearest_distance(struct bytes a, struct bytes b);

/* The known key nearest to a dotted name; or, if that name is a table's, the known table. */
struct bytes nearest_key(struct bytes name, bool is_table);
