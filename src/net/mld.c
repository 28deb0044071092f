#include "net/ndp.h"
#include "net/stack.h"

#define RECORD_SIZE         20
#define RECORD_IS_EXCLUDE   2   /* with no sources: everything sent to the group */
#define VERSION1_PRESENT_S  260 /* RFC 3810 9.12 */
#define MAX_REPORT_DELAY_MS 10000u

static const struct address unspecified = {0};
static const struct address all_listener_routers = {{0xff, 0x02, [15] = 0x16}};

/* RFC 3810 5.2.13: until the link-local address is checked, reports come from none. */
static void send_report(struct net *net, const struct address *to, const struct icmp_message *message)
{
    const struct local_address *own = &net->interface.addresses[SLOT_LINK_LOCAL];
    struct ip_outgoing envelope = {
        .source = own->usable ? &own->prefix.address : &unspecified,
        .destination = to,
        .hop_limit = 1,
        .router_alert = true,
    };

    icmp_send(net, envelope, message);
}

static unsigned list_groups(const struct autoconf *autoconf, struct address groups[SLOT_COUNT])
{
    unsigned count = 0;

    for (unsigned slot = SLOT_LINK_LOCAL; slot < SLOT_COUNT; slot++) {
        unsigned same = 0;

        if (autoconf->addresses[slot].state == CANDIDATE_UNUSED)
            continue;
        groups[count] = ndp_solicited_group(&autoconf->addresses[slot].prefix.address);
        while (!address_equal(&groups[same], &groups[count]))
            same++;
        count += same == count;
    }
    return count;
}

void mld_report(struct net *net)
{
    struct address groups[SLOT_COUNT];
    unsigned count = list_groups(&net->autoconf, groups);
    uint8_t records[SLOT_COUNT * RECORD_SIZE];
    struct writer out = writer_of(records, sizeof records);

    if (!instant_reached(net->mld.version1_until, net->env->now)) {
        for (const struct address *group = groups; group < groups + count; group++)
            send_report(net, group,
                        &(struct icmp_message){ICMP6_LISTENER_REPORT_V1, .body = BYTES(group, sizeof *group)});
        return;
    }
    for (unsigned i = 0; i < count; i++) {
        write_u8(&out, RECORD_IS_EXCLUDE);
        write_zeros(&out, 3);
        write_ipv6(&out, &groups[i]);
    }
    send_report(net, &all_listener_routers,
                &(struct icmp_message){ICMP6_LISTENER_REPORT, .word = count, .body = writer_bytes(&out)});
}

/* A query about one group is answered like a general one: we are in very few. */
void mld_take_query(struct net *net, const struct ip_packet *packet, const struct icmp_message *message)
{
    uint32_t delay_ms = random_u32(net->env->random) % (MIN(message->word >> 16, MAX_REPORT_DELAY_MS) + 1);

    if (message->body.size < sizeof(struct address) || packet->hop_limit != 1 ||
        !address_is_link_local6(&packet->source)) { /* RFC 3810 6.2 */
        net_drop(net, NET_DROP_MALFORMED);
        return;
    }
    if (message->body.size == sizeof(struct address)) /* RFC 3810 8.1 */
        net->mld.version1_until = instant_plus_s(net->env->now, VERSION1_PRESENT_S);
    net->mld.report_at = instant_earlier(net->mld.report_at, instant_plus_ms(net->env->now, delay_ms));
}

void mld_run_timer(struct net *net)
{
    if (instant_reached(net->mld.report_at, net->env->now)) {
        net->mld.report_at = NEVER;
        mld_report(net);
    }
}
