/* `keelmq config ...` */
#include <stdio.h>

#include "base/utf8.h"
#include "broker/acl.h"
#include "config/blob.h"
#include "image/describe.h"
#include "mqtt/topic.h"
#include "tool/files.h"
#include "tool/load.h"

#define DESCRIPTION_SIZE (128 * KIB) /* holds the schema, or a configuration's keys without their values */
#define ESCAPE_SIZE      6           /* what a byte of a value can become: \u0001 */

/* What --as and its companions ask. */
struct question {
    struct config_who who;
    enum acl_action action;
    struct bytes topic;
};

static struct writer new_writer(struct tool *tool, size_t capacity)
{
    return writer_of(tool_alloc(tool, capacity, 1), capacity);
}

static enum exit_code print_text(const struct writer *text)
{
    if (text->failed) {
        tool_refuse("Free some, and try again.", "there is not enough memory.");
        return EXIT_FAILED;
    }
    fwrite(text->data, 1, text->size, stdout);
    return EXIT_DONE;
}

static enum exit_code parse_topic(struct tool *tool, struct question *question)
{
    struct mqtt_filter filter;

    if (tool_has_flag(tool, FLAG_PUBLISH) == tool_has_flag(tool, FLAG_SUBSCRIBE))
        return command_misused(tool, "--as needs either --publish or --subscribe.");
    question->action = tool_has_flag(tool, FLAG_PUBLISH) ? ACL_PUBLISH : ACL_SUBSCRIBE;
    question->topic = bytes_from_string(tool_flag(tool, FLAG_PUBLISH, tool_flag(tool, FLAG_SUBSCRIBE, "")));
    if (!utf8_is_text(question->topic) || question->topic.size > UINT16_MAX)
        return command_misused(tool, "a topic is UTF-8, of at most %d bytes.", UINT16_MAX);
    if (question->action == ACL_PUBLISH)
        return mqtt_topic_is_valid(question->topic) ? EXIT_DONE
                                                    : command_misused(tool, "--publish takes a topic with no + or #.");
    if (!mqtt_filter_parse(question->topic, &filter))
        return command_misused(tool, "`%.*s` is not a valid topic filter.", BYTES_ARG(question->topic));
    question->topic = filter.topics;
    return EXIT_DONE;
}

static enum exit_code parse_question(struct tool *tool, struct question *question)
{
    struct bytes name = bytes_from_string(tool_flag(tool, FLAG_AS, ""));
    struct config_who *who = &question->who;
    bool is_parsed = config_parse_who(name, who);

    /* In a rule, "operator" is a role. Here it is one client: the certificate of that name. */
    if (!bytes_contain(name, ':') && who->kind != WHO_REALM)
        *who = (struct config_who){.kind = WHO_REALM, .realm = REALM_CERTIFICATE, .pattern = name};
    if (!is_parsed || who->kind != WHO_REALM || !utf8_is_text(name) || who->pattern.size > IDENTITY_NAME_MAX ||
        (who->realm == REALM_ADDRESS && bytes_contain(name, '/')))
        return command_misused(tool, "--as takes NAME, cert:NAME, user:NAME, ip:ADDRESS or anonymous.");
    if (who->realm == REALM_CERTIFICATE && tool_has_flag(tool, FLAG_PLAIN))
        return command_misused(tool, "a client with a certificate uses TLS; write --as user:NAME with --plain.");
    return parse_topic(tool, question);
}

static bool identify(struct tool *tool, const struct config *config, const struct config_who *who,
                     struct identity *identity)
{
    const struct config_user *user = config_find_user(config, who->pattern);

    *identity = (struct identity){who->realm, ROLE_PLAIN, who->pattern};
    switch (who->realm) {
    case REALM_CERTIFICATE:
        identity->role = config_certificate_role(config, who->pattern);
        break;
    case REALM_LOGIN:
        if (!user)
            return tool_refuse("Add it with `keelmq user add`.", "there is no user \"%.*s\".", BYTES_ARG(who->pattern));
        if (config->tls.password_login && !tool_has_flag(tool, FLAG_PLAIN))
            identity->role = user->role;
        break;
    case REALM_ADDRESS:
        identity->name = bytes_from_string(tool_format(tool, "%s", address_text(&who->network.address).text));
        break;
    default:
        identity->name = who->text;
        break;
    }
    return true;
}

static enum exit_code answer(struct tool *tool, const struct config *config, const struct question *question)
{
    struct writer explanation = new_writer(tool, DESCRIPTION_SIZE);
    struct identity identity;
    struct acl_client client;
    struct acl_verdict verdict;

    if (!identify(tool, config, &question->who, &identity))
        return EXIT_FAILED;
    client = acl_client_of(config, identity, bytes_from_string(tool_flag(tool, FLAG_CLIENT, "")));
    verdict = acl_check(config, &client, question->action, question->topic);
    acl_explain(&explanation, config, &client, &verdict);
    printf("%s%.*s (role %s) %s %s to %.*s: %s\n", realm_prefix(identity.realm), BYTES_ARG(identity.name),
           role_name(identity.role), verdict.allowed ? "may" : "may not",
           question->action == ACL_PUBLISH ? "publish" : "subscribe", BYTES_ARG(question->topic),
           writer_string(&explanation));
    return verdict.allowed ? EXIT_DONE : EXIT_FAILED;
}

enum exit_code config_check_run(struct tool *tool)
{
    bool asks = tool_has_flag(tool, FLAG_AS);
    struct question question = {0};
    enum exit_code code = asks ? parse_question(tool, &question) : EXIT_DONE;
    struct loaded loaded;

    for (enum flag_id id = FLAG_PUBLISH; id <= FLAG_PLAIN && !asks; id++) {
        if (tool_has_flag(tool, id))
            return command_misused(tool, "%s needs --as.", flags[id].name);
    }
    if (code != EXIT_DONE)
        return code;
    if (!load_configuration(tool, &loaded))
        return EXIT_FAILED;
    load_print_fingerprint(loaded.config);
    if (asks)
        code = answer(tool, loaded.config, &question);
    load_free(tool, &loaded);
    return code;
}

/* A slip such as `-o server.key` must not cost a key. */
static bool may_replace(struct tool *tool, const char *path)
{
    struct bytes old = NO_BYTES;

    if (!files_is_regular(path) || files_read(tool, path, &old) || old.size == 0 ||
        bytes_start_with(old, BYTES_OF(CONFIG_MAGIC)))
        return true;
    return tool_refuse("Choose another name, or remove the file.", "%s exists, and is no packed configuration.", path);
}

enum exit_code config_pack_run(struct tool *tool)
{
    const char *path = tool_flag(tool, FLAG_OUTPUT, "");
    struct loaded loaded;
    bool written;

    if (!load_configuration(tool, &loaded))
        return EXIT_FAILED;
    written = may_replace(tool, path) && files_replace(tool, (struct new_file){path, loaded.blob, MODE_PRIVATE});
    if (written)
        load_print_fingerprint(loaded.config);
    load_free(tool, &loaded);
    return written ? EXIT_DONE : EXIT_FAILED;
}

enum exit_code config_show_run(struct tool *tool)
{
    struct loaded loaded;
    struct writer text;

    if (!load_configuration(tool, &loaded))
        return EXIT_FAILED;
    text = new_writer(tool, DESCRIPTION_SIZE + ESCAPE_SIZE * loaded.blob.size);
    describe_configuration(&text, loaded.config);
    load_free(tool, &loaded);
    return print_text(&text);
}

enum exit_code config_schema_run(struct tool *tool)
{
    struct writer text = new_writer(tool, DESCRIPTION_SIZE);

    if (tool_has_flag(tool, FLAG_MARKDOWN))
        describe_markdown(&text);
    else
        describe_json_schema(&text);
    return print_text(&text);
}
