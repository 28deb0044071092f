/* The latest clients that were turned away, from all cores, so that an operator can ask why.
 *
 * One that keeps trying takes one place, and is counted there. Any core may add or read. Zeroed, it is empty.
 */
#pragma once

#include "base/address.h"
#include "base/env.h"
#include "base/lock.h"

#define REFUSALS_KEPT          128
#define REFUSALS_FORGED_MAX    32  /* of those, so that a flood of SYNs cannot push out the rest */
#define REFUSAL_TEXT_MAX_BYTES 512 /* of each; a longer one is cut */

enum refusal_text {
    REFUSAL_NAME,    /* the identity that it had or claimed */
    REFUSAL_SUBJECT, /* of its certificate */
    REFUSAL_VERSIONS,
    REFUSAL_SUITES,
    REFUSAL_REASON,
    REFUSAL_TEXTS,
};

struct refused_client {
    struct endpoint peer;
    const char *cause;                 /* a literal */
    bool may_be_forged;                /* it has not finished TCP's handshake */
    struct bytes texts[REFUSAL_TEXTS]; /* each is empty if it is not known */

    /* Set by `refusals_add`. */
    uint64_t serial; /* rises from 1 */
    uint64_t count;
    int64_t first_unix_time_s;
    int64_t unix_time_s;
};

struct refusals {
    struct lock lock;
    uint64_t last_serial;
    size_t count;
    struct kept_refusal *kept[REFUSALS_KEPT]; /* the oldest first */
};

/* Copies it. Without memory it is forgotten. */
void refusals_add(struct refusals *refusals, struct env *env, const struct refused_client *client);

/* Copies the latest one whose serial is below `before`, with its texts in `room`. False if there is none. */
#define REFUSAL_ROOM_BYTES (REFUSAL_TEXTS * REFUSAL_TEXT_MAX_BYTES)
MUST_USE bool refusals_read(struct refusals *refusals, uint64_t before, struct refused_client *out,
                            uint8_t room[REFUSAL_ROOM_BYTES]);

/* No core runs any more. */
void refusals_clear(struct refusals *refusals, struct heap *heap);
