#pragma once

#include "base/base.h"

/* The date of the source that this program was built from. Only the tool and the kernels link it. */
extern const int64_t built_unix_time_s;
