/* The node as a Linux process: a thread for each core, on the host's sockets or on a TAP device. */
#pragma once

#include "config/config.h"

struct serve_options {
    unsigned threads;
    bool has_bind; /* if not, the loopback addresses of both families */
    struct address bind;
    const char *tap;      /* if set, our own TCP/IP runs on this existing device, and no socket is opened */
    const char *disk;     /* if set, a file or block device that holds a KeelMQ disk, or is blank */
    size_t memory_bytes;  /* 0: half of the machine's */
    const char *greeting; /* if set, it is printed once the broker is ready */
};

/* Logs to standard output, and serves until SIGINT or SIGTERM. False, with the reason logged, if it could not start. */
bool serve_run(const struct config *config, const struct serve_options *options);
