/* $SYS/broker/#. To a subscriber its topics are retained messages, but nothing is kept: each new subscription is
 * greeted with a fresh census, and one follows every 10 s for as long as anybody listens. */
#pragma once

#include "admin/state.h"

void sys_init(struct admin *admin);
void sys_clear(struct admin *admin);

void sys_take_interest(struct admin *admin, struct caller caller, struct bytes filter, bool wants_retained);

void sys_run(struct admin *admin);
struct instant sys_deadline(const struct admin *admin);
