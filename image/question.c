#include "image/question.h"

#include "base/utf8.h"
#include "mqtt/topic.h"

static enum question_fault parse_topic(struct question *question)
{
    struct mqtt_filter filter;

    if (!utf8_is_text(question->topic) || question->topic.size > UINT16_MAX)
        return QUESTION_BAD_TEXT;
    if (question->action == ACL_PUBLISH)
        return mqtt_topic_is_valid(question->topic) ? QUESTION_SOUND : QUESTION_BAD_TOPIC;
    if (!mqtt_filter_parse(question->topic, &filter))
        return QUESTION_BAD_FILTER;
    question->topic = filter.topics;
    return QUESTION_SOUND;
}

enum question_fault question_parse(struct question *question)
{
    struct bytes name = question->client;
    struct config_who *who = &question->who;
    bool is_parsed = config_parse_who(name, who);

    /* In a rule, "operator" is a role. Here it is one client: the certificate of that name. */
    if (!bytes_contain(name, ':') && who->kind != WHO_REALM)
        *who = (struct config_who){.kind = WHO_REALM, .realm = REALM_CERTIFICATE, .pattern = name};
    if (!is_parsed || who->kind != WHO_REALM || !utf8_is_text(name) || who->pattern.size > IDENTITY_NAME_MAX ||
        (who->realm == REALM_ADDRESS && bytes_contain(name, '/')))
        return QUESTION_BAD_CLIENT;
    if (who->realm == REALM_CERTIFICATE && question->is_plain)
        return QUESTION_PLAIN_CERTIFICATE;
    return parse_topic(question);
}

/* The name may point into `scratch`. */
static bool identify(const struct question *question, const struct config *config, struct address_text *scratch,
                     struct identity *identity)
{
    const struct config_who *who = &question->who;
    const struct config_user *user = config_find_user(config, who->pattern);

    *identity = (struct identity){who->realm, ROLE_PLAIN, who->pattern};
    switch (who->realm) {
    case REALM_CERTIFICATE:
        identity->role = config_certificate_role(config, who->pattern);
        return true;
    case REALM_LOGIN:
        if (user && config->tls.password_login && !question->is_plain)
            identity->role = user->role;
        return user != NULL;
    case REALM_ADDRESS:
        *scratch = address_text(&who->network.address);
        identity->name = bytes_from_string(scratch->text);
        return true;
    default:
        identity->name = who->text;
        return true;
    }
}

bool question_answer(const struct question *question, const struct config *config, struct acl_verdict *verdict,
                     struct writer *out)
{
    struct address_text scratch;
    struct identity identity;
    struct acl_client client;

    if (!identify(question, config, &scratch, &identity))
        return false;
    client = acl_client_of(config, identity, question->client_id);
    *verdict = acl_check(config, &client, question->action, question->topic);
    write_format(out, "%s%.*s (role %s) %s %s to %.*s: ", realm_prefix(identity.realm), BYTES_ARG(identity.name),
                 role_name(identity.role), verdict->allowed ? "may" : "may not",
                 question->action == ACL_PUBLISH ? "publish" : "subscribe", BYTES_ARG(question->topic));
    acl_explain(out, config, &client, verdict);
    return true;
}
