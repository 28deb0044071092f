/* Changing the broker's policy while it serves, and taking away what the new one does not grant.
 *
 * A session remembers which ACL rules are for it, so no packet may be taken before all are reviewed. That is
 * done in steps, between which the core serves its edge. The broker's notes wait in their channels meanwhile.
 */
#pragma once

#include "broker/broker.h"
#include "config/policy.h"

/* It is borrowed until the next call. Unless it has the same ACL and takes no right away, a review must start. */
void rights_set_policy(struct broker *broker, const struct policy *policy);

/* `broker_run` then does nothing else until it is over, and a note from an edge has all the rest done at once. */
void rights_start_review(struct broker *broker, bool acl_has_changed, bool certificate_was_revoked);
bool rights_are_under_review(const struct broker *broker);

/* How many connections the last review closed, apart from those that their edges close too. */
uint64_t rights_count_closed(const struct broker *broker);

/* The rest is for the files of this folder. */

struct client;

void rights_review_some(struct broker *broker);

/* Ends a client so that nothing more comes of it: neither its will, nor the packets that it has waiting. */
void rights_withdraw(struct broker *broker, struct client *client, const char *why);
