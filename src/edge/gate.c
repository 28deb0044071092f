#include "edge/gate.h"

#include "crypto/password.h"

#define IPV6_NETWORK_SIZE 8

/* A slot of the lock-out table, which is one atomic word. Two parties that share a slot displace
 * each other; the hash is keyed, so none can choose whom. */
struct lockout {
    uint32_t forgotten_at_s;
    uint16_t tag;
    uint16_t failures;
};

struct gate *gate_create(struct env *env, const struct config *config)
{
    struct gate *gate = HEAP_NEW(env->heap, struct gate);

    if (!gate)
        return NULL;
    gate_set_listeners(gate, config);
    random_fill(env->random, &gate->key, sizeof gate->key);
    gate_set_config(gate, config);
    return gate;
}

void gate_set_listeners(struct gate *gate, const struct config *config)
{
    gate->listener_count = config_listeners(config, gate->listeners);
}

void gate_set_config(struct gate *gate, const struct config *config)
{
    uint32_t cost = 1;

    for (size_t i = 0; i < config->user.count; i++)
        cost = MAX(cost, password_hash_cost(config->user.items[i].password_hash));
    gate->password_cost = cost;
    gate->config = config;
}

const struct config_listener *gate_find_listener(const struct gate *gate, uint16_t port)
{
    for (size_t i = 0; i < gate->listener_count; i++) {
        if (*gate->listeners[i].port == port)
            return &gate->listeners[i];
    }
    return NULL;
}

static bool is_listed(const struct prefix_list *networks, const struct address *address)
{
    for (size_t i = 0; i < networks->count; i++) {
        if (prefix_contains(&networks->items[i], address))
            return true;
    }
    return false;
}

bool gate_is_proxy(const struct gate *gate, const struct address *address)
{
    return is_listed(&gate->config->proxy.from, address);
}

bool gate_allows_plain(const struct gate *gate, const struct address *address)
{
    const struct config_plain *plain = &gate->config->plain;

    return plain->allow_from.count > 0 ? is_listed(&plain->allow_from, address) : plain->allow_any_address;
}

bool gate_allows(const struct gate *gate, const struct config_listener *listener, const struct address *address)
{
    return listener->tls || gate_allows_plain(gate, address);
}

static bool is_over_limit(const struct gate *gate, uint32_t connections)
{
    uint32_t limit = gate->config->limits.connections;

    return limit > 0 && connections > limit;
}

bool gate_is_full(const struct gate *gate)
{
    return is_over_limit(gate, atomic_load(&gate->connections) + 1);
}

bool gate_enter(struct gate *gate)
{
    if (!is_over_limit(gate, atomic_fetch_add(&gate->connections, 1) + 1))
        return true;
    gate_leave(gate);
    return false;
}

void gate_leave(struct gate *gate)
{
    atomic_fetch_sub(&gate->connections, 1);
}

uint64_t gate_hash_party(const struct gate *gate, const struct address *address)
{
    return hash_bytes(&gate->key,
                      BYTES(address->bytes, address_is_ipv4(address) ? sizeof address->bytes : IPV6_NETWORK_SIZE));
}

static uint16_t tag_of(uint64_t party)
{
    return (uint16_t)(party >> 48);
}

static uint16_t recent_failures(uint64_t word, uint64_t party, struct instant now)
{
    struct lockout lockout = __builtin_bit_cast(struct lockout, word);

    return lockout.tag == tag_of(party) && now.us / US_PER_S < lockout.forgotten_at_s ? lockout.failures : 0;
}

bool gate_is_locked_out(const struct gate *gate, const struct address *address, struct instant now)
{
    uint32_t limit = gate->config->limits.login_failures;
    uint64_t party = gate_hash_party(gate, address);

    return recent_failures(atomic_load(&gate->lockouts[party % GATE_LOCKOUT_SLOTS]), party, now) >= limit;
}

/* A right password does not clear the count, or one account would buy endless guesses at the others. */
void gate_count_failed_login(struct gate *gate, const struct address *address, struct instant now)
{
    uint64_t party = gate_hash_party(gate, address);
    _Atomic uint64_t *slot = &gate->lockouts[party % GATE_LOCKOUT_SLOTS];
    uint64_t seen = atomic_load(slot);
    struct lockout lockout = {
        .forgotten_at_s = (uint32_t)(now.us / US_PER_S) + 1 + gate->config->limits.login_lockout_s,
        .tag = tag_of(party),
    };

    do {
        lockout.failures = (uint16_t)MIN(recent_failures(seen, party, now) + 1, UINT16_MAX);
    } while (!atomic_compare_exchange_weak(slot, &seen, __builtin_bit_cast(uint64_t, lockout)));
}
