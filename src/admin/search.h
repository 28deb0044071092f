/* Finds the sessions that an operator means by a name, over as many turns as that takes.
 *
 * A name is an identity's, with or without "cert:", "user:" or "ip:". Only if no identity has it is it taken for a
 * client id, so a client cannot draw a command that is meant for another by its choice of id. A list takes a pattern
 * instead, which may fit either.
 */
#pragma once

#include "admin/command.h"
#include "broker/survey.h"

#define SEARCH_BUCKETS_PER_TURN 1024

struct search {
    struct bytes name;
    bool is_pattern;
    bool is_online_only;
    bool is_by_client_id;
    bool has_client_id; /* from --client-id */
    struct bytes client_id;
    bool has_found;
    uint32_t cursor;
};

/* Takes the name, --client-id and --after from the request. With a bad cursor it fails the request, and is false. */
MUST_USE bool search_begin(struct search *search, struct request *request);

/* The first match in the cursor's bucket that follows `after`, which may be NULL. */
struct session *search_next(struct search *search, struct broker *broker, const struct session *after);

/* Moves on to the next bucket. False at the end. */
bool search_advance(struct search *search, struct broker *broker);

void search_write_cursor(struct writer *out, const struct search *search);

/* For a search that has ended with nothing. */
void search_fail(const struct search *search, struct request *request);
