/* `refusals`. */
#include "admin/commands.h"
#include "base/text.h"

static bool contains(struct bytes text, struct bytes wanted)
{
    return wanted.size == 0 || text_find(text, wanted) < text.size;
}

static bool mentions(const struct refused_client *client, struct bytes wanted)
{
    bool found = contains(bytes_from_string(endpoint_text(&client->peer).text), wanted) ||
                 contains(bytes_from_string(client->cause), wanted);

    for (enum refusal_text text = 0; text < REFUSAL_TEXTS; text++)
        found |= contains(client->texts[text], wanted);
    return found;
}

static void write_row(struct writer *out, const struct refused_client *client)
{
    static const char *const keys[REFUSAL_TEXTS] = {
        [REFUSAL_NAME] = "name",     [REFUSAL_SUBJECT] = "subject", [REFUSAL_VERSIONS] = "versions",
        [REFUSAL_SUITES] = "suites", [REFUSAL_REASON] = "reason",
    };

    json_begin_object(out, NULL);
    json_date(out, "time", client->unix_time_s);
    json_string(out, "address", endpoint_text(&client->peer).text);
    json_unsigned(out, "count", client->count);
    json_date(out, "first_time", client->first_unix_time_s);
    json_string(out, "cause", client->cause);
    for (enum refusal_text text = 0; text < REFUSAL_TEXTS; text++) {
        if (client->texts[text].size > 0)
            json_bytes(out, keys[text], client->texts[text]);
        else
            json_null(out, keys[text]);
    }
    json_end_object(out);
}

static void run_refusals(struct request *request)
{
    struct bytes wanted = request->words.count > 0 ? request->words.items[0] : NO_BYTES;
    struct refused_client client = {.serial = UINT64_MAX};
    struct writer *out = &request->out;
    uint8_t room[REFUSAL_ROOM_BYTES];
    size_t rows = 0;

    if (!request_number_option(request, "--after", UINT64_MAX, &client.serial))
        return;
    json_date(out, "time", request->admin->env->unix_time_s);
    json_begin_array(out, "refusals");
    while (!request_page_is_full(request, rows) &&
           refusals_read(&request->admin->host->refusals, client.serial, &client, room)) {
        if (mentions(&client, wanted)) {
            write_row(out, &client);
            rows++;
        }
    }
    json_end_array(out);
    if (request_page_is_full(request, rows))
        json_format(out, "next", "%llu", (unsigned long long)client.serial);
    else
        json_null(out, "next");
    request_finish(request);
}

const struct command refusal_commands[] = {
    {"refusals", "[TEXT] [--after CURSOR]", "why clients were turned away, the latest first", .most_words = 1,
     .run = run_refusals},
    {0},
};
