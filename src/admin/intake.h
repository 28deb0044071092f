/* An operator's PUBLISH becomes a request that waits for its turn, or is refused here and now. */
#pragma once

#include "admin/state.h"

void intake_take(struct admin *admin, const struct desk_command *command);
