#include "net/stack.h"

#define CHECK_MS              1000 /* RFC 4861 10: RETRANS_TIMER */
#define DUPLICATE_RETRY_S     60   /* the other host may be the machine that we replace */
#define SOLICIT_INTERVAL_S    4u
#define MAX_SOLICIT_DOUBLINGS 10u /* RFC 7559 2: never stop, but slow down to about once an hour */
#define NETWORK_BITS          64
#define PROTECTED_LIFETIME_S  7200

_Static_assert(AUTOCONF_MAX_PREFIXES + 2 <= ROUTES_MAX, "with the static prefix and the default route");

static const struct address link_local_network = {{0xfe, 0x80}};

/* RFC 4291 appendix A. A server's address should be the same at every start, so it comes from the MAC. */
static struct prefix address_in(const struct net *net, const struct address *network)
{
    const uint8_t *mac = net->options.nic->mac;
    struct prefix prefix = {{{[8] = mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]}}, NETWORK_BITS};

    memcpy(prefix.address.bytes, network->bytes, NETWORK_BITS / 8);
    return prefix;
}

static bool is_in_use(const struct advertised *entry)
{
    return !address_is_none(&entry->prefix.address);
}

/* The configured gateway, or else the first router that is still advertising itself. */
static struct address default_gateway(const struct net *net)
{
    struct address gateway = net->options.settings.gateway6;

    for (unsigned i = 0; i < AUTOCONF_MAX_ROUTERS && address_is_none(&gateway); i++)
        gateway = net->autoconf.routers[i].prefix.address;
    return gateway;
}

static void update_routes(struct net *net)
{
    const struct prefix *configured = &net->options.settings.address6;
    struct routes routes = {0};

    if (!address_is_none(&configured->address))
        routes_add(&routes, *configured, (struct address){0});
    for (unsigned i = 0; i < AUTOCONF_MAX_PREFIXES; i++) {
        if (is_in_use(&net->autoconf.prefixes[i]))
            routes_add(&routes, net->autoconf.prefixes[i].prefix, (struct address){0});
    }
    routes_add_default(&routes, default_gateway(net));
    if (!routes_equal(&routes, &net->interface.routes6)) {
        net->interface.routes6 = routes;
        interface_changed(net);
    }
}

static void propose(struct net *net, unsigned slot, struct prefix prefix, const char *origin, struct instant until)
{
    net->autoconf.addresses[slot] = (struct candidate){CANDIDATE_WAITING, prefix, origin, net->env->now, until};
}

static bool needs_routers(const struct net_settings *settings)
{
    return address_is_none(&settings->address6.address) || address_is_none(&settings->gateway6);
}

void autoconf_start(struct net *net)
{
    const struct net_settings *settings = &net->options.settings;

    net->autoconf.deadline = settings->ipv6 ? net->env->now : NEVER;
    net->autoconf.solicit_at = needs_routers(settings) ? net->env->now : NEVER;
    if (!settings->ipv6)
        return;
    propose(net, SLOT_LINK_LOCAL, address_in(net, &link_local_network), "link-local", NEVER);
    if (!address_is_none(&settings->address6.address))
        propose(net, SLOT_GLOBAL6, settings->address6, "static", NEVER);
}

void autoconf_take_claim(struct net *net, const struct address *address)
{
    for (unsigned slot = SLOT_LINK_LOCAL; slot < SLOT_COUNT; slot++) {
        struct candidate *candidate = &net->autoconf.addresses[slot];

        if (candidate->state != CANDIDATE_CHECKING || !address_equal(&candidate->prefix.address, address))
            continue;
        candidate->state = CANDIDATE_WAITING;
        candidate->step_at = instant_plus_s(net->env->now, DUPLICATE_RETRY_S);
        log_error(net->env->log, "net: another host has the address %s; trying again in %u s",
                  address_text(address).text, DUPLICATE_RETRY_S);
    }
}

/* RFC 4861 6.3.6 */
void autoconf_take_silence(struct net *net, const struct address *address)
{
    struct advertised *routers = net->autoconf.routers;

    for (unsigned i = 0; i + 1 < AUTOCONF_MAX_ROUTERS; i++) {
        struct advertised router = routers[i];

        if (address_equal(&router.prefix.address, address)) {
            routers[i] = routers[i + 1];
            routers[i + 1] = router;
            update_routes(net);
        }
    }
}

/* A lifetime of 0 makes the entry expire at once, and an infinite one is written as 136 years. */
static void refresh(struct advertised *entries, size_t count, const struct prefix *prefix, struct instant valid_until)
{
    struct advertised *chosen = NULL;

    for (struct advertised *entry = entries; entry < entries + count; entry++) {
        if (memcmp(&entry->prefix, prefix, sizeof *prefix) == 0 || (!chosen && !is_in_use(entry)))
            chosen = entry;
    }
    if (chosen)
        *chosen = (struct advertised){*prefix, valid_until};
}

/* RFC 4862 5.5.3 e: an advertisement, which anyone can forge, cannot take an address away at once. */
static void extend_lifetime(struct candidate *candidate, struct instant now, uint32_t valid_s)
{
    struct instant floor = instant_earlier(candidate->valid_until, instant_plus_s(now, PROTECTED_LIFETIME_S));

    candidate->valid_until.us = MAX(instant_plus_s(now, valid_s).us, floor.us);
}

/* We only answer, so a deprecated address serves like any other, and the preferred lifetime plays no part. */
static void take_autonomous_prefix(struct net *net, const struct advertised_prefix *advertised)
{
    struct prefix prefix = address_in(net, &advertised->prefix.address);
    unsigned free_slot = SLOT_COUNT;

    if (advertised->prefix.length != NETWORK_BITS || advertised->preferred_s > advertised->valid_s)
        return;
    for (unsigned slot = SLOT_GLOBAL6; slot < SLOT_COUNT; slot++) {
        struct candidate *candidate = &net->autoconf.addresses[slot];

        if (candidate->state == CANDIDATE_UNUSED) {
            free_slot = MIN(free_slot, slot);
        } else if (address_equal(&candidate->prefix.address, &prefix.address)) {
            extend_lifetime(candidate, net->env->now, advertised->valid_s);
            return;
        }
    }
    if (free_slot < SLOT_COUNT && advertised->valid_s > 0)
        propose(net, free_slot, prefix, "slaac", instant_plus_s(net->env->now, advertised->valid_s));
}

static void take_prefix(struct net *net, const struct advertised_prefix *advertised)
{
    const struct address *network = &advertised->prefix.address;

    if (!address_is_unicast(network) || address_is_ipv4(network) || address_is_link_local6(network))
        return;
    if (advertised->on_link)
        refresh(net->autoconf.prefixes, AUTOCONF_MAX_PREFIXES, &advertised->prefix,
                instant_plus_s(net->env->now, advertised->valid_s));
    if (advertised->autonomous && address_is_none(&net->options.settings.address6.address))
        take_autonomous_prefix(net, advertised);
}

void autoconf_take_advertisement(struct net *net, const struct router_advertisement *advertisement)
{
    struct autoconf *autoconf = &net->autoconf;

    if (!needs_routers(&net->options.settings))
        return;
    refresh(autoconf->routers, AUTOCONF_MAX_ROUTERS, &(struct prefix){advertisement->router, 128},
            instant_plus_s(net->env->now, advertisement->lifetime_s));
    for (unsigned i = 0; i < advertisement->prefix_count; i++)
        take_prefix(net, &advertisement->prefixes[i]);
    if (advertisement->mtu >= IPV6_MIN_MTU && advertisement->mtu <= UINT16_MAX &&
        advertisement->mtu != net->interface.router_mtu6) {
        net->interface.router_mtu6 = (uint16_t)advertisement->mtu;
        interface_changed(net);
    }

    /* Ask again before the router is forgotten, in case its own repeats do not reach us. */
    if (advertisement->lifetime_s > 0) {
        autoconf->solicitations = 0;
        autoconf->solicit_at =
            instant_plus_s(net->env->now, MAX(advertisement->lifetime_s * 3u / 4, SOLICIT_INTERVAL_S));
    }
    autoconf->deadline = net->env->now;
    autoconf_run_timers(net);
}

/* These three return when they are next needed. */

static struct instant expire_entries(struct advertised *entries, size_t count, struct instant now)
{
    struct instant next = NEVER;

    for (struct advertised *entry = entries; entry < entries + count; entry++) {
        if (instant_reached(entry->valid_until, now))
            *entry = (struct advertised){0};
        else
            next = instant_earlier(next, entry->valid_until);
    }
    return next;
}

static struct instant step_candidate(struct net *net, enum address_slot slot)
{
    struct candidate *candidate = &net->autoconf.addresses[slot];
    struct instant now = net->env->now;

    if (instant_reached(candidate->valid_until, now)) {
        interface_remove_address(net, slot, "no router advertises its prefix any more");
        candidate->state = CANDIDATE_UNUSED;
        return NEVER;
    }
    if (candidate->state == CANDIDATE_WAITING && instant_reached(candidate->step_at, now)) {
        candidate->state = CANDIDATE_CHECKING;
        candidate->step_at = instant_plus_ms(now, CHECK_MS);
        mld_report(net); /* first, so that an objection can reach us */
        ndp_check_duplicate(net, &candidate->prefix.address);
    } else if (instant_reached(candidate->step_at, now)) {
        candidate->state = CANDIDATE_ASSIGNED;
        candidate->step_at = NEVER;
        interface_set_address(net, slot, &candidate->prefix, candidate->origin);
        mld_report(net);
    }
    return instant_earlier(candidate->step_at, candidate->valid_until);
}

static struct instant solicit(struct net *net)
{
    struct autoconf *autoconf = &net->autoconf;

    if (instant_reached(autoconf->solicit_at, net->env->now)) {
        ndp_solicit_router(net);
        autoconf->solicit_at =
            instant_plus_s(net->env->now, SOLICIT_INTERVAL_S << MIN(autoconf->solicitations++, MAX_SOLICIT_DOUBLINGS));
    }
    return autoconf->solicit_at;
}

void autoconf_run_timers(struct net *net)
{
    struct autoconf *autoconf = &net->autoconf;
    struct instant now = net->env->now;
    struct instant next;

    if (!instant_reached(autoconf->deadline, now))
        return;
    next = instant_earlier(expire_entries(autoconf->routers, AUTOCONF_MAX_ROUTERS, now),
                           expire_entries(autoconf->prefixes, AUTOCONF_MAX_PREFIXES, now));
    update_routes(net);
    for (unsigned slot = SLOT_LINK_LOCAL; slot < SLOT_COUNT; slot++)
        next = instant_earlier(next, step_candidate(net, slot));
    autoconf->deadline = instant_earlier(next, solicit(net));
}
