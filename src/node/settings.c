#include "node/settings.h"

struct net_settings settings_for_net(const struct config *config)
{
    const struct config_network *network = &config->network;

    return (struct net_settings){
        .use_dhcp = network->mode != NETWORK_STATIC,
        .address = network->mode == NETWORK_DHCP ? (struct prefix){0} : network->address,
        .gateway = network->mode == NETWORK_DHCP ? (struct address){0} : network->gateway,
        .dhcp_timeout_s = network->dhcp_timeout_s,
        .mtu = network->mtu,
        .ipv6 = network->ipv6,
        .address6 = network->address6,
        .gateway6 = network->gateway6,
    };
}
