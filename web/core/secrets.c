/* The calls that stand for `keelmq init` and `keelmq user add`. */
#include "base/utf8.h"
#include "crypto/password.h"
#include "image/folder.h"
#include "web/core/call.h"

#define HOSTS_MAX    256
#define PASSWORD_MAX 1024 /* as the tool takes */

static bool read_hosts(struct call *call, const char *hosts[HOSTS_MAX], size_t *count)
{
    for (*count = 0; call->arguments.left > 0; ++*count) {
        if (*count == HOSTS_MAX)
            return input_refuse(&call->input, NOWHERE, "Use a wildcard, such as *.example.org.",
                                "there are more than %d names.", HOSTS_MAX);
        hosts[*count] = call_next_string(call);
        if (!folder_is_host(hosts[*count]))
            return input_refuse(&call->input, NOWHERE, "Write one DNS name or IP address, with no port.",
                                "\"%.80s\" cannot name the server.", hosts[*count]);
    }
    return true;
}

static void write_folder(struct writer *out, const struct folder *folder)
{
    json_begin_array(out, NULL);
    for (const struct folder_file *file = folder->files; file < folder->files + folder->count; file++) {
        json_begin_object(out, NULL);
        json_string(out, "name", file->name);
        json_bytes(out, "text", file->contents);
        json_bool(out, "private", file->is_private);
        json_end_object(out);
    }
    json_end_array(out);
}

bool call_make_folder(struct call *call)
{
    struct input *input = &call->input;
    struct folder_maker maker = {input->arena, NULL, input->random, input->unix_time_s, FOLDER_DEFAULT_DAYS};
    const char *hosts[HOSTS_MAX];
    struct folder folder;
    size_t count;
    bool is_made;

    if (!read_hosts(call, hosts, &count))
        return false;
    maker.pki = pki_open(input->arena, input->random);
    is_made = maker.pki && folder_make(&folder, &maker, folder_hosts_or_local(hosts, count),
                                       bytes_from_string(folder_first_configuration));
    pki_close(maker.pki);
    if (is_made)
        write_folder(&call->value, &folder);
    return is_made;
}

bool call_hash_password(struct call *call)
{
    struct bytes password = call_next_bytes(call);
    struct writer hash = call_new_text(call);

    if (password.size == 0)
        return input_refuse(&call->input, NOWHERE, "Type one.", "the password is empty.");
    if (password.size > PASSWORD_MAX || !utf8_is_text(password))
        return input_refuse(&call->input, NOWHERE, "Type another.", "the password has a NUL, or more than %d bytes.",
                            PASSWORD_MAX);
    if (!password_hash(&hash, password, PASSWORD_ITERATIONS, call->input.random))
        return false;
    json_bytes(&call->value, NULL, writer_bytes(&hash));
    return true;
}
