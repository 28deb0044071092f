/* Finds the addresses of one host by DNS, and keeps them for as long as their TTL says. On the network's core.
 *
 * A and AAAA are asked together, from a random port, of one server after another. It does no DNSSEC: it is
 * the certificate that shows who answers at an address.
 */
#pragma once

#include "base/env.h"
#include "net/datagram.h"
#include "net/dns_message.h"

#define LOOKUP_SERVERS_MAX 4
#define LOOKUP_FAMILIES    2

struct lookup {
    /* The owner's to read, while it is not busy. IPv4 comes first. */
    struct address addresses[LOOKUP_FAMILIES * DNS_ADDRESSES_MAX];
    unsigned count;
    const char *failure; /* why there are none */
    struct instant expires;

    struct env *env;
    struct datagrams *datagrams;
    struct datagram_handler handler;
    struct flow *flow; /* NULL unless it is busy */
    struct address servers[LOOKUP_SERVERS_MAX];
    unsigned server_count;
    unsigned tries;
    struct instant deadline;
    struct {
        struct dns_question question;
        struct dns_answer answer;
        bool is_answered;
    } families[LOOKUP_FAMILIES];
};

void lookup_init(struct lookup *lookup, struct env *env, struct datagrams *datagrams);

/* Does nothing while the last result holds. The name is borrowed, and the same each time. It may end at once. */
void lookup_start(struct lookup *lookup, struct bytes name, const struct address *servers, size_t server_count);
void lookup_cancel(struct lookup *lookup);

/* In every turn while it is busy. */
void lookup_run(struct lookup *lookup);

static inline bool lookup_is_busy(const struct lookup *lookup)
{
    return lookup->flow != NULL;
}

static inline struct instant lookup_deadline(const struct lookup *lookup)
{
    return lookup_is_busy(lookup) ? lookup->deadline : NEVER;
}
