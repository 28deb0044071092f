/* The first boot with another address or port, which the trial of `apply` could not cover.
 *
 * The rulebook marks the move as tried, on the disk, before it uses the new keys. The first command of an operator
 * clears the mark. Without one the node reboots, and any boot that finds the mark takes the keys that need a boot from
 * the configuration before. All other keys stay as applied: a CA that was given up is not trusted again.
 */
#pragma once

#include "base/instant.h"
#include "base/store_call.h"

/* Its length, in admin.rollback_s. The operator has to notice that the boot is over. */
#define BOOT_TRIAL_FACTOR 10

struct admin;

struct boot_trial {
    bool has_begun; /* which waits until the broker takes clients */
    struct instant ends;
    struct store_call call;
};

/* Before the command is looked at. */
void boot_trial_note_command(struct admin *admin);

void boot_trial_run(struct admin *admin);
struct instant boot_trial_deadline(const struct admin *admin);
void boot_trial_clear(struct admin *admin);
