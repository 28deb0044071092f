/* The end: stops the other cores, writes out the log, the reason and a backtrace, and halts. */
#pragma once

#include "base/base.h"

NORETURN PRINTF(1, 2) void panic(const char *format, ...);
