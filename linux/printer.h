/* Standard output that never keeps a caller waiting, for as long as its thread runs.
 *
 * Text that does not fit the backlog is left out, and counted in a later line. Before `printer_start`,
 * text is written at once. Any thread may print.
 */
#pragma once

#include "base/bytes.h"

/* False, with errno set, if there is no thread for it. */
MUST_USE bool printer_start(void);

void printer_print(struct bytes text);

/* Waits until all is written, or for two seconds if nobody reads. */
void printer_drain(void);
