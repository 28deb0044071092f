/* The parts of a report that only list what is there. Each comes after devices_discover, and keeps no device. */
#pragma once

#include "diag/report.h"
#include "kernel/firmware/machine.h"

void inventory_list_pci(struct diag_report *report, const struct machine *machine);
void inventory_list_network(struct diag_report *report);

/* After randomness_gather. */
void inventory_list_entropy(struct diag_report *report);
