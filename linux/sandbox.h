/* The store's worker as a child process that can only read and write one socket.
 *
 * Its program is part of ours, and is executed afresh, so it inherits no memory and no key. The caller
 * owns the struct, which must not move while it is open.
 */
#pragma once

#include <sys/types.h>

#include "store/sandbox.h"

struct child_sandbox {
    struct sandbox sandbox;
    int program;
    int memory; /* the window */
    size_t heap_size;
    pid_t child; /* 0 if there is none */
    int socket;
    bool is_running; /* it has been resumed, and has not trapped since */
};

/* The worker's executable. Tests have another, with faults. */
struct bytes child_sandbox_program(void);

MUST_USE bool child_sandbox_open(struct child_sandbox *sandbox, struct bytes program, size_t heap_size,
                                 struct writer *error);

/* Ends the child. */
void child_sandbox_close(struct child_sandbox *sandbox);
