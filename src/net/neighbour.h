/* The link addresses of neighbours, for both families.
 *
 * Every core keeps its own cache by the same rules. Only the way of asking differs: the control core
 * asks the network, and the others ask the control core. An entry that is no longer fresh stays in
 * use while it is checked. The cache is bounded, and a gateway is never evicted.
 */
#pragma once

#include "base/address.h"
#include "base/instant.h"
#include "base/list.h"
#include "base/table.h"
#include "net/ethernet.h"

#define NEIGHBOURS_MAX            4096
#define NEIGHBOURS_UNRESOLVED_MAX 128
#define NEIGHBOUR_HELD_BYTES      (8 * KIB) /* a few full frames, or the answers to a burst of SYNs */

struct neighbour;

struct neighbour_queue {
    struct list by_use; /* the least recently used first */
    unsigned count;
};

struct neighbours {
    struct table table;
    struct neighbour_queue resolved;
    struct neighbour_queue unresolved; /* apart, so that addresses which nobody has evict no real neighbour */
    struct list probing;               /* in the order of their next probe */
    struct neighbour *latest;          /* saves the lookup while all goes to one gateway */
};

enum neighbour_evidence {
    NEIGHBOUR_OVERHEARD, /* corrects an entry */
    NEIGHBOUR_ASKED_US,  /* also makes one, since we are about to need it */
    NEIGHBOUR_ANSWERED,  /* corrects an entry, and makes it fresh */
};

struct neighbour_answer {
    struct address address;
    struct mac mac;
    struct instant fresh_until;
};

void neighbours_init(struct net *net);
void neighbours_clear(struct net *net);
void neighbours_run_timers(struct net *net);
struct instant neighbours_deadline(const struct net *net);

/* NULL if it is not known yet; it is then being asked for. Valid until the next call. */
const struct mac *neighbour_resolve(struct net *net, const struct address *address);

/* After that NULL: keeps a copy of the frame, to address and send when the answer comes. */
void neighbour_hold(struct net *net, const struct address *address, const struct nic_outgoing *frame);

/* On the control core. */
void neighbour_learn(struct net *net, const struct address *address, struct mac mac, enum neighbour_evidence evidence);
void neighbour_take_question(struct net *net, unsigned from_core, const struct address *address);

/* On the others. */
void neighbour_take_answer(struct net *net, const struct neighbour_answer *answer);
