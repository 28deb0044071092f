/* What decides who gets in, kept where neither the worker nor a restored backup can undo it.
 *
 * To the store, the access state is a run of bytes; config/access_state.h says what they mean. All of this
 * blocks, and is for the store's thread, or for whoever opened the store before that runs.
 */
#pragma once

#include "base/buffer.h"
#include "base/store_call.h"
#include "store/store.h"

#define STORE_ACCESS_HEADER_SIZE 24
#define STORE_ACCESS_CAPACITY    (2 * MIB - STORE_ACCESS_HEADER_SIZE)

struct env *store_env(const struct store *store);

/* Fills an empty buffer from the store's heap, and mends a copy that is damaged or behind. The buffer stays
 * empty if the disk has no state. False if it has some that cannot be read. */
MUST_USE bool store_load_access(struct store *store, struct buffer *state, struct writer *error);

/* When this is true, both copies have it. Otherwise the disk has the old state or the new. */
MUST_USE bool store_save_access(struct store *store, struct bytes state, struct writer *error);

/* CALL_SAVE_ACCESS. The request is the state. */
enum call_result access_answer_save(struct store *store, struct bytes request, struct writer *reply);

/* Rereads both copies, reports one that is damaged, and mends it if the store may write. */
void store_check_access(struct store *store);

/* A time that the clock has reached, in seconds since 1970, or 0. Saving it writes two blocks. */
int64_t store_time_floor(const struct store *store);
MUST_USE bool store_save_time_floor(struct store *store, int64_t unix_time_s);
MUST_USE bool store_reset_time_floor(struct store *store, struct writer *error);
