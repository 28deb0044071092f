/* Watches what goes into hash tables. Link with --wrap=hash_bytes and --wrap=table_insert. */
#pragma once

#include "base/base.h"

/* Calls the function with two seeds. Each time it must fill so many kinds of table, by SipHash alone, and under no key
 * that the other time used. */
void expect_new_table_keys(void (*fill_tables)(uint64_t seed), size_t kind_count);
