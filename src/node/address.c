#include "node/address.h"

#include "node/internal.h"

struct address node_core_address(const struct node_core *core, bool ipv6)
{
    return net_address(core->net, ipv6);
}
