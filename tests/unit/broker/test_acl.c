#include "broker/acl.h"
#include "tests/unit/mqtt/reference.h"
#include "tests/unit/support/test.h"

#define TEXT(literal) {(const uint8_t *)(literal), sizeof(literal) - 1}

static const struct config_who whos[] = {
    {.kind = WHO_EVERYONE, .text = TEXT("*")},
    {.kind = WHO_ROLE, .role = ROLE_DEVICE},
    {.kind = WHO_ROLE, .role = ROLE_PLAIN},
    {.kind = WHO_REALM, .realm = REALM_CERTIFICATE, .pattern = TEXT("a*")},
    {.kind = WHO_REALM, .realm = REALM_LOGIN, .pattern = TEXT("b")},
    {.kind = WHO_REALM, .realm = REALM_ANONYMOUS},
};

static struct config config;

static struct acl_verdict ask(enum realm realm, enum role role, const char *name, const char *client_id,
                              enum acl_action action, const char *topic)
{
    struct identity identity = {realm, role, bytes_from_string(name)};
    struct acl_client client = acl_client_of(&config, identity, bytes_from_string(client_id));

    return acl_check(&config, &client, action, bytes_from_string(topic));
}

/* One rule, which grants `grant` and denies `deny`. */
static void set_rule(struct config_who who, const char *grant, const char *deny)
{
    static struct config_acl_rule rule;
    static struct bytes filters[2];

    filters[0] = bytes_from_string(grant);
    filters[1] = bytes_from_string(deny);
    rule = (struct config_acl_rule){who, {filters, 1}, {filters, 1}, {filters + 1, 1}};
    config_set_defaults(&config);
    config.acl = (struct config_acl_list){&rule, 1};
}

TEST(each_kind_of_client_has_its_own_topics)
{
    static const char *const topics[] = {"devices/n/x", "users/n", "addresses/n/x", "other", "$x", "$SYS/x"};
    static const struct {
        enum realm realm;
        enum role role;
        const char *allowed; /* for each topic */
    } cases[] = {
        {REALM_CERTIFICATE, ROLE_DEVICE, "y-----"},  {REALM_LOGIN, ROLE_DEVICE, "-y----"},
        {REALM_LOGIN, ROLE_PLAIN, "-y----"},         {REALM_ADDRESS, ROLE_PLAIN, "--y---"},
        {REALM_ANONYMOUS, ROLE_PLAIN, "------"},     {REALM_LOGIN, ROLE_SERVICE, "yyyy--"},
        {REALM_CERTIFICATE, ROLE_SERVICE, "yyyy--"}, {REALM_CERTIFICATE, ROLE_OPERATOR, "yyyyyy"},
    };

    config_set_defaults(&config);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        for (size_t t = 0; t < ARRAY_SIZE(topics); t++) {
            for (enum acl_action action = ACL_PUBLISH; action <= ACL_RECEIVE; action++)
                assert_int_equal(ask(cases[i].realm, cases[i].role, "n", "c", action, topics[t]).allowed,
                                 cases[i].allowed[t] == 'y');
        }
    }
    config.access.default_rules = false;
    assert_false(ask(REALM_CERTIFICATE, ROLE_OPERATOR, "n", "c", ACL_PUBLISH, "other").allowed);
}

TEST(a_name_never_widens_a_rule_or_disables_a_deny)
{
    static const struct {
        const char *grant;
        const char *deny;
        const char *name;
        const char *topic;
        bool allowed;
    } cases[] = {
        {"x/{id}/#", "-", "a", "x/a/b", true},        {"x/{id}/#", "-", "a/b", "x/a/b", false},
        {"x/{id}/#", "-", "+", "x/a/b", false},       {"x/{client}", "-", "#", "x/a", false},
        {"{client}/#", "-", "$x", "$x/a", false},     {"x/{client}", "-", "$x", "x/$x", true},
        {"${id}/#", "-", "SYS", "$SYS/a", false},     {"x/{id}-{client}", "-", "{id}", "x/{id}-{id}", true},
        {"#", "x/{id}/k", "a/b", "x/a/b/k", false},   {"#", "x/{id}/k", "a/b", "x/a/k", true},
        {"#", "x/{client}/k", "a#", "x/a/k", false},  {"#", "x/{client}/k", "#", "x/a/other", true},
        {"#", "x/{client}/#", "+/b", "x/a/b", false}, {"$x/#", "{client}/k", "$x", "$x/k", false},
        {"x/{other}", "-", "a", "x/{other}", true},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        set_rule(whos[0], cases[i].grant, cases[i].deny);
        if (ask(REALM_CERTIFICATE, ROLE_DEVICE, cases[i].name, cases[i].name, ACL_PUBLISH, cases[i].topic).allowed !=
            cases[i].allowed)
            fail_msg("case %zu", i);
    }
}

TEST(a_client_id_that_is_too_long_to_put_in_fails_closed)
{
    char topic[4000] = "x/";
    const char *client_id = topic + 2;

    for (size_t size = 1000; size < 3000; size += size < 1030 ? 1 : 500) {
        memset(topic + 2, 'c', size);
        set_rule(whos[0], "#", "x/{client}/#");
        assert_false(ask(REALM_CERTIFICATE, ROLE_DEVICE, "n", client_id, ACL_PUBLISH, topic).allowed);
        assert_true(ask(REALM_CERTIFICATE, ROLE_DEVICE, "n", client_id, ACL_PUBLISH, "y").allowed);
        set_rule(whos[0], "x/{client}", "-");
        assert_false(ask(REALM_CERTIFICATE, ROLE_DEVICE, "n", client_id, ACL_PUBLISH, "x/").allowed);
        assert_int_equal(ask(REALM_CERTIFICATE, ROLE_DEVICE, "n", client_id, ACL_PUBLISH, topic).allowed, size <= 1022);
    }
}

TEST(an_address_rule_is_for_its_network)
{
    struct config_who who = {.kind = WHO_REALM, .realm = REALM_ADDRESS};

    require(prefix_parse(BYTES_OF("10.0.0.0/24"), &who.network));
    set_rule(who, "lan/{id}", "-");
    assert_true(ask(REALM_ADDRESS, ROLE_PLAIN, "10.0.0.7", "c", ACL_PUBLISH, "lan/10.0.0.7").allowed);
    assert_false(ask(REALM_ADDRESS, ROLE_PLAIN, "10.0.1.7", "c", ACL_PUBLISH, "lan/10.0.1.7").allowed);
    assert_false(ask(REALM_LOGIN, ROLE_PLAIN, "10.0.0.7", "c", ACL_PUBLISH, "lan/10.0.0.7").allowed);
}

TEST(a_verdict_names_the_rule_that_decides)
{
    static const char *const cases[][2] = {
        {"x/a", "allowed by [[acl]] rule 1 (who = \"*\"), through \"x/#\""},
        {"x/+", "allowed by [[acl]] rule 1 (who = \"*\"), through \"x/#\"; a deny rule holds back some of its topics"},
        {"x/n", "denied by [[acl]] rule 1 (who = \"*\"), through \"x/{id}\""},
        {"devices/n", "allowed by the default rule for role device, through \"devices/{id}/#\""},
        {"y", "denied: no rule for cert:n (role device) covers it"},
        {"$SYS/#", "denied: only operators reach $SYS"},
    };
    struct acl_client client;

    set_rule(whos[0], "x/#", "x/{id}");
    client = acl_client_of(&config, (struct identity){REALM_CERTIFICATE, ROLE_DEVICE, BYTES_OF("n")}, NO_BYTES);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct acl_verdict verdict = acl_check(&config, &client, ACL_SUBSCRIBE, bytes_from_string(cases[i][0]));
        char memory[200];
        struct writer out = writer_of(memory, sizeof memory);

        acl_explain(&out, &config, &client, &verdict);
        assert_string_equal(writer_string(&out), cases[i][1]);
    }
}

/* The model. In a filter of `patterns`, the word "a" stands for {id} and "b" for {client}, if `placeholders`. */

#define RULES_MAX 80

struct model_rule {
    size_t who;
    bool placeholders;
    bool denies;
    struct topic_text patterns[3]; /* publish, subscribe, deny */
    struct topic_text written[3];
    struct bytes filters[3];
};

struct model {
    struct model_rule rules[RULES_MAX];
    struct config_acl_rule items[RULES_MAX];
    enum realm realm;
    enum role role;
    const char *name;
    const char *client_id;
};

static struct topic_text substitute(const struct model_rule *rule, size_t list, const char *id, const char *client)
{
    struct topic_text result;
    struct writer out = writer_of(result.text, sizeof result.text);

    for (const char *c = rule->patterns[list].text; *c; c++) {
        if (rule->placeholders && (*c == 'a' || *c == 'b'))
            write_format(&out, "%s", *c == 'a' ? id : client);
        else
            write_u8(&out, (uint8_t)*c);
    }
    writer_string(&out);
    return result;
}

static bool model_applies(const struct model *model, const struct model_rule *rule)
{
    bool applies[ARRAY_SIZE(whos)] = {
        true,
        model->role == ROLE_DEVICE,
        model->role == ROLE_PLAIN,
        model->realm == REALM_CERTIFICATE && model->name[0] == 'a',
        model->realm == REALM_LOGIN && strcmp(model->name, "b") == 0,
        model->realm == REALM_ANONYMOUS,
    };

    return applies[rule->who];
}

/* The filter as it counts for the model's client, or "" for none. */
static struct topic_text model_filter(const struct model *model, const struct model_rule *rule, size_t list)
{
    const char *pattern = rule->patterns[list].text;
    bool id_grants = !strpbrk(model->name, "/+#") && (rule->who >= 3 || model->realm == REALM_CERTIFICATE);
    struct topic_text filter = substitute(rule, list, model->name[0] == '#' ? "+" : model->name,
                                          model->client_id[0] == '#' ? "+" : model->client_id);

    if (!model_applies(model, rule) || (list == 2 && !rule->denies))
        return (struct topic_text){""};
    if (list < 2 && rule->placeholders &&
        ((strchr(pattern, 'a') && !id_grants) || (strchr(pattern, 'b') && strpbrk(model->client_id, "/+#")) ||
         (filter.text[0] == '$' && pattern[0] != '$')))
        return (struct topic_text){""};
    return filter;
}

static bool model_any_matches(const struct model *model, size_t list, const char *topic)
{
    for (size_t i = 0; i < config.acl.count; i++) {
        if (reference_matches(model_filter(model, &model->rules[i], list).text, topic))
            return true;
    }
    return false;
}

static bool model_allows(const struct model *model, size_t list, const char *topic)
{
    bool by_default = model->role == ROLE_OPERATOR || (model->role == ROLE_SERVICE && topic[0] != '$');

    return !model_any_matches(model, 2, topic) && (by_default || model_any_matches(model, list, topic));
}

static void make_model(struct model *model, struct fake_env *fake)
{
    static const char *const names[] = {"a", "b", "a/b", "+", "#", "$s"};

    config_set_defaults(&config);
    config.access.accept_any_filter = fake_env_pick(fake, 4) == 0;
    config.acl = (struct config_acl_list){model->items, fake_env_pick(fake, fake_env_pick(fake, 8) ? 6 : RULES_MAX)};
    for (size_t i = 0; i < config.acl.count; i++) {
        struct model_rule *rule = &model->rules[i];

        rule->who = fake_env_pick(fake, ARRAY_SIZE(whos));
        rule->placeholders = fake_env_pick(fake, 2);
        rule->denies = fake_env_pick(fake, (uint32_t)config.acl.count) == 0;
        for (size_t list = 0; list < 3; list++) {
            rule->patterns[list] = reference_random_filter(fake, 3);
            rule->written[list] = substitute(rule, list, "{id}", "{client}");
            rule->filters[list] = bytes_from_string(rule->written[list].text);
        }
        model->items[i] = (struct config_acl_rule){
            whos[rule->who], {rule->filters, 1}, {rule->filters + 1, 1}, {rule->filters + 2, rule->denies}};
    }
    model->realm = fake_env_pick(fake, REALM_ANONYMOUS + 1);
    model->role = fake_env_pick(fake, ROLE_COUNT);
    model->name = names[fake_env_pick(fake, ARRAY_SIZE(names))];
    model->client_id = names[fake_env_pick(fake, ARRAY_SIZE(names))];
}

static struct acl_verdict ask_as(const struct model *model, enum acl_action action, const char *topic)
{
    return ask(model->realm, model->role, model->name, model->client_id, action, topic);
}

TEST(verdicts_agree_with_a_naive_model)
{
    static struct fake_env fake;
    static struct model model;
    unsigned allowed = 0;

    fake_env_init(&fake, 1);
    for (int round = 0; round < 3000; round++) {
        struct topic_text filter = reference_random_filter(&fake, 3);
        struct acl_verdict subscription;

        make_model(&model, &fake);
        subscription = ask_as(&model, ACL_SUBSCRIBE, filter.text);
        if (!strpbrk(filter.text, "+#"))
            assert_int_equal(subscription.allowed,
                             config.access.accept_any_filter || model_allows(&model, 1, filter.text));

        for (int i = 0; i < 12; i++) {
            struct topic_text topic = reference_random_topic(&fake, 4);
            bool may_receive = model_allows(&model, 1, topic.text);

            assert_int_equal(ask_as(&model, ACL_PUBLISH, topic.text).allowed, model_allows(&model, 0, topic.text));
            assert_int_equal(ask_as(&model, ACL_RECEIVE, topic.text).allowed, may_receive);
            if (subscription.allowed && !subscription.screened && reference_matches(filter.text, topic.text))
                assert_true(may_receive);
            allowed += may_receive;
        }
    }
    assert_in_range(allowed, 5000, 30000);
}
