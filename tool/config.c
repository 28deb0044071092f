/* `keelmq config ...` */
#include <stdio.h>

#include "config/blob.h"
#include "image/describe.h"
#include "image/question.h"
#include "tool/files.h"
#include "tool/load.h"

#define DESCRIPTION_SIZE (128 * KIB) /* holds the schema, or a configuration's keys without their values */
#define ESCAPE_SIZE      6           /* what a byte of a value can become: \u0001 */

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

static enum exit_code parse_question(struct tool *tool, struct question *question)
{
    *question = (struct question){
        .client = bytes_from_string(tool_flag(tool, FLAG_AS, "")),
        .client_id = bytes_from_string(tool_flag(tool, FLAG_CLIENT, "")),
        .is_plain = tool_has_flag(tool, FLAG_PLAIN),
        .action = tool_has_flag(tool, FLAG_PUBLISH) ? ACL_PUBLISH : ACL_SUBSCRIBE,
        .topic = bytes_from_string(tool_flag(tool, FLAG_PUBLISH, tool_flag(tool, FLAG_SUBSCRIBE, ""))),
    };
    if (tool_has_flag(tool, FLAG_PUBLISH) == tool_has_flag(tool, FLAG_SUBSCRIBE))
        return command_misused(tool, "--as needs either --publish or --subscribe.");

    switch (question_parse(question)) {
    case QUESTION_SOUND:
        break;
    case QUESTION_BAD_CLIENT:
        return command_misused(tool, "--as takes NAME, cert:NAME, user:NAME, ip:ADDRESS or anonymous.");
    case QUESTION_PLAIN_CERTIFICATE:
        return command_misused(tool, "a client with a certificate uses TLS; write --as user:NAME with --plain.");
    case QUESTION_BAD_TEXT:
        return command_misused(tool, "a topic is UTF-8, of at most %d bytes.", UINT16_MAX);
    case QUESTION_BAD_TOPIC:
        return command_misused(tool, "--publish takes a topic with no + or #.");
    case QUESTION_BAD_FILTER:
        return command_misused(tool, "`%.*s` is not a valid topic filter.", BYTES_ARG(question->topic));
    }
    return EXIT_DONE;
}

static enum exit_code answer(struct tool *tool, const struct config *config, const struct question *question)
{
    struct writer sentence = new_writer(tool, QUESTION_ANSWER_MAX);
    struct acl_verdict verdict;

    if (!question_answer(question, config, &verdict, &sentence)) {
        tool_refuse("Add it with `keelmq user add`.", "there is no user \"%.*s\".", BYTES_ARG(question->who.pattern));
        return EXIT_FAILED;
    }
    puts(writer_string(&sentence));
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
