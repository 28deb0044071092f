/* Which core a TCP flow belongs to. Every core comes to the same answer. */
#pragma once

#include "net/tcp_cookie.h"

struct net;

/* `hash` is the flow's keyed hash. It decides, unless the device steers by a hash of its own. */
unsigned steering_core_of(const struct net *net, const struct tcp_flow *flow, const struct address *local,
                          uint64_t hash);

/* Of up to NIC_STEERING_KEY_SIZE - 4 bytes. */
uint32_t steering_toeplitz(const uint8_t *key, struct bytes input);
