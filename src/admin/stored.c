#include "admin/stored.h"

#include "base/text.h"

#define PATIENCE_S 30

static void give_up(struct request *request)
{
    request_fail(request, "store", "the disk has not answered in %d s", PATIENCE_S);
}

void stored_ask(struct request *request, enum call_kind kind, struct bytes head, struct bytes tail,
                stored_handler *done)
{
    struct admin *admin = request->admin;
    uint8_t *room;

    if (!stored_has_disk(admin)) {
        request_fail(request, "no_disk", "this broker has no disk, so it keeps no audit log, telemetry or database");
        return;
    }
    request->call.done = done;
    room = store_call_begin(admin->host->store_line, &request->call, kind, head.size + tail.size);
    if (!room) {
        request_fail(request, "no_memory", "the broker is out of memory");
        return;
    }
    bytes_copy(room, head);
    bytes_copy(room + head.size, tail);
    request_continue_at(request, give_up, instant_plus_s(admin->env->now, PATIENCE_S));
}

struct request *stored_take_reply(struct store_call *call, enum call_result result, struct bytes reply)
{
    struct request *request = CONTAINER_OF(call, struct request, call);

    if (result == CALL_OK)
        return request;
    request_fail(request, result == CALL_NOT_NOW ? "busy" : "store", "%.*s", BYTES_ARG(reply));
    return NULL;
}

bool stored_read_cursor(struct request *request, void *place, size_t size)
{
    struct bytes text;

    if (!request_option(request, "--after", &text) || text_parse_hex(text, place, size))
        return true;
    request_fail(request, "usage", "--after takes the last page's \"next\"");
    return false;
}

void stored_write_cursor(struct request *request, struct bytes place, bool is_last)
{
    if (is_last)
        json_null(&request->out, "next");
    else
        json_hex(&request->out, "next", place);
}
