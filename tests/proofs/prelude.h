/* Included before all else: what Frama-C lacks of clang's extensions. */
#pragma once

#include <stdint.h>
#include <string.h>

#define __builtin_memcpy                      memcpy
#define __builtin_memset                      memset
#define __builtin_expect(condition, expected) (condition)

#include "base/base.h"

/* Frama-C has no __auto_type. No argument in the code that is proved has a side effect. */
#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
