/* `keelmq user add`. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/utf8.h"
#include "image/encoding.h"
#include "image/toml.h"
#include "tool/files.h"
#include "tool/load.h"
#include "tool/secret.h"

#define ENTRY_MAX (2 * IDENTITY_NAME_MAX + SECRET_HASH_MAX + 128)

/* The name becomes one level of the login's topics. */
static bool is_user_name(struct bytes name)
{
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] < ' ' || name.data[i] == ASCII_DELETE || bytes_contain(BYTES_OF("/+#"), name.data[i]))
            return false;
    }
    return name.size <= IDENTITY_NAME_MAX && utf8_is_text(name) && text_trim(name).size == name.size;
}

/* Reads the file as UTF-8, and makes sure that the user can be appended to it. */
static bool read_configuration(struct tool *tool, struct new_file *file, struct bytes name)
{
    const char *failure = files_read(tool, file->path, &file->contents);
    const struct toml_value *users;
    const struct toml_value *root;
    struct toml_error error;
    struct stat status;

    if (failure || stat(file->path, &status) != 0)
        return tool_refuse("Give --dir a folder made by `keelmq init`.", "cannot read %s: %s.", file->path,
                           failure ?: strerror(errno));
    file->mode = status.st_mode & ACCESSPERMS;
    file->contents = encoding_to_utf8(&tool->arena, file->contents);
    root = toml_parse(&tool->arena, file->contents, &error);
    if (!root)
        return tool_refuse(error.remedy, "%s:%u: %s", file->path, error.line, error.cause);

    users = toml_find(root, BYTES_OF("user"));
    if (users && (users->type != TOML_ARRAY || users->origin != TOML_HEADER))
        return tool_refuse("Start each user with [[user]].", "%s:%u: user: nothing can be appended to this form.",
                           file->path, users->line);
    for (const struct toml_value *user = users ? users->first : NULL; user; user = user->next) {
        const struct toml_value *known = toml_find(user, BYTES_OF("name"));

        if (known && bytes_equal(known->text, name))
            return tool_refuse("To change its password, remove that [[user]] and add it again.",
                               "%s:%u: user.name: \"%.*s\" already exists.", file->path, known->line, BYTES_ARG(name));
    }
    return true;
}

static struct bytes with_entry(struct tool *tool, struct bytes text, struct bytes name, struct bytes hash)
{
    const char *end = text_find(text, BYTES_OF("\r\n")) < text.size ? "\r\n" : "\n";
    struct writer out = writer_of(tool_alloc(tool, text.size + ENTRY_MAX, 1), text.size + ENTRY_MAX);

    write_bytes(&out, text);
    if (text.size > 0 && text.data[text.size - 1] != '\n')
        write_format(&out, "%s", end);
    write_format(&out, "%s[[user]]%sname = ", end, end);
    encoding_write_quoted(&out, name);
    write_format(&out, "%spassword_hash = \"%.*s\"%s", end, BYTES_ARG(hash), end);
    if (tool_has_flag(tool, FLAG_ROLE))
        write_format(&out, "role = \"%s\"%s", tool_flag(tool, FLAG_ROLE, ""), end);
    ASSERT(!out.failed);
    return writer_bytes(&out);
}

/* The lock keeps two commands from losing each other's user. It is on the folder, since the file is replaced. */
static bool append_user(struct tool *tool, const char *folder, struct new_file *file, struct bytes name,
                        struct bytes hash)
{
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool appended = false;

    if (lock < 0 || flock(lock, LOCK_EX) != 0) {
        tool_refuse("Check that the folder may be read.", "cannot lock %s: %s.", folder, strerror(errno));
    } else if (read_configuration(tool, file, name)) {
        file->contents = with_entry(tool, file->contents, name, hash);
        appended = files_replace(tool, *file);
    }
    if (lock >= 0)
        close(lock);
    return appended;
}

enum exit_code user_add_run(struct tool *tool)
{
    const char *name = tool->invocation.operand;
    const char *folder = tool_flag(tool, FLAG_DIR, ".");
    struct new_file file = {.path = files_join(tool, folder, CONFIGURATION_FILE)};
    const char *hash;

    if (!is_user_name(bytes_from_string(name)))
        return command_misused(tool,
                               "`%s` cannot name a user: use at most %d bytes of UTF-8, with no / + # or control "
                               "character, and no space at either end.",
                               name, IDENTITY_NAME_MAX);

    /* The file is also read first, so that nobody types a password in vain. */
    hash = read_configuration(tool, &file, bytes_from_string(name)) ? secret_read_and_hash_password(tool) : NULL;
    if (!hash || !append_user(tool, folder, &file, bytes_from_string(name), bytes_from_string(hash)))
        return EXIT_FAILED;

    printf("Added %s to %s. By default this login has the topics users/%s/#\n", name, file.path, name);
    if (strcmp(tool_flag(tool, FLAG_ROLE, ""), role_name(ROLE_SERVICE)) == 0)
        printf("Over TLS it is a service, and has all topics but those that start with $.\n");
    printf("It can log in where [plain] or tls.password_login allows, once the broker starts with this file.\n");
    return EXIT_DONE;
}
