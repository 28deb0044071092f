/* `backup`: a consistent copy of the database, a piece at a time. Each piece is a result's attachment. */
#include "admin/commands.h"
#include "admin/stored.h"
#include "store/download.h"

/* While the copy is being made, an empty page goes out each second. */
#define POLL_INTERVAL_MS 20
#define POLLS_PER_PAGE   50

struct backup_place {
    struct download download;
    uint64_t offset;
};

struct backup_state {
    struct backup_place place;
    unsigned polls;
};

static void send_page(struct request *request, struct bytes piece)
{
    struct backup_place *place = &((struct backup_state *)request->state)->place;
    struct writer *out = &request->out;

    json_unsigned(out, "offset", place->offset);
    if (place->download.size > 0) {
        json_unsigned(out, "size_bytes", place->download.size);
        json_date(out, "time", place->download.unix_time_s);
    }
    place->offset += piece.size;
    stored_write_cursor(request, BYTES(place, sizeof *place), piece.size > 0 && place->offset == place->download.size);
    request_finish_with(request, piece);
}

static void take_piece(struct store_call *call, enum call_result result, struct bytes reply)
{
    struct request *request = stored_take_reply(call, result, reply);

    if (request)
        send_page(request, reply);
}

static void take_progress(struct store_call *call, enum call_result result, struct bytes reply);

static void ask(struct request *request)
{
    const struct backup_place *place = &((struct backup_state *)request->state)->place;
    struct download_piece piece = {place->download.commits, place->download.size, place->offset};

    if (piece.size > 0)
        stored_ask(request, CALL_DOWNLOAD_READ, BYTES(&piece, sizeof piece), NO_BYTES, take_piece);
    else
        stored_ask(request, CALL_DOWNLOAD_PREPARE, BYTES(&place->download, sizeof place->download), NO_BYTES,
                   take_progress);
}

static void take_progress(struct store_call *call, enum call_result result, struct bytes reply)
{
    struct request *request = stored_take_reply(call, result, reply);
    struct backup_state *state;

    if (!request)
        return;
    state = request->state;
    memcpy(&state->place.download, reply.data, sizeof state->place.download);
    if (state->place.download.size > 0)
        ask(request);
    else if (++state->polls < POLLS_PER_PAGE)
        request_continue_at(request, ask, instant_plus_ms(request->admin->env->now, POLL_INTERVAL_MS));
    else
        send_page(request, NO_BYTES);
}

static void run_backup(struct request *request)
{
    struct backup_state *state;

    if (request->is_from_console) {
        request_fail(request, "usage", "the console carries no files; use `keelmq admin backup -o FILE`");
        return;
    }
    state = request_state(request, sizeof *state);
    if (state && stored_read_cursor(request, &state->place, sizeof state->place))
        ask(request);
}

const struct command backup_commands[] = {
    {"backup", "[--after CURSOR]", "hands out a consistent copy of the database", .run = run_backup},
    {0},
};
