/* Changing the rules in force, one amendment at a time:
 *
 *     every edge takes the new policy ▸ the broker does ▸ all review their clients ▸ the store saves ▸ the result
 *
 * The disk comes last, so that a slow or broken one does not keep a revoked device connected. A configuration is
 * not saved at all while it is on *trial*, so a power cut takes it back just as the timer does. What is revoked
 * or allowed meanwhile goes into the fallback too, and that is what is saved.
 */
#pragma once

#include "admin/errand.h"
#include "admin/rulebook.h"
#include "base/json.h"
#include "base/store_call.h"
#include "config/revocation.h"
#include "edge/review.h"

struct admin;
struct request;

struct amendments {
    struct revision *fallback; /* during a trial: what was in force before it */
    struct instant trial_ends;
    bool is_unsaved;           /* the disk has not taken the last one */
    struct instant save_again; /* for a backbone, which has no operator to repeat a command */

    /* The one under way. */
    bool is_under_way;
    struct request *request;   /* NULL for a rollback by the timer, and for what a backbone brings */
    struct revision *incoming; /* until it is current */
    struct revision *outgoing; /* from then on, until no core uses it */
    bool reviews;
    bool confirms;
    bool has_switched; /* on the core that the errand is at */
    struct edge_review review;
    struct errand errand;
    struct store_call call;
    bool has_saved;
    bool has_failed;
    struct revocation revocation; /* for a backbone, unless it has no kind */
    bool is_unshared;             /* there was no memory for that */
    char message[JSON_FORMAT_MAX];
};

void amendments_run(struct admin *admin);
struct instant amendments_deadline(const struct admin *admin);
void amendments_clear(struct admin *admin);

/* A state that is being changed, and the memory for that. */
struct draft {
    struct access_state state;
    struct arena scratch;
    struct revocation revocation; /* what has changed, if the other nodes of a backbone are to follow */
};

/* These two are false, and have failed the request, if it may not amend now. */
MUST_USE bool amendment_may_begin(struct request *request);
MUST_USE bool amendment_may_begin_outside_trial(struct request *request);

/* The same, for revoking a certificate's name or one that has it. After a rollback, that may be the only operator. */
MUST_USE bool amendment_may_revoke(struct request *request, struct bytes name);

/* Of the state in force. It holds no memory yet. */
struct draft amendment_draft(const struct request *request);

enum amendment_effect {
    AMENDMENT_GRANTS,
    AMENDMENT_RESTRICTS, /* so the clients are reviewed */
};

enum amendment_start {
    AMENDMENT_BEGUN,
    AMENDMENT_NO_MEMORY,
    AMENDMENT_TOO_LARGE,
};

/* For a backbone, while none is under way. The first frees the draft. The second tries again if it is not. */
enum amendment_start amendment_adopt(struct admin *admin, struct draft *draft);
bool amendment_is_saved(struct admin *admin);

/* Each of the rest ends the request, now or later. What is in its `out` becomes part of the result. */

/* Frees the draft. The format gives the result's message. */
PRINTF(4, 5)
void amendment_enact(struct request *request, struct draft *draft, enum amendment_effect effect, const char *format,
                     ...);

/* Takes over a revision that has an edition of its own. */
void amendment_start_trial(struct request *request, struct revision *revision, const char *message);
void amendment_confirm(struct request *request);
void amendment_roll_back(struct request *request);
