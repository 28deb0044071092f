/* Where the IPv4 address comes from: a DHCP client (RFC 2131) on the control core, and the static
 * address, which serves whenever there is no lease. The client never stops asking for one. */
#pragma once

#include "base/instant.h"
#include "net/dhcp_message.h"
#include "net/udp.h"

enum dhcp_state {
    DHCP_SELECTING,
    DHCP_REQUESTING,
    DHCP_BOUND,
    DHCP_RENEWING, /* with the lease's server, or with any once `rebind_at` has passed */
};

struct dhcp {
    struct udp_socket socket;
    enum dhcp_state state;
    uint32_t transaction;
    uint32_t server;
    uint32_t offered;
    unsigned attempts;    /* in this state */
    unsigned refusals;    /* since the last lease */
    struct instant began; /* this exchange */
    struct instant asked; /* last; a lease counts from here */
    struct instant send_at;
    struct instant rebind_at;
    struct instant give_up_at; /* on the lease, or on waiting for the first */
    struct ipv4_setup leased;
};

void dhcp_start(struct net *net);
void dhcp_run_timers(struct net *net);

static inline struct instant dhcp_deadline(const struct dhcp *dhcp)
{
    return instant_earlier(dhcp->send_at, dhcp->give_up_at);
}
