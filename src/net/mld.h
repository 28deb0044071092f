/* Multicast listener reports (RFC 3810), on the control core. A switch that snoops on them passes us
 * neighbour solicitations only for the groups that we report. */
#pragma once

#include "base/instant.h"
#include "net/icmp.h"

struct mld {
    struct instant report_at;
    struct instant version1_until; /* a querier that knows only RFC 2710 was heard */
};

/* Reports the solicited-node group of every address that we have, or are checking. */
void mld_report(struct net *net);

void mld_take_query(struct net *net, const struct ip_packet *packet, const struct icmp_message *message);
void mld_run_timer(struct net *net);
