/* Who may come in: the listeners, the count of connections, and addresses that are locked out.
 *
 * This is all that the edges share, since a limit that each core kept for itself would grow with
 * the number of cores. It is touched only when a client arrives or leaves, or memory is short, and
 * takes no lock.
 */
#pragma once

#include <stdatomic.h>

#include "base/env.h"
#include "base/hash.h"
#include "config/config.h"

#define GATE_LOCKOUT_SLOTS 4096u

struct gate {
    atomic_bool is_closed; /* for good: the node is stopping */
    _Atomic(const struct config *) config;
    struct hash_key key;
    struct config_listener listeners[CONFIG_LISTENERS_MAX];
    size_t listener_count;
    _Atomic uint32_t password_cost; /* of the dearest hash, which every check is made to take */
    _Atomic uint32_t connections;
    _Atomic uint64_t turn_ends_us; /* see assembly.c */
    _Atomic uint64_t lockouts[GATE_LOCKOUT_SLOTS];
};

/* NULL without memory. Free it with heap_free. */
struct gate *gate_create(struct env *env, const struct config *config);

/* Only before any edge is created. The configuration outlives the gate. */
void gate_set_listeners(struct gate *gate, const struct config *config);

/* For all else, from any core. The one before may be freed once each core has ended a turn. */
void gate_set_config(struct gate *gate, const struct config *config);

/* NULL if nothing listens there. */
const struct config_listener *gate_find_listener(const struct gate *gate, uint16_t port);

bool gate_is_proxy(const struct gate *gate, const struct address *address);
bool gate_allows_plain(const struct gate *gate, const struct address *address);
bool gate_allows(const struct gate *gate, const struct config_listener *listener, const struct address *address);

bool gate_is_full(const struct gate *gate);
MUST_USE bool gate_enter(struct gate *gate);
void gate_leave(struct gate *gate);

/* The same for all addresses that one party is likely to hold: an IPv4 address, or an IPv6 /64. */
uint64_t gate_hash_party(const struct gate *gate, const struct address *address);

bool gate_is_locked_out(const struct gate *gate, const struct address *address, struct instant now);
void gate_count_failed_login(struct gate *gate, const struct address *address, struct instant now);
