/* The calls that stand for `keelmq config check` and `keelmq image build`. */
#include "config/envelope.h"
#include "image/iso.h"
#include "image/pack.h"
#include "image/question.h"
#include "image/release.h"
#include "image/signing_key.h"
#include "web/core/call.h"

static bool sign(struct call *call, const char *path, struct bytes *blob)
{
    struct input *input = &call->input;
    struct pki *pki = pki_open(input->arena, input->random);
    struct writer unheard = call_new_text(call);
    struct envelope envelope;
    struct secret_key key;
    bool is_read;

    call->blamed_file = path;
    is_read = pki && signing_key_read_secret(input, pki, NOWHERE, path, &key);
    call->blamed_file = NULL;
    pki_close(pki);
    if (is_read && envelope_open(*blob, &envelope, &unheard))
        *blob = envelope_sign(input->arena, &envelope, &key);
    wipe(&key, sizeof key);
    return is_read;
}

/* Takes the TOML and the signing key's path. The caller frees the result, which is NULL on failure. */
static struct config *pack(struct call *call, struct bytes *blob)
{
    struct bytes toml = call_next_bytes(call);
    const char *key_path = call_next_string(call);
    struct writer error = call_new_text(call);
    struct config *config;

    /* The key is read even if there is no blob, so that its faults show beside the others. */
    *blob = pack_configuration(&call->input, toml);
    if ((*key_path && !sign(call, key_path, blob)) || blob->size == 0)
        return NULL;
    config = config_decode(call->input.arena->heap, *blob, &error);
    if (!config)
        input_refuse(&call->input, NOWHERE, "Nothing was made.", "%s", writer_string(&error));
    return config;
}

static void write_packed(struct writer *out, const struct config *config, struct bytes blob)
{
    json_begin_object(out, NULL);
    json_hex(out, "fingerprint", BYTES(config->fingerprint, sizeof config->fingerprint));
    if (config->signer.size > 0)
        json_hex(out, "signer", config->signer);
    json_unsigned(out, "blobSize", blob.size);
    json_end_object(out);
}

bool call_check(struct call *call)
{
    struct config *config = pack(call, &call->attachment);

    if (!config)
        return false;
    write_packed(&call->value, config, call->attachment);
    config_free(call->input.arena->heap, config);
    return true;
}

/* The attachment is the blob, and then the ISO. */
static bool attach_iso(struct call *call, const struct config *config, struct bytes blob, struct bytes template)
{
    uint8_t *both = arena_alloc(call->input.arena, blob.size + template.size, 1);
    struct writer cause = call_new_text(call);

    if (!both)
        return false;
    bytes_copy(both, blob);
    bytes_copy(both + blob.size, template);
    call->attachment = BYTES(both, blob.size + template.size);
    return iso_configure(both + blob.size, template.size, blob, config, &cause) ||
           input_refuse(&call->input, NOWHERE, "Nothing was made.",
                        "cannot put the configuration into the template: %s.", writer_string(&cause));
}

bool call_build_iso(struct call *call)
{
    struct bytes blob;
    struct config *config = pack(call, &blob);
    bool is_built = config && attach_iso(call, config, blob, call_next_bytes(call));

    if (is_built)
        write_packed(&call->value, config, blob);
    config_free(call->input.arena->heap, config);
    return is_built;
}

bool call_check_without_files(struct call *call)
{
    struct config config;

    json_null(&call->value, NULL);
    return pack_without_files(&call->input, call_next_bytes(call), &config);
}

static bool read_question(struct call *call, struct question *question)
{
    static const struct {
        const char *cause;
        const char *remedy;
    } faults[] = {
        [QUESTION_BAD_CLIENT] = {"this names no one client.",
                                 "Write NAME, cert:NAME, user:NAME, ip:ADDRESS or anonymous."},
        [QUESTION_PLAIN_CERTIFICATE] = {"a client with a certificate uses TLS.", "Write user:NAME for one without."},
        [QUESTION_BAD_TEXT] = {"this is not a topic.", "Write at most 65535 bytes of UTF-8."},
        [QUESTION_BAD_TOPIC] = {"this is not a topic to publish to.", "Write one with no + or #."},
        [QUESTION_BAD_FILTER] = {"this is not a valid topic filter.", "Write + as a whole level, and # as the last."},
    };
    enum question_fault fault;

    question->client = call_next_bytes(call);
    question->client_id = call_next_bytes(call);
    question->is_plain = bytes_equal(call_next_bytes(call), BYTES_OF("plain"));
    question->action = bytes_equal(call_next_bytes(call), BYTES_OF("publish")) ? ACL_PUBLISH : ACL_SUBSCRIBE;
    question->topic = call_next_bytes(call);
    fault = question_parse(question);
    return fault == QUESTION_SOUND ||
           input_refuse(&call->input, NOWHERE, faults[fault].remedy, "%s", faults[fault].cause);
}

bool call_ask(struct call *call)
{
    struct writer sentence = writer_of(arena_alloc(call->input.arena, QUESTION_ANSWER_MAX, 1), QUESTION_ANSWER_MAX);
    struct writer *out = &call->value;
    struct question question = {0};
    struct acl_verdict verdict;
    struct config config;

    if (!sentence.data || !pack_without_files(&call->input, call_next_bytes(call), &config) ||
        !read_question(call, &question))
        return false;
    if (!question_answer(&question, &config, &verdict, &sentence))
        return input_refuse(&call->input, NOWHERE, "Add it to the users.", "there is no user \"%.*s\".",
                            BYTES_ARG(question.who.pattern));
    json_begin_object(out, NULL);
    json_bool(out, "allowed", verdict.allowed);
    json_bytes(out, "text", writer_bytes(&sentence));
    if (verdict.cause == ACL_DENY_RULE || verdict.cause == ACL_GRANT_RULE)
        json_unsigned(out, "rule", verdict.rule);
    json_end_object(out);
    return true;
}

bool call_check_release(struct call *call)
{
    static const char *const part_names[RELEASE_PARTS] = {
        [RELEASE_KEY] = "key", [RELEASE_SIGNATURE] = "signature", [RELEASE_SUMS] = "sums", [RELEASE_FILE] = "file"};
    struct writer cause = call_new_text(call);
    struct writer *out = &call->value;
    struct bytes parts[RELEASE_PARTS];
    struct release_verdict verdict;

    for (size_t i = 0; i < RELEASE_PARTS; i++)
        parts[i] = call_next_bytes(call);
    if (!release_check(call->input.arena, parts, &verdict, &cause)) {
        call->blamed_file = part_names[verdict.at_fault];
        return input_refuse(&call->input, NOWHERE, verdict.remedy, "%s.", writer_string(&cause));
    }
    json_begin_object(out, NULL);
    json_bytes(out, "name", verdict.name);
    json_bytes(out, "comment", verdict.comment);
    json_format(out, "keyId", "%016llX", (unsigned long long)verdict.key_id);
    json_end_object(out);
    return true;
}
