/* `keelmq key create`, and `keelmq config verify` */
#include "tool/signing.h"

#include <stdio.h>

#include "config/envelope.h"
#include "image/pem.h"
#include "image/signing_key.h"
#include "tool/files.h"
#include "tool/load.h"

#define NOWHERE ((struct input_place){0, ""})

const struct secret_key *signing_load_secret(struct tool *tool, const char *path)
{
    struct file_input files = load_input(tool, ".", "keelmq");
    struct secret_key *key = tool_alloc(tool, 1, sizeof *key);
    struct pki *pki = tool_open_pki(tool);
    bool is_read = signing_key_read_secret(&files.input, pki, NOWHERE, path, key);

    pki_close(pki);
    return is_read ? key : NULL;
}

const struct public_key *signing_load_public(struct tool *tool, const char *path)
{
    struct file_input files = load_input(tool, ".", "keelmq");
    struct public_key *key = tool_alloc(tool, 1, sizeof *key);
    struct pki *pki = tool_open_pki(tool);
    bool is_read = signing_key_read_public(&files.input, pki, NOWHERE, path, key);

    pki_close(pki);
    return is_read ? key : NULL;
}

static struct writer new_der(struct tool *tool)
{
    return writer_of(tool_alloc(tool, SIGNATURE_DER_MAX, 1), SIGNATURE_DER_MAX);
}

enum exit_code key_create_run(struct tool *tool)
{
    const char *name = tool->invocation.operand;
    const char *folder = tool_flag(tool, FLAG_DIR, ".");
    struct secret_key *secret = tool_alloc(tool, 1, sizeof *secret);
    struct writer secret_der = new_der(tool);
    struct writer public_der = new_der(tool);
    struct public_key public;
    struct new_file files[2];

    if (*name == '\0' || strchr(name, '/'))
        return command_misused(tool, "NAME is a file's name with no folder; --dir names the folder.");
    random_fill(&tool->system.random, secret->bytes, sizeof secret->bytes);
    if (!signature_public_key(secret, &public)) {
        tool_refuse("Free some, and try again.", "there is not enough memory.");
        return EXIT_FAILED;
    }
    signature_write_secret_der(&secret_der, secret);
    signature_write_public_der(&public_der, &public);

    files[0] = (struct new_file){files_join(tool, folder, tool_format(tool, "%s.key", name)),
                                 tool_require(pem_encode(&tool->arena, "PRIVATE KEY", writer_bytes(&secret_der))),
                                 MODE_PRIVATE};
    files[1] =
        (struct new_file){files_join(tool, folder, tool_format(tool, "%s.pub", name)),
                          tool_require(pem_encode(&tool->arena, "PUBLIC KEY", writer_bytes(&public_der))), MODE_PUBLIC};
    if (!files_create(folder, files, ARRAY_SIZE(files)))
        return EXIT_FAILED;
    printf("Wrote %s, which signs and must stay secret, and %s, which verifies.\n", files[0].path, files[1].path);
    return EXIT_DONE;
}

static bool check_signer(struct tool *tool, const struct config *config)
{
    const struct public_key *key = signing_load_public(tool, tool_flag(tool, FLAG_KEY, ""));
    char memory[LOG_LINE_MAX];
    struct writer error = writer_of(memory, sizeof memory);

    if (!key)
        return false;
    if (envelope_check_signer(config->signer, BYTES(key->bytes, sizeof key->bytes), &error))
        return true;
    tool_complain("%s: %s", tool->invocation.operand, writer_string(&error));
    return false;
}

enum exit_code config_verify_run(struct tool *tool)
{
    struct loaded loaded;
    bool holds;

    if (!load_configuration(tool, &loaded))
        return EXIT_FAILED;
    holds = !tool_has_flag(tool, FLAG_KEY) || check_signer(tool, loaded.config);
    if (holds) {
        load_print_fingerprint(loaded.config);
        if (loaded.config->signer.size == 0)
            printf("config: not signed\n");
    }
    load_free(tool, &loaded);
    return holds ? EXIT_DONE : EXIT_FAILED;
}
