#include "admin/search.h"

#define CURSOR_BY_CLIENT_ID (UINT64_C(1) << 32)

bool search_begin(struct search *search, struct request *request)
{
    uint64_t cursor = 0;

    if (!request_number_option(request, "--after", 2 * CURSOR_BY_CLIENT_ID - 1, &cursor))
        return false;
    search->name = request->words.count > 0 ? request->words.items[0] : BYTES_OF("*");
    search->has_client_id = request_option(request, "--client-id", &search->client_id);
    search->has_found = request_option(request, "--after", NULL);
    search->is_by_client_id = cursor >= CURSOR_BY_CLIENT_ID;
    search->cursor = (uint32_t)cursor;
    return true;
}

static bool fits(const struct search *search, struct bytes wanted, struct bytes name)
{
    return search->is_pattern ? config_pattern_matches(wanted, name) : bytes_equal(wanted, name);
}

static bool fits_identity(const struct search *search, const struct identity *identity)
{
    struct bytes prefix = bytes_from_string(realm_prefix(identity->realm));

    if (prefix.size > 0 && bytes_start_with(search->name, prefix))
        return fits(search, bytes_after(search->name, prefix.size), identity->name);
    for (enum realm realm = REALM_CERTIFICATE; realm <= REALM_LAST; realm++) {
        if (realm != REALM_ANONYMOUS && bytes_start_with(search->name, bytes_from_string(realm_prefix(realm))))
            return false;
    }
    return fits(search, search->name, identity->name);
}

/* An identity counts as found even if none of its sessions is wanted. */
static bool matches(struct search *search, const struct session_view *view)
{
    bool is_named = !search->is_by_client_id && fits_identity(search, &view->identity);

    if (!is_named && (search->is_by_client_id || search->is_pattern))
        is_named = fits(search, search->name, view->client_id);
    search->has_found |= is_named;
    return is_named && (view->is_online || !search->is_online_only) &&
           (!search->has_client_id || bytes_equal(search->client_id, view->client_id));
}

struct session *search_next(struct search *search, struct broker *broker, const struct session *after)
{
    struct session *session = after ? survey_next_session(after) : survey_first_session(broker, search->cursor);

    for (; session; session = survey_next_session(session)) {
        struct session_view view = survey_session(session);

        if (matches(search, &view))
            break;
    }
    return session;
}

bool search_advance(struct search *search, struct broker *broker)
{
    search->cursor = survey_next_cursor(broker, search->cursor);
    if (search->cursor != 0)
        return true;
    if (search->has_found || search->is_pattern || search->is_by_client_id)
        return false;
    search->is_by_client_id = true;
    return true;
}

void search_write_cursor(struct writer *out, const struct search *search)
{
    uint64_t cursor = search->cursor | (search->is_by_client_id ? CURSOR_BY_CLIENT_ID : 0);

    json_format(out, "next", "%llu", (unsigned long long)cursor);
}

void search_fail(const struct search *search, struct request *request)
{
    request_fail(request, "not_found", "no %s has the name or client id \"%.*s\"%s; `%s` lists them",
                 search->is_online_only ? "connected client" : "session",
                 BYTES_ARG(bytes_first(search->name, WORD_QUOTED_MAX)),
                 search->has_client_id ? " and that --client-id" : "", search->is_online_only ? "clients" : "sessions");
}
