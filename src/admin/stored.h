/* For the commands that read from the store. */
#pragma once

#include "admin/command.h"

typedef void stored_handler(struct store_call *call, enum call_result result, struct bytes reply);

static inline bool stored_has_disk(const struct admin *admin)
{
    return admin->host->store_line->channel != NULL;
}

/* The call's request is `head` and then `tail`. With no disk, no memory or no answer, this fails the request. */
void stored_ask(struct request *request, enum call_kind kind, struct bytes head, struct bytes tail,
                stored_handler *done);

/* For `done`: its request, or NULL if the call has failed, and with it the request. */
struct request *stored_take_reply(struct store_call *call, enum call_result result, struct bytes reply);

/* The option --after, which holds a `place` of so many bytes. A bad one fails the request. */
MUST_USE bool stored_read_cursor(struct request *request, void *place, size_t size);
void stored_write_cursor(struct request *request, struct bytes place, bool is_last);
