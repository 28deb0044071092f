/* The one place where every command is let through, and the one where it is written down. */
#pragma once

#include "admin/command.h"

/* For a request that is well-formed and within its rate. Now or in a later turn, this calls `request_proceed` or
 * `request_fail`. */
void guard_check(struct request *request);

/* Once for every request, as it ends; also for one that never reached `guard_check`, whose `command` may be NULL.
 * `error` is the code of its failure, or NULL. */
void guard_record(const struct request *request, const char *error);
