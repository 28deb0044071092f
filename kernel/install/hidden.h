/* Firmware may not show GRUB an installed disk, as when it is not in the boot order. An ISO that was left attached then
 * starts Live, which would acknowledge what it does not keep, and admit clients that the disk has revoked.
 */
#pragma once

#include "base/env.h"
#include "base/writer.h"
#include "kernel/firmware/machine.h"

/* For core 0, after devices_discover. False, with the reason, if the boot word `alone` says that GRUB saw no installed
 * disk, and there is one. It only reads. */
MUST_USE bool hidden_disk_is_absent(const struct machine *machine, struct env *env, struct writer *refusal);
