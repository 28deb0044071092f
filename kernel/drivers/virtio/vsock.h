/* virtio-vsock (virtio 1.2, section 5.10), with two services for the host. Neither reads what it is sent.
 *
 * Each connection goes at the pace of its own credit, so one that is not read holds up nothing else.
 */
#pragma once

#include "kernel/console/log_stream.h"
#include "kernel/drivers/virtio/slots.h"

#define VSOCK_PORT_LOG    5000 /* the lines that are kept, then each new one */
#define VSOCK_PORT_STATUS 5001 /* the status, then the end */

#define VSOCK_CONNECTIONS 8
#define VSOCK_STATUS_MAX  1024

enum vsock_state {
    VSOCK_UNUSED,
    VSOCK_OPEN,
    VSOCK_CLOSING, /* until the peer's reset, or until the place is needed */
};

struct vsock_connection {
    enum vsock_state state;
    uint64_t peer_cid;
    uint32_t peer_port;
    uint32_t port;

    /* 5.10.6.3. The counts run freely. */
    uint32_t peer_room;
    uint32_t peer_consumed;
    uint32_t sent;
    uint32_t consumed;

    union {
        struct log_stream log;
        struct {
            size_t size;
            uint8_t text[VSOCK_STATUS_MAX];
        } status;
    };
};

struct virtio_vsock {
    struct virtio_device *device;
    struct virtio_slots incoming;
    struct virtio_slots outgoing;
    struct virtio_slots events;
    uint32_t cid;
    struct log_tail *tail;
    void (*write_status)(struct writer *out);
    struct log_limit complaints;
    struct vsock_connection connections[VSOCK_CONNECTIONS];
};

/* Its interrupts wake core 0. On failure, logs why and leaves the device stopped. */
MUST_USE bool virtio_vsock_init(struct virtio_vsock *vsock, struct virtio_device *device, struct log_tail *tail,
                                void (*write_status)(struct writer *out));

void virtio_vsock_clear(struct virtio_vsock *vsock);

/* Takes one packet, and sends one on each connection, at most. Returns when to call it again, unless an interrupt comes
 * or the log grows before. */
struct instant virtio_vsock_run(struct virtio_vsock *vsock);
