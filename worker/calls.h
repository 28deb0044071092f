/* The worker's system calls. */
#pragma once

#include "store/calls.h"

/* Set once, before the first call. */
extern struct window *window;

MUST_USE enum outcome call_read(enum worker_file file, uint64_t offset, size_t size);
MUST_USE enum outcome call_write(enum worker_file file, uint64_t offset, size_t size);
MUST_USE enum outcome call_flush(void);
uint64_t call_size(enum worker_file file);
uint64_t call_random(void);

/* Returns when there is another job. */
void call_done(enum outcome outcome, size_t data_size, const struct report *report);
