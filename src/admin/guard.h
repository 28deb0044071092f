/* The one place where every command is let through. With a control key, a change needs its signature. */
#pragma once

#include "admin/command.h"

/* For a request that is well-formed and within its rate. This calls `request_proceed` or `request_fail`. */
void guard_check(struct request *request);
