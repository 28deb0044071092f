/* The kernel's log, for any core.
 *
 * Lines go into a ring, and from there to the serial port as fast as it takes them; nobody waits for
 * it. Lines that do not fit are counted, and the count is logged once there is room. The screen and the virtio
 * devices read the tail instead, so a port that is stuck takes nothing from them.
 */
#pragma once

#include "base/log_tail.h"
#include "kernel/console/status.h"

/* Its level starts as LOG_INFO. */
extern struct log console_log;
extern struct log_tail console_tail;

/* It follows the log. */
extern struct status console_status;

/* For a line that is being typed: the first sends a piece to the serial port, and the second ends it. */
void console_echo(struct bytes text);
void console_end_echo(struct bytes whole_line);

/* Moves waiting text along, and costs two loads if there is none. core_sleep does this too, so only a
 * loop that may go on without sleeping has to call it, once a turn. */
void console_poll(void);

/* For core_sleep: polls, and returns when to do so again. */
struct instant console_prepare_sleep(void);

/* For panic: takes the port from the other cores for good. Returns a log that does wait for the port,
 * and whose first line follows all that is in the ring. */
struct log *console_seize(void);
