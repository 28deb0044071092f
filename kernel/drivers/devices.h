/* The machine's virtio devices, on either transport. For boot, on one core at a time. */
#pragma once

#include "kernel/drivers/virtio/device.h"
#include "kernel/firmware/machine.h"

/* Lists the devices, and starts none. `env` becomes theirs. A later call only gives its own to those not taken. */
void devices_discover(const struct machine *machine, struct env *env);

/* Hands over the next device of a kind, or returns NULL. Those on PCI come first. */
struct virtio_device *devices_take(enum virtio_type type);

/* Lets a device that has been stopped be taken again, in its old place. */
void devices_give_back(struct virtio_device *device);
