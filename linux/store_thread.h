/* The thread on which a node's store runs. Zeroed, it is stopped. */
#pragma once

#include <pthread.h>

#include "linux/store_files.h"
#include "node/node.h"

struct store_thread {
    struct store_files files; /* its `system` is the caller's to initialise first */
    struct store *store;
    struct node *node;
    pthread_t id;
    int wake_fd;
    atomic_bool is_stopping;
    _Atomic enum log_level log_level; /* any thread may set it, and the store follows as it wakes */
};

/* Opens the disk, attaches the store to a node whose cores are yet to be created, and starts serving it. */
MUST_USE bool store_thread_start(struct store_thread *thread, const char *path, struct node *node,
                                 struct writer *error);

void store_thread_wake(struct store_thread *thread);

/* Once no core runs: commits the broker's last changes, and closes the disk. */
void store_thread_stop(struct store_thread *thread);
