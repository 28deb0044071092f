/* Where IPv6 addresses and routes come from, on the control core: the link-local address, the static
 * one, and what routers advertise (RFC 4862). Each address is first checked for a duplicate.
 *
 * Every table is small, and a full one takes no newcomer, so a flood of advertisements evicts nothing.
 */
#pragma once

#include "base/instant.h"
#include "net/interface.h"
#include "net/ndp.h"

#define AUTOCONF_MAX_ROUTERS  3
#define AUTOCONF_MAX_PREFIXES 8

enum candidate_state {
    CANDIDATE_UNUSED,
    CANDIDATE_WAITING,  /* to be checked, at `step_at` */
    CANDIDATE_CHECKING, /* ours at `step_at`, unless someone objects */
    CANDIDATE_ASSIGNED,
};

struct candidate {
    enum candidate_state state;
    struct prefix prefix;
    const char *origin;
    struct instant step_at;
    struct instant valid_until;
};

/* A router, or a prefix that is on the link. */
struct advertised {
    struct prefix prefix; /* none: this entry is free */
    struct instant valid_until;
};

struct autoconf {
    struct candidate addresses[SLOT_COUNT];
    struct advertised routers[AUTOCONF_MAX_ROUTERS];
    struct advertised prefixes[AUTOCONF_MAX_PREFIXES];
    unsigned solicitations;
    struct instant solicit_at;
    struct instant deadline; /* the earliest of all the above */
};

void autoconf_start(struct net *net);
void autoconf_run_timers(struct net *net);
void autoconf_take_advertisement(struct net *net, const struct router_advertisement *advertisement);

/* Another host has this address, or wants it. */
void autoconf_take_claim(struct net *net, const struct address *address);

/* This neighbour has stopped answering. If it is a router, the others are now preferred. */
void autoconf_take_silence(struct net *net, const struct address *address);
