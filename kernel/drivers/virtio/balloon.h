/* virtio-balloon (virtio 1.2, section 5.5): lends the host pages that are free, and tells it how much memory is in use.
 *
 * Pages are lent only while a reserve stays free. If the device allows it, they are taken back when that runs low,
 * whatever the host asks for. The device is polled, since what the host asks for is not urgent.
 */
#pragma once

#include "kernel/drivers/virtio/slots.h"

#define BALLOON_PAGE_SIZE 4096

/* Pages that follow each other. `first` is a physical address divided by the page size. */
struct balloon_run {
    uint32_t first;
    uint32_t count;
};

struct balloon_pages {
    bool (*take)(struct balloon_pages *pages, uint32_t count, struct balloon_run *out);
    void (*give_back)(struct balloon_pages *pages, struct balloon_run run); /* any part of what was taken */
};

struct virtio_balloon {
    struct virtio_device *device;
    struct balloon_pages *pages;
    size_t headroom_size;
    struct virtio_slots inflating;
    struct virtio_slots deflating;
    struct virtio_slots statistics;

    struct balloon_run *runs; /* a stack of what is lent; the pages themselves must not be touched */
    size_t run_count;
    size_t run_capacity;
    struct balloon_run returning; /* is ours again when the host has answered */
    uint32_t lent;
    uint32_t reported;
    uint32_t wanted;
    struct instant next_look;
};

/* The heap of the device's env says how much memory is free. `headroom_size` is the most that is allocated at once. On
 * failure, logs why and leaves the device stopped. */
MUST_USE bool virtio_balloon_init(struct virtio_balloon *balloon, struct virtio_device *device,
                                  struct balloon_pages *pages, size_t headroom_size);

void virtio_balloon_clear(struct virtio_balloon *balloon);

/* Moves 1 MiB at most. Returns when to call it again; a busy core should do so sooner. */
struct instant virtio_balloon_run(struct virtio_balloon *balloon);
