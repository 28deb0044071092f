/* QEMU listens on a forwarded port with a backlog of 1, so clients that connect together wait for seconds
 * or minutes. It has no setting for that, but a parent may borrow its child's sockets and listen again. */
#pragma once

#include <sys/types.h>

/* Does nothing where Linux does not lend them: before 5.6, or where tracing is forbidden. */
void backlog_widen(pid_t child);
