#include "broker/acl.h"

#include "config/bridges.h"
#include "mqtt/topic.h"

#define SELECTION_BITS 32

/* The longest filter with names put in. A longer one grants nothing, and denies more than it says. */
#define EXPANSION_MAX 1024

/* One check. */
struct query {
    const struct config *config;
    const struct acl_client *client;
    enum acl_action action;
    struct bytes topic;
};

static bool is_for(const struct config_who *who, const struct identity *identity)
{
    struct address address;

    if (who->kind != WHO_REALM)
        return who->kind == WHO_EVERYONE || who->role == identity->role;
    if (who->realm != identity->realm)
        return false;
    if (who->realm == REALM_ADDRESS)
        return address_parse(identity->name, &address) && prefix_contains(&who->network, &address);
    return who->realm == REALM_ANONYMOUS || config_pattern_matches(who->pattern, identity->name);
}

/* Each bit of a selection stands for a run of this many rules, and is set if any of them applies. */
static size_t rules_per_bit(const struct config *config)
{
    return config->acl.count / SELECTION_BITS + 1;
}

uint32_t acl_select(const struct config *config, const struct identity *identity)
{
    uint32_t selection = 0;

    for (size_t i = 0; i < config->acl.count; i++) {
        if (is_for(&config->acl.items[i].who, identity))
            selection |= UINT32_C(1) << (i / rules_per_bit(config));
    }
    return selection;
}

/* Appends `name` so that it cannot act as a wildcard. If it holds one, no topic could have it as a level,
 * and a deny rule would be void. So that level becomes "+", through the mark that is left here. */
static void write_name(struct writer *out, struct bytes name)
{
    uint8_t *room = write_room(out, name.size);

    for (size_t i = 0; room && i < name.size; i++)
        room[i] = name.data[i] == '#' ? '+' : name.data[i];
}

static bool can_grant(struct bytes name, bool starts_filter)
{
    return mqtt_topic_is_valid(name) && !bytes_contain(name, '/') && !(starts_filter && mqtt_topic_is_reserved(name));
}

static bool take_prefix(struct bytes *text, struct bytes prefix)
{
    bool found = bytes_start_with(*text, prefix);

    if (found)
        *text = bytes_after(*text, prefix.size);
    return found;
}

/* Puts the names in. True if the result may be used to grant; it is always fit to deny. */
static bool expand(struct writer *out, struct bytes filter, const struct acl_client *client, bool id_grants)
{
    bool grants = true;

    while (filter.size > 0) {
        size_t literal_size = 1;

        if (take_prefix(&filter, BYTES_OF("{id}"))) {
            grants &= id_grants && can_grant(client->identity.name, out->size == 0);
            write_name(out, client->identity.name);
        } else if (take_prefix(&filter, BYTES_OF("{client}"))) {
            grants &= can_grant(client->client_id, out->size == 0);
            write_name(out, client->client_id);
        } else {
            while (literal_size < filter.size && filter.data[literal_size] != '{')
                literal_size++;
            write_bytes(out, bytes_first(filter, literal_size));
            filter = bytes_after(filter, literal_size);
        }
    }
    return grants && !out->failed;
}

static bool grant_covers(const struct query *query, struct bytes filter, bool id_grants)
{
    uint8_t memory[EXPANSION_MAX] __attribute__((uninitialized)); /* clearing it would cost every message */
    struct writer out = writer_of(memory, sizeof memory);

    if (!bytes_contain(filter, '{'))
        return mqtt_filter_covers(filter, query->topic);
    return expand(&out, filter, query->client, id_grants) && mqtt_filter_covers(writer_bytes(&out), query->topic);
}

bool acl_filter_matches(const struct acl_client *client, struct bytes filter, struct bytes topic)
{
    return grant_covers(&(struct query){.client = client, .topic = topic}, filter, true);
}

/* Makes a valid filter of an expansion, in place: a level with a wildcard in it becomes "+", and
 * one that was cut short becomes "#". `out` has room for one more byte than `expansion` can hold. */
static void widen(struct writer *out, const struct writer *expansion)
{
    struct mqtt_levels levels = mqtt_levels_of(writer_bytes(expansion));

    while (!levels.ended) {
        struct bytes level = mqtt_take_level(&levels);

        if (levels.ended && (expansion->failed || mqtt_level_is(level, '#')))
            level = BYTES_OF("#");
        else if (mqtt_has_wildcard(level))
            level = BYTES_OF("+");
        for (size_t i = 0; i < level.size; i++)
            write_u8(out, level.data[i]);
        if (!levels.ended)
            write_u8(out, '/');
    }
}

/* True if a deny filter covers the query. One that takes only a part of a subscription screens it. */
static bool deny_covers(const struct query *query, struct bytes filter, bool *screened)
{
    uint8_t memory[EXPANSION_MAX + 1] __attribute__((uninitialized)); /* clearing it would cost every message */
    struct writer expansion = writer_of(memory, EXPANSION_MAX);
    struct writer widened = writer_of(memory, sizeof memory);

    if (bytes_contain(filter, '{')) {
        expand(&expansion, filter, query->client, true);
        widen(&widened, &expansion);
        filter = writer_bytes(&widened);
    }
    if (query->action == ACL_SUBSCRIBE && mqtt_filters_overlap(filter, query->topic))
        *screened = true;
    return mqtt_filter_covers(filter, query->topic);
}

static void decide(struct acl_verdict *verdict, enum acl_cause cause, size_t rule, struct bytes filter)
{
    verdict->cause = cause;
    verdict->rule = rule;
    verdict->filter = filter;
}

static void apply_rule(const struct query *query, size_t index, struct acl_verdict *verdict)
{
    const struct config_acl_rule *rule = &query->config->acl.items[index];
    const struct bytes_list *grants = query->action == ACL_PUBLISH ? &rule->publish : &rule->subscribe;

    /* Where a rule spans realms, a login must not get the topics of the certificate that is spelled alike. */
    bool id_grants = rule->who.kind == WHO_REALM || query->client->identity.realm == REALM_CERTIFICATE;

    for (size_t i = 0; i < rule->deny.count && verdict->cause != ACL_DENY_RULE; i++) {
        if (deny_covers(query, rule->deny.items[i], &verdict->screened))
            decide(verdict, ACL_DENY_RULE, index, rule->deny.items[i]);
    }
    for (size_t i = 0; i < grants->count && verdict->cause == ACL_NO_RULE; i++) {
        if (grant_covers(query, grants->items[i], id_grants))
            decide(verdict, ACL_GRANT_RULE, index, grants->items[i]);
    }
}

static void apply_rules(const struct query *query, struct acl_verdict *verdict)
{
    const struct config_acl_list *rules = &query->config->acl;
    size_t run = rules_per_bit(query->config);

    for (uint32_t bits = query->client->selection; bits != 0; bits &= bits - 1) {
        size_t first = (size_t)__builtin_ctz(bits) * run;

        for (size_t i = first; i < MIN(first + run, rules->count); i++) {
            if (run == 1 || is_for(&rules->items[i].who, &query->client->identity))
                apply_rule(query, i, verdict);
        }
    }
}

/* Empty if the identity has no topics of its own. */
static struct bytes default_filter(const struct identity *identity)
{
    if (identity->role == ROLE_SERVICE || identity->role == ROLE_OPERATOR)
        return BYTES_OF("#");
    switch (identity->realm) {
    case REALM_CERTIFICATE:
        return BYTES_OF("devices/{id}/#");
    case REALM_LOGIN:
        return BYTES_OF("users/{id}/#");
    case REALM_ADDRESS:
        return BYTES_OF("addresses/{id}/#");
    default:
        return NO_BYTES;
    }
}

static void apply_default(const struct query *query, struct acl_verdict *verdict)
{
    const struct identity *identity = &query->client->identity;
    struct bytes filter = default_filter(identity);

    if (identity->role == ROLE_OPERATOR || (filter.size > 0 && grant_covers(query, filter, true)))
        decide(verdict, ACL_DEFAULT_RULE, 0, filter);
}

static bool is_system_topic(struct bytes topic)
{
    return mqtt_topic_is_reserved(topic) && bytes_equal(bytes_split(&topic, '/'), BYTES_OF("$SYS"));
}

bool acl_bridge_has_filter(const struct config *config, struct bytes name, struct bytes filter)
{
    const struct config_bridge *bridge = config_find_bridge(config, name);

    return bridge && config_any_filter(bridge->local_prefix, bridge->out, bytes_equal, filter);
}

/* A bridge has its own filters, and no rule adds to them or takes from them. */
static struct acl_verdict check_bridge(const struct query *query)
{
    const struct config_bridge *bridge = config_find_bridge(query->config, query->client->identity.name);
    bool allowed = bridge && !is_system_topic(query->topic) &&
                   config_any_filter(bridge->local_prefix, query->action == ACL_PUBLISH ? bridge->in : bridge->out,
                                     mqtt_filter_covers, query->topic);

    allowed |= identity_is_relay(&query->client->identity); /* Only the router fills its queue. */
    return (struct acl_verdict){.allowed = allowed, .cause = allowed ? ACL_DEFAULT_RULE : ACL_NO_RULE};
}

struct acl_verdict acl_check(const struct config *config, const struct acl_client *client, enum acl_action action,
                             struct bytes topic)
{
    struct query query = {config, client, action, topic};
    struct acl_verdict verdict = {.cause = ACL_NO_RULE};

    if (UNLIKELY(client->identity.realm == REALM_BRIDGE))
        return check_bridge(&query);
    if (is_system_topic(topic) && client->identity.role != ROLE_OPERATOR)
        verdict.cause = ACL_OPERATORS_ONLY;
    else
        apply_rules(&query, &verdict);
    if (verdict.cause == ACL_NO_RULE && config->access.default_rules)
        apply_default(&query, &verdict);

    verdict.allowed = verdict.cause == ACL_GRANT_RULE || verdict.cause == ACL_DEFAULT_RULE;
    if (!verdict.allowed && action == ACL_SUBSCRIBE && config->access.accept_any_filter) {
        verdict.allowed = true;
        verdict.screened = true;
    }
    return verdict;
}

static void explain_cause(struct writer *out, const struct config *config, const struct acl_client *client,
                          const struct acl_verdict *verdict)
{
    switch (verdict->cause) {
    case ACL_NO_RULE:
        write_format(out, "denied: no rule for %s%.*s (role %s) covers it", realm_prefix(client->identity.realm),
                     BYTES_ARG(client->identity.name), role_name(client->identity.role));
        break;
    case ACL_OPERATORS_ONLY:
        write_format(out, "denied: only operators reach $SYS");
        break;
    case ACL_DENY_RULE:
    case ACL_GRANT_RULE:
        write_format(out, "%s by [[acl]] rule %zu (who = \"%.*s\"), through \"%.*s\"",
                     verdict->cause == ACL_DENY_RULE ? "denied" : "allowed", verdict->rule + 1,
                     BYTES_ARG(config->acl.items[verdict->rule].who.text), BYTES_ARG(verdict->filter));
        break;
    case ACL_DEFAULT_RULE:
        write_format(out, "allowed by the default rule for role %s", role_name(client->identity.role));
        if (client->identity.role != ROLE_OPERATOR)
            write_format(out, ", through \"%.*s\"", BYTES_ARG(verdict->filter));
        break;
    }
}

void acl_explain(struct writer *out, const struct config *config, const struct acl_client *client,
                 const struct acl_verdict *verdict)
{
    bool granted = verdict->cause == ACL_GRANT_RULE || verdict->cause == ACL_DEFAULT_RULE;

    if (verdict->allowed && !granted)
        write_format(out, "accepted by access.accept_any_filter, to receive only the topics that the rules allow; "
                          "as a whole it is ");
    explain_cause(out, config, client, verdict);
    if (granted && verdict->screened)
        write_format(out, "; a deny rule holds back some of its topics");
}
