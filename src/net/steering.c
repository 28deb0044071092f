#include "net/steering.h"

#include "net/stack.h"

/* Bit by bit, since it is needed only for a segment whose connection is not here. */
uint32_t steering_toeplitz(const uint8_t *key, struct bytes input)
{
    uint64_t window = load_be32(key);
    uint32_t hash = 0;

    for (size_t i = 0; i < input.size; i++) {
        window = window << 8 | key[i + sizeof hash];
        for (unsigned bit = 0; bit < 8; bit++)
            hash ^= input.data[i] & 0x80 >> bit ? (uint32_t)(window >> (8 - bit)) : 0;
    }
    return hash;
}

static void write_address(struct writer *out, const struct address *address)
{
    if (address_is_ipv4(address))
        write_be32(out, address_ipv4(address));
    else
        write_ipv6(out, address);
}

unsigned steering_core_of(const struct net *net, const struct tcp_flow *flow, const struct address *local,
                          uint64_t hash)
{
    const struct nic_steering *steering = net->options.nic->steering;
    uint8_t memory[2 * (sizeof *local + sizeof flow->peer_port)];
    struct writer input = writer_of(memory, sizeof memory);

    if (!steering)
        return (unsigned)((hash >> 32) * net->options.core_count >> 32);
    write_address(&input, &flow->peer);
    write_address(&input, local);
    write_be16(&input, flow->peer_port);
    write_be16(&input, flow->local_port);
    return nic_steering_core(steering_toeplitz(steering->key, writer_bytes(&input)), net->options.core_count);
}
