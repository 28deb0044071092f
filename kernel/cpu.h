/* What the CPU offers to the entropy sources and to OpenSSL. */
#pragma once

#include "base/base.h"

/* The finest counter there is, at no particular rate: the TSC, or the generic timer's count. */
uint64_t cpu_cycles(void);

enum cpu_random {
    CPU_RANDOM_SEED,      /* RDSEED, RNDRRS: freshly seeded for each word */
    CPU_RANDOM_GENERATOR, /* RDRAND, RNDR */
};

/* The instruction's name, or NULL if this CPU lacks it. */
const char *cpu_random_name(enum cpu_random kind);

/* One try. False if the instruction is missing, or has nothing just now. */
MUST_USE bool cpu_random_read(enum cpu_random kind, uint64_t *out);

/* What Linux would give for AT_HWCAP and AT_HWCAP2 on aarch64; 0 on x86_64. */
unsigned long cpu_hwcap(void);
unsigned long cpu_hwcap2(void);
