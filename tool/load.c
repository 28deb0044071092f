#include "tool/load.h"

#include <stdio.h>
#include <sys/stat.h>

#include "config/envelope.h"
#include "image/pack.h"
#include "tool/files.h"
#include "tool/secret.h"
#include "tool/signing.h"

static struct file_input *file_input_of(struct input *input)
{
    return CONTAINER_OF(input, struct file_input, input);
}

static const char *read_file(struct input *input, const char *path, struct bytes *contents)
{
    struct file_input *files = file_input_of(input);

    return files_read(files->tool, files_join(files->tool, files->folder, path), contents);
}

static const char *ask_passphrase(struct input *input, const char *path)
{
    return secret_passphrase(file_input_of(input)->tool, path);
}

static void report(struct input *input, const struct input_message *message)
{
    struct file_input *files = file_input_of(input);
    const char *line = message->place.line > 0 ? tool_format(files->tool, ":%u", message->place.line) : "";

    tool_complain("%s%s: %s%s%s%s", files->subject, line, message->is_warning ? "warning: " : "", message->place.key,
                  *message->place.key ? ": " : "", message->cause);
    tool_complain("  %s", message->remedy);
}

struct file_input load_input(struct tool *tool, const char *folder, const char *subject)
{
    struct input input = {read_file,    ask_passphrase,       report,
                          &tool->arena, &tool->system.random, .unix_time_s = tool->system.env.unix_time_s};

    return (struct file_input){input, tool, folder, subject};
}

static struct bytes pack(struct tool *tool, const char *path, struct bytes text)
{
    struct file_input files = load_input(tool, files_folder_of(tool, path), path);
    struct bytes blob = pack_configuration(&files.input, text);

    if (files.input.errors > INPUT_MESSAGES_MAX)
        tool_complain("%s: there are more faults than these.", path);
    return blob;
}

/* A blob that does not open is left for the decoder to refuse. */
static bool sign(struct tool *tool, struct bytes *blob)
{
    const struct secret_key *key = signing_load_secret(tool, tool_flag(tool, FLAG_SIGN_KEY, ""));
    char memory[LOG_LINE_MAX];
    struct writer ignored = writer_of(memory, sizeof memory);
    struct envelope envelope;

    if (key && envelope_open(*blob, &envelope, &ignored))
        *blob = tool_require(envelope_sign(&tool->arena, &envelope, key));
    return key != NULL;
}

bool load_configuration(struct tool *tool, struct loaded *loaded)
{
    return load_configuration_at(tool, tool->invocation.operand, loaded);
}

bool load_configuration_at(struct tool *tool, const char *path, struct loaded *loaded)
{
    char memory[LOG_LINE_MAX];
    struct writer error = writer_of(memory, sizeof memory);
    const char *failure;
    struct stat status;

    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        path = files_join(tool, path, CONFIGURATION_FILE);
    *loaded = (struct loaded){.folder = files_folder_of(tool, path)};
    failure = files_read(tool, path, &loaded->blob);
    if (failure)
        return tool_refuse("Check the path. `keelmq init DIR` makes a configuration.", "cannot read %s: %s.", path,
                           failure);

    if (!bytes_start_with(loaded->blob, BYTES_OF(CONFIG_MAGIC)))
        loaded->blob = pack(tool, path, loaded->blob);
    if (loaded->blob.size == 0 || (tool_has_flag(tool, FLAG_SIGN_KEY) && !sign(tool, &loaded->blob)))
        return false;
    loaded->config = config_decode(&tool->system.heap, loaded->blob, &error);
    if (!loaded->config)
        tool_complain("%s: %s", path, writer_string(&error));
    return loaded->config != NULL;
}

void load_free(struct tool *tool, struct loaded *loaded)
{
    config_free(&tool->system.heap, loaded->config);
}

static void print_hex_line(const char *label, struct bytes value)
{
    char memory[LOG_LINE_MAX];
    struct writer hex = writer_of(memory, sizeof memory);

    write_hex(&hex, value);
    printf("config: %s %s\n", label, writer_string(&hex));
}

void load_print_fingerprint(const struct config *config)
{
    print_hex_line("fingerprint", BYTES(config->fingerprint, sizeof config->fingerprint));
    if (config->signer.size > 0)
        print_hex_line("signed by", config->signer);
}
