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

struct tls_settings settings_for_tls(const struct config *config)
{
    const struct config_tls *tls = &config->tls;

    return (struct tls_settings){
        .credentials[0] = {tls->cert.items, tls->cert.count, tls->key},
        .credentials[1] = {tls->second_cert.items, tls->second_cert.count, tls->second_key},
        .client_cas = tls->client_ca.items,
        .client_ca_count = tls->client_ca.count,
        .crls = tls->crl.items,
        .crl_count = tls->crl.count,
        .refuse_stale_crl = tls->refuse_stale_crl,
        .identity_from_san_uri = tls->identity == IDENTITY_FROM_SAN_URI,
        .certificate_optional = tls->password_login,
        .allow_tls12 = tls->allow_tls12,
        .ticket_lifetime_s = tls->ticket_lifetime_s,
    };
}
