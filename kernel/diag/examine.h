/* Fills in a report. For core 0, after devices_discover. Each keeps no device and no memory. */
#pragma once

#include "base/env.h"
#include "diag/report.h"
#include "kernel/firmware/machine.h"

/* All but the write test. `report` is zeroed. */
void examine_machine(struct diag_report *report, const struct machine *machine, struct env *env);

/* The write test, on each disk for which the report offers it. */
void examine_writes(struct diag_report *report, struct env *env);
