/* The store's side of base/store_call.h. */
#pragma once

#include "base/store_call.h"

struct store;

/* Sends a note to the broker, however long it must wait for memory. */
typedef void reply_sender(struct store *store, enum note_type type, struct bytes body);

void requests_answer(struct store *store, const struct note *request, reply_sender *send);

/* For handlers: replaces the reply with what the volume says went wrong, and returns CALL_FAILED. */
enum call_result requests_fail(struct store *store, struct writer *reply);
