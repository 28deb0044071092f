/* A TAP device as one thread's NIC. All threads write to the same descriptor; one of them reads it. */
#pragma once

#include "base/instant.h"
#include "net/nic.h"

#define TAP_MTU 1500

struct tap {
    struct nic nic;
    int fd;
    bool receives;
    uint8_t frame[TAP_MTU + 18];
};

/* Attaches to a device that exists. Returns the descriptor, or -1 with errno set. */
int tap_open(const char *name);

void tap_init(struct tap *tap, int fd, bool receives, const uint8_t mac[MAC_SIZE]);

/* `wake_fd` is an eventfd that ends the sleep. */
void tap_sleep(struct tap *tap, int wake_fd, struct instant now, struct instant deadline);
