/* Random numbers for what is needed before there is a generator: addresses, the stack guard and the like.
 *
 * Only the first core uses it, during boot. It may run with the MMU off. What is stirred in cannot be worked out from
 * what is drawn, nor one draw from another.
 */
#pragma once

#include "base/bytes.h"

/* With the MMU off, the bytes start on a multiple of 8. */
void lottery_stir(struct bytes bytes);

/* Stirs in the CPU's random numbers, if it has any, and the jitter of its cycle counter. */
void lottery_stir_cpu(void);

uint64_t lottery_draw(void);
