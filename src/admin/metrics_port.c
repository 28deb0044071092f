#include "admin/metrics_port.h"

#include "admin/admin.h"
#include "admin/http.h"

#define VISITS_MAX     8
#define VISIT_LIMIT_S  10
#define HEAD_MAX_BYTES 192

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define EXPOSITION "text/plain; version=0.0.4; charset=utf-8"

struct visit {
    struct stream *stream; /* NULL while the place is free */
    struct instant deadline;
    enum {
        VISIT_ASKING,
        VISIT_WAITING,
        VISIT_READING,
    } stage;
    enum http_wish wish;
    struct http_reader http;
};

struct metrics_port {
    struct stream_handler handler;
    struct stream_handler *edge;
    struct transport *transport;
    struct env *env;
    const struct config_metrics *config;
    struct admin_host *host;
    struct instant deadline; /* no visit's is earlier */
    struct visit visits[VISITS_MAX];
};

static struct metrics_port *port_of(struct stream_handler *handler)
{
    return CONTAINER_OF(handler, struct metrics_port, handler);
}

/* NULL for a stream of the edge's. */
static struct visit *visit_of(const struct metrics_port *port, const struct stream *stream)
{
    return (uintptr_t)stream->owner - (uintptr_t)port->visits < sizeof port->visits ? stream->owner : NULL;
}

static void abort_visit(struct metrics_port *port, struct visit *visit)
{
    port->transport->abort(port->transport, visit->stream);
    visit->stream = NULL;
}

static bool send(struct metrics_port *port, struct visit *visit, struct bytes bytes)
{
    for (; bytes.size > 0; bytes = bytes_after(bytes, STREAM_MAX_EXTEND)) {
        struct bytes piece = bytes_first(bytes, STREAM_MAX_EXTEND);
        uint8_t *room = port->transport->extend(port->transport, visit->stream, piece.size);

        if (!room)
            return false;
        bytes_copy(room, piece);
    }
    return true;
}

/* The visit keeps its place until its peer has taken all of this. */
static void respond(struct metrics_port *port, struct visit *visit, const char *status, const char *type,
                    struct bytes body)
{
    uint8_t memory[HEAD_MAX_BYTES];
    struct writer head = writer_of(memory, sizeof memory);

    write_format(&head, "HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n%sConnection: close\r\n\r\n", status,
                 type, body.size, visit->wish == HTTP_OTHER_METHOD ? "Allow: GET, HEAD\r\n" : "");
    visit->stage = VISIT_READING;
    if (!send(port, visit, writer_bytes(&head)) || !send(port, visit, visit->http.wants_no_body ? NO_BYTES : body))
        abort_visit(port, visit);
}

void metrics_port_answer(struct metrics_port *port, const struct metrics_answer *answer)
{
    for (struct visit *visit = port->visits; visit < port->visits + VISITS_MAX; visit++) {
        if (!visit->stream || visit->stage != VISIT_WAITING)
            continue;
        if (visit->wish == HTTP_HEALTH && answer->ailment)
            respond(port, visit, "503 Service Unavailable", PLAIN_TEXT, bytes_from_string(answer->ailment));
        else if (visit->wish == HTTP_HEALTH)
            respond(port, visit, "200 OK", PLAIN_TEXT, BYTES_OF("ok\n"));
        else if (answer->exposition.size == 0)
            respond(port, visit, "503 Service Unavailable", PLAIN_TEXT, BYTES_OF("the broker is out of memory\n"));
        else
            respond(port, visit, "200 OK", EXPOSITION, answer->exposition);
    }
}

static void take_input(struct metrics_port *port, struct visit *visit, struct bytes input)
{
    static const char *const refusals[] = {
        [HTTP_MALFORMED] = "400 Bad Request",
        [HTTP_TOO_LARGE] = "431 Request Header Fields Too Large",
        [HTTP_OTHER_METHOD] = "405 Method Not Allowed",
        [HTTP_OTHER_PATH] = "404 Not Found",
    };
    struct errands *errands = &port->host->errands;

    visit->wish = http_read(&visit->http, input);
    if (refusals[visit->wish]) {
        respond(port, visit, refusals[visit->wish], PLAIN_TEXT,
                BYTES_OF("This port serves GET /metrics and GET /health.\n"));
    } else if (visit->wish != HTTP_NEED_MORE) {
        visit->stage = VISIT_WAITING;
        port->host->is_scraped = true;
        errands->wake(errands, errands->home);
    }
}

static enum admission stream_admit(struct stream_handler *handler, uint16_t number, const struct endpoint *peer)
{
    const struct metrics_port *port = port_of(handler);
    const struct prefix_list *networks = &port->config->allow_from;

    if (number != port->config->port)
        return port->edge->admit(port->edge, number, peer);
    for (size_t i = 0; i < networks->count; i++) {
        if (prefix_contains(&networks->items[i], &peer->address))
            return ADMISSION_ACCEPT;
    }
    return ADMISSION_IGNORE;
}

/* One that waits for us is displaced last. */
static bool is_weaker(const struct visit *a, const struct visit *b)
{
    if ((a->stage == VISIT_WAITING) != (b->stage == VISIT_WAITING))
        return b->stage == VISIT_WAITING;
    return a->deadline.us < b->deadline.us;
}

static struct visit *make_room(struct metrics_port *port)
{
    struct visit *weakest = port->visits;

    for (struct visit *visit = port->visits; visit < port->visits + VISITS_MAX; visit++) {
        if (!visit->stream)
            return visit;
        if (is_weaker(visit, weakest))
            weakest = visit;
    }
    abort_visit(port, weakest);
    return weakest;
}

static bool stream_opened(struct stream_handler *handler, struct stream *stream, uint16_t number,
                          const struct endpoint *peer)
{
    struct metrics_port *port = port_of(handler);
    struct visit *visit;

    if (number != port->config->port)
        return port->edge->opened(port->edge, stream, number, peer);
    visit = make_room(port);
    *visit = (struct visit){.stream = stream, .deadline = instant_plus_s(port->env->now, VISIT_LIMIT_S)};
    stream->owner = visit;
    port->deadline = instant_earlier(port->deadline, visit->deadline);
    return true;
}

static void stream_received(struct stream_handler *handler, struct stream *stream, uint8_t *data, size_t size)
{
    struct metrics_port *port = port_of(handler);
    struct visit *visit = visit_of(port, stream);

    if (!visit)
        port->edge->received(port->edge, stream, data, size);
    else if (visit->stage == VISIT_ASKING)
        take_input(port, visit, BYTES(data, size));
}

static void stream_drained(struct stream_handler *handler, struct stream *stream)
{
    struct metrics_port *port = port_of(handler);
    struct visit *visit = visit_of(port, stream);

    if (!visit) {
        port->edge->drained(port->edge, stream);
    } else if (visit->stage == VISIT_READING && port->transport->queued(port->transport, stream) == 0) {
        port->transport->close(port->transport, stream);
        visit->stream = NULL;
    }
}

static void stream_ended(struct stream_handler *handler, struct stream *stream, enum stream_end why)
{
    struct metrics_port *port = port_of(handler);
    struct visit *visit = visit_of(port, stream);

    if (!visit)
        port->edge->ended(port->edge, stream, why);
    else if (why != STREAM_END_OF_INPUT)
        visit->stream = NULL;
    else if (visit->stage == VISIT_ASKING)
        abort_visit(port, visit);
}

struct metrics_port *metrics_port_create(struct env *env, const struct config_metrics *config, struct admin_host *host,
                                         struct stream_handler *edge)
{
    struct metrics_port *port = HEAP_NEW(env->heap, struct metrics_port);

    if (!port)
        return NULL;
    port->handler = (struct stream_handler){
        .admit = stream_admit,
        .opened = stream_opened,
        .received = stream_received,
        .drained = stream_drained,
        .ended = stream_ended,
    };
    port->edge = edge;
    port->env = env;
    port->config = config;
    port->host = host;
    port->deadline = NEVER;
    return port;
}

struct stream_handler *metrics_port_handler(struct metrics_port *port)
{
    return &port->handler;
}

void metrics_port_set_transport(struct metrics_port *port, struct transport *transport)
{
    port->transport = transport;
}

void metrics_port_run(struct metrics_port *port)
{
    if (!instant_reached(port->deadline, port->env->now))
        return;
    port->deadline = NEVER;
    for (struct visit *visit = port->visits; visit < port->visits + VISITS_MAX; visit++) {
        if (visit->stream && instant_reached(visit->deadline, port->env->now))
            abort_visit(port, visit);
        if (visit->stream)
            port->deadline = instant_earlier(port->deadline, visit->deadline);
    }
}

struct instant metrics_port_deadline(const struct metrics_port *port)
{
    return port->deadline;
}
