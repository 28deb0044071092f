/* The store: the broker's state and the telemetry log, on one disk. This is the platform's contract.
 *
 * It is blocking code for a thread or fiber of its own, with 64 KiB of stack. The platform owns the
 * host and all that it points to, and they outlive the store. The broker reaches the store only by
 * notes (base/store_notes.h); the tool uses store/offline.h.
 */
#pragma once

#include "base/channel.h"
#include "base/env.h"
#include "config/config.h"
#include "store/disk.h"
#include "store/sandbox.h"

struct store_host {
    struct env *env; /* the store's own, unless it is a fiber on the core whose env this is */
    struct disk *disk;
    struct sandbox *sandbox;

    /* Called between any two pieces of work. Lets the core's other work run, and sets env's clocks. */
    void (*yield)(struct store_host *host);

    /* The rest is only for serving. Sleeps until the deadline, or until the broker has flushed notes, even
     * if it did so before this call. It may return early. Sets env's clocks. False tells the store to stop. */
    bool (*wait)(struct store_host *host, struct instant deadline);

    /* The store has flushed notes to the broker. */
    void (*wake_broker)(struct store_host *host);
};

enum store_mode {
    STORE_READ_ONLY,  /* never writes, whatever it finds */
    STORE_READ_WRITE, /* also mends a damaged copy of the partition table or superblock */
    STORE_SERVE,      /* also formats a disk that is blank, or whose first format was cut short */
};

enum store_finding {
    STORE_FOUND_OURS,   /* it has our partition, though that may be damaged or newer */
    STORE_FOUND_TRACES, /* no partition table can be read, but what is left of one names our partition */
    STORE_FOUND_BLANK,
    STORE_FOUND_FOREIGN,
    STORE_FOUND_UNREADABLE,
};

struct store;

/* For choosing among several disks. It only reads. */
enum store_finding store_probe(struct env *env, struct disk *disk);

/* Reads the layout, and does not yet start the worker. On failure, returns NULL and says what it found. */
struct store *store_open(struct store_host *host, enum store_mode mode, struct writer *error);
void store_close(struct store *store);

/* For work on the rest of the disk, between turns. By sharing the volume, the store learns of a flush that fails. */
struct volume *store_volume(struct store *store);

/* Names the store's heap on its side of both channels. The first turn then opens the database, and
 * reports STORE_READY or STORE_FAILED. The configuration and the channels outlive the store. */
void store_attach(struct store *store, const struct config *config, struct channel *from_broker,
                  struct channel *to_broker);

/* Does one piece of work, such as a commit or a step of a backup. Returns when the next is due, if no
 * note comes first. That may be now. */
struct instant store_turn(struct store *store);

/* Turns and waits until `wait` says to stop, and then commits the groups that were closed by then. */
void store_serve(struct store *store);
