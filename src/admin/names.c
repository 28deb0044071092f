#include "admin/names.h"

#include "base/utf8.h"

static enum realm take_realm(struct bytes *word, bool *is_bare)
{
    *is_bare = false;
    for (enum realm realm = REALM_CERTIFICATE; realm < REALM_ANONYMOUS; realm++) {
        struct bytes prefix = bytes_from_string(realm_prefix(realm));

        if (bytes_start_with(*word, prefix)) {
            *word = bytes_after(*word, prefix.size);
            return realm;
        }
    }
    *is_bare = !bytes_equal(*word, BYTES_OF("anonymous"));
    return *is_bare ? REALM_CERTIFICATE : REALM_ANONYMOUS;
}

/* Returns what is wrong with it, or NULL. */
static const char *read_name(const struct config *config, struct bytes word, struct name *out)
{
    struct address_text canonical;
    struct address address;
    bool is_bare;

    out->realm = take_realm(&word, &is_bare);
    if (out->realm == REALM_ADDRESS) {
        if (!address_parse(word, &address))
            return "needs one IP address, with no prefix length";
        canonical = address_text(&address);
        word = bytes_from_string(canonical.text);
    }
    if (word.size == 0 || word.size > IDENTITY_NAME_MAX || !utf8_is_text(word))
        return "is no name, which has 1 to 255 bytes of UTF-8";
    if (is_bare && config_find_user(config, word))
        return "is also an account. Put user: or cert: in front of it";
    if (is_bare && address_parse(word, &address))
        return "is an address. Put ip: or cert: in front of it";
    out->size = word.size;
    bytes_copy(out->memory, word);
    return NULL;
}

bool name_parse(struct request *request, struct bytes word, struct name *out)
{
    const struct policy *policy = &request_revision(request)->policy;
    const char *problem = read_name(&policy->config, word, out);

    if (problem)
        request_fail(request, "usage", "\"%.*s\" %s.", BYTES_ARG(bytes_first(word, WORD_QUOTED_MAX)), problem);
    else
        out->digest = access_name_digest(&policy->key, out->realm, name_bytes(out));
    return !problem;
}

void request_finish_page(struct request *request, bool has_more, uint64_t next)
{
    json_end_array(&request->out);
    if (has_more)
        json_format(&request->out, "next", "%llu", (unsigned long long)next);
    else
        json_null(&request->out, "next");
    request_finish(request);
}
