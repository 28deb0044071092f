/* What each architecture tells the diagnostics about its processor. */
#pragma once

#include "diag/machine_speed.h"

/* Sets the model, the hypervisor and the features. True if the processor is known to be emulated. */
bool processor_identify(struct diag_cpu *cpu);

extern const struct chains processor_chains;

#define CHAIN_OF(instruction) ".rept " CHAIN_TEXT_(CHAIN_LENGTH) "\n" instruction "\n.endr"
#define CHAIN_TEXT_(number)   CHAIN_QUOTE_(number)
#define CHAIN_QUOTE_(number)  #number
