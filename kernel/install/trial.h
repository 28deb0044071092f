/* The first boot of an update. GRUB has marked its slot as tried, and will start the other one after a reset, unless
 * the mark is cleared here. Without the boot word `trial`, all of this does nothing.
 */
#pragma once

#include "kernel/firmware/machine.h"
#include "store/store.h"

/* For boot. Logs which slot this is, and gives a boot that hangs an end. */
void trial_init(const struct machine *machine);

/* From any core, at READY. The store has to be woken afterwards. */
void trial_note_ready(void);

/* Stands in for store_serve until the mark is cleared. Resets the machine if READY is too long in coming. */
void trial_serve(struct store *store, struct store_host *host);
