/* The network stack, from Ethernet to TCP. There is one on each core, and they share no memory.
 *
 * A TCP flow belongs to the core that a keyed hash of it names; a frame that arrives elsewhere is
 * handed over. Core 0 alone configures the interface and talks to neighbours, and tells the others
 * what it learns. Every hand-over is between core 0 and one other core.
 */
#pragma once

#include "base/env.h"
#include "base/hash.h"
#include "net/counters.h"
#include "net/nic.h"
#include "net/stream.h"

/* What the configuration says of the interface. An address that is none is unset. */
struct net_settings {
    bool use_dhcp;
    struct prefix address; /* with DHCP: used after `dhcp_timeout_s` without a lease */
    struct address gateway;
    uint32_t dhcp_timeout_s;
    uint32_t mtu; /* 0: what DHCP or the device says, or else 1500 */
    bool ipv6;
    struct prefix address6;
    struct address gateway6;
};

/* Carries opaque bytes to another core's `net_take_relayed`, in order. */
struct net_relay {
    /* Returns room for the caller to fill at once, or NULL if there is none now. */
    uint8_t *(*add)(struct net_relay *relay, unsigned to_core, size_t size);
};

struct net_options {
    struct net_settings settings;
    unsigned core;
    unsigned core_count;
    struct hash_key steering_key; /* the same on every core */
    struct nic *nic;
    struct net_relay *relay;
    struct stream_handler *handler;
};

struct net;

/* NULL without memory. */
struct net *net_create(struct env *env, const struct net_options *options);

/* Frees every connection, and tells neither the peers nor the handler. */
void net_destroy(struct net *net);

struct transport *net_transport(struct net *net);

/* A turn is `net_poll`, any number of `net_take_relayed`, then `net_flush`.
 * `net_poll` takes a bounded number of frames and runs the timers; it returns true if there were frames. */
bool net_poll(struct net *net);

/* The bytes may be overwritten. */
void net_take_relayed(struct net *net, unsigned from_core, uint8_t *data, size_t size);

/* Sends what the turn has queued, acknowledgements included. It does not call the handler. */
void net_flush(struct net *net);

struct instant net_deadline(const struct net *net);

/* Whether this core knows an address at which it can be reached, other than a link-local one. */
bool net_is_up(const struct net *net);

/* The first such address of a family, or none. */
struct address net_address(const struct net *net, bool ipv6);

/* On core 0: the DNS servers of the latest DHCP lease. Returns their count. */
size_t net_name_servers(const struct net *net, const struct address **servers);

const struct net_counters *net_counters(const struct net *net);
