/* `keelmq config import-mosquitto`. */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "image/input.h"
#include "image/mosquitto.h"
#include "tool/certificates.h"
#include "tool/files.h"
#include "tool/load.h"

struct file_host {
    struct mosquitto_host host;
    struct tool *tool;
    const char *folder; /* of mosquitto.conf; absolute */
};

static struct file_host *file_host_of(struct mosquitto_host *host)
{
    return CONTAINER_OF(host, struct file_host, host);
}

static bool is_absent(const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}

/* A configuration that was copied from a server, or is mounted into a container, names places that are not here.
 * So the longest end of such a path is looked for beside it. Links are kept, as a renewal moves their targets. */
static const char *locate(struct mosquitto_host *host, const char *written)
{
    struct file_host *files = file_host_of(host);
    const char *path = files_join(files->tool, files->folder, written);

    for (const char *slash = strchr(written, '/'); is_absent(path) && slash; slash = strchr(slash + 1, '/')) {
        const char *beside = files_join(files->tool, files->folder, slash + strspn(slash, "/"));

        if (slash[strspn(slash, "/")] != '\0' && !is_absent(beside))
            return beside;
    }
    return path;
}

static const char *read_file(struct mosquitto_host *host, const char *path, struct bytes *contents)
{
    const char *failure = files_read(file_host_of(host)->tool, path, contents);

    if (!failure)
        printf("Read %s\n", path);
    return failure;
}

static const char *list_folder(struct mosquitto_host *host, const char *path, const char ***names, size_t *count)
{
    struct tool *tool = file_host_of(host)->tool;
    struct dirent **entries;
    int found = scandir(path, &entries, NULL, NULL);

    if (found < 0)
        return strerror(errno);
    *count = (size_t)found;
    *names = tool_alloc(tool, *count + 1, sizeof **names);
    for (size_t i = 0; i < *count; i++) {
        (*names)[i] = tool_format(tool, "%s", entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return NULL;
}

/* Prints the errors, or else the other notes, and returns how many there are. */
static size_t print_notes(struct tool *tool, const struct mosquitto_note *note, bool errors)
{
    size_t count = 0;

    for (; note; note = note->next) {
        const char *line = note->place.line > 0 ? tool_format(tool, ":%u", note->place.line) : "";

        if (note->is_error != errors)
            continue;
        count++;
        if (!errors || count <= INPUT_MESSAGES_MAX)
            tool_complain("%s%s: %s", note->place.file, line, note->text);
    }
    return count;
}

static enum exit_code finish(struct tool *tool, const struct mosquitto_result *result, const char *folder)
{
    const char *path = files_join(tool, folder, CONFIGURATION_FILE);
    size_t notes;
    struct loaded loaded;

    fflush(stdout);
    notes = print_notes(tool, result->notes, false);
    printf("Made %s. Listeners: %zu, logins: %zu, rules: %zu. Not carried over as written: %zu%s.\n", path,
           result->listeners, result->users, result->rules, notes, notes > 0 ? ", listed above" : "");
    fflush(stdout);
    if (!load_configuration_at(tool, path, &loaded)) {
        tool_refuse("Mend that, and run `keelmq config check`.", "%s cannot serve yet.", path);
        return EXIT_FAILED;
    }
    load_print_fingerprint(loaded.config);
    load_free(tool, &loaded);
    printf("Try it:   keelmq serve %s\n", tool_quote(tool, path));
    return EXIT_DONE;
}

static enum exit_code import(struct file_host *files, const char *path)
{
    struct tool *tool = files->tool;
    const char *folder = tool_flag(tool, FLAG_OUTPUT_FOLDER, NULL);
    struct mosquitto_result result = mosquitto_import(&files->host, path);
    enum exit_code code;

    fflush(stdout);
    if (print_notes(tool, result.notes, true) > 0) {
        tool_complain("Nothing was written.");
        return EXIT_FAILED;
    }
    if (result.listeners == 0) {
        print_notes(tool, result.notes, false);
        tool_refuse("The lines above say why. Nothing was written.", "no listener of %s can be carried over.", path);
        return EXIT_FAILED;
    }
    code = certificates_make_folder(tool, folder, tool_require(result.configuration));
    return code == EXIT_DONE ? finish(tool, &result, folder) : code;
}

enum exit_code config_import_mosquitto_run(struct tool *tool)
{
    const char *path = tool->invocation.operand;
    struct words networks = tool->invocation.values[FLAG_ALLOW_FROM];
    struct prefix *allow_from = tool_alloc(tool, networks.count + 1, sizeof *allow_from);
    struct file_host files = {
        .host = {locate, read_file, list_folder, &tool->arena, allow_from, networks.count},
        .tool = tool,
        .folder = realpath(files_folder_of(tool, path), tool_alloc(tool, PATH_MAX, 1)) ?: ".",
    };

    for (size_t i = 0; i < networks.count; i++) {
        if (!prefix_parse(bytes_from_string(networks.items[i]), &allow_from[i]))
            return command_misused(tool, "--allow-from takes one network, such as 192.168.1.0/24, not `%s`.",
                                   networks.items[i]);
    }
    return import(&files, path);
}
