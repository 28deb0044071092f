/* TCP (RFC 9293), as the rest of the stack sees it. The edge sees `transport`. */
#pragma once

#include "base/env.h"
#include "base/table.h"
#include "base/timer.h"
#include "net/ip.h"
#include "net/rate_limit.h"
#include "net/reassembly.h"
#include "net/stream.h"
#include "net/tcp_cookie.h"

struct tcp {
    struct transport transport;
    struct net *net;
    struct env *env;
    struct stream_handler *handler;
    struct rate_limit reset_limit;
    struct table connections;
    struct reassembly_pool reassembly_pool;
    size_t receive_window; /* what memory allows in this turn; 0 until it is needed */

    /* Of connections without traffic. Each list has one timeout, so its first member is due first. */
    struct list idle;
    struct list ended;
    size_t ended_count;
    size_t ended_limit;

    /* Of connections with traffic. */
    struct timer_wheel timers;
    struct list scheduled;    /* for the end of the turn */
    struct list delayed_acks; /* the first is due first */
    struct list closing;      /* the oldest first */
    size_t closing_count;
    size_t closing_limit;
    bool device_full;

    struct list dials;
    struct tcp_cookies cookies;
};

void tcp_init(struct tcp *tcp, struct net *net);
void tcp_clear(struct tcp *tcp);

void tcp_receive(struct tcp *tcp, const struct ip_packet *packet);

/* An ICMP error says that `quoted`, which claims to be ours, did not fit a link of `mtu` bytes. */
void tcp_take_too_big(struct tcp *tcp, const struct ip_packet *quoted, uint32_t mtu);

void tcp_run_timers(struct tcp *tcp);
void tcp_flush(struct tcp *tcp);
struct instant tcp_deadline(const struct tcp *tcp);
