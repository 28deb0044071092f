#include "tests/sim/allocations/jetstream.h"

#include <inttypes.h>

#include "base/date.h"
#include "base/json_reader.h"
#include "base/text.h"
#include "tests/sim/allocations/neighbours.h"
#include "tests/sim/allocations/sweep.h"
#include "tests/unit/support/test.h"

#define RECORDS_MAX 32768
#define TEXT_MAX    256
#define NS_IN_US    1000

struct record {
    struct bytes body;
    uint64_t time_ns;
};

/* A stream has one consumer at a time, which ends with the connection. */
struct consumer {
    uint64_t next_sequence;
    uint64_t delivered;
    uint64_t subscription;
    uint64_t wanted; /* by the pull that is open */
    struct instant pull_ends;
};

struct stored_stream {
    int64_t created_s; /* 0: it does not exist */
    struct record records[RECORDS_MAX];
    size_t count;
    struct consumer consumer;
};

struct subscription {
    struct bytes subject;
    uint64_t id;
};

struct jetstream jetstream;

static struct stored_stream streams[LINE_STREAMS];
static struct subscription subscriptions[8]; /* the first is for replies, and the others are the latest inboxes */
static size_t subscription_count;
static unsigned connections_greeted;
static uint64_t last_time_ns;

static uint64_t next_time_ns(void)
{
    last_time_ns = MAX(last_time_ns + 1, (uint64_t)world_date_us(&fleet.world) * NS_IN_US);
    return last_time_ns;
}

static struct bytes keep(struct bytes bytes)
{
    struct bytes copy = arena_copy(sweep_arena(), bytes);

    require(copy.data);
    return copy;
}

static uint64_t number_of(struct bytes digits)
{
    uint64_t number;

    require(text_parse_number(digits, 10, UINT64_MAX, &number));
    return number;
}

static bool holds(struct bytes bytes, const char *text)
{
    return bytes.data && memmem(bytes.data, bytes.size, text, strlen(text));
}

__attribute__((format(printf, 1, 2))) static void say(const char *format, ...)
{
    char memory[TEXT_MAX];
    struct writer out = writer_of(memory, sizeof memory);
    va_list arguments;

    va_start(arguments, format);
    write_format_list(&out, format, arguments);
    va_end(arguments);
    require(!out.failed);
    sim_socket_write(&neighbours.socket, writer_bytes(&out));
}

void jetstream_append(enum line_stream id, struct bytes record)
{
    struct stored_stream *stream = &streams[id];

    require(stream->count < RECORDS_MAX);
    stream->records[stream->count++] = (struct record){keep(record), next_time_ns()};
}

void jetstream_replace(enum line_stream id)
{
    streams[id].created_s = 0;
    streams[id].count = 0;
    streams[id].consumer = (struct consumer){0};
}

bool jetstream_holds(enum line_stream id, const char *text)
{
    for (size_t i = streams[id].count; i-- > 0;) {
        if (holds(streams[id].records[i].body, text))
            return true;
    }
    return false;
}

static uint64_t member(struct json object, const char *key)
{
    return number_of(json_member(object, key).text);
}

static void describe_stream(struct writer *out, const struct stored_stream *stream)
{
    if (stream->created_s == 0) {
        write_format(out, "{\"error\":{\"err_code\":10059,\"description\":\"stream not found\"}}");
        return;
    }
    write_format(out, "{\"created\":\"");
    write_date(out, stream->created_s);
    write_format(out, "\",\"state\":{\"first_seq\":%d,\"last_seq\":%zu}}", stream->count > 0, stream->count);
}

static void describe_record(struct writer *out, const struct stored_stream *stream, uint64_t sequence)
{
    const uint64_t ns_per_s = (uint64_t)NS_IN_US * US_PER_S;

    if (sequence > stream->count) {
        write_format(out, "{\"error\":{\"err_code\":10037,\"description\":\"no message found\"}}");
        return;
    }
    write_format(out, "{\"message\":{\"time\":\"");
    write_date(out, (int64_t)(stream->records[sequence - 1].time_ns / ns_per_s));
    out->size--; /* its Z */
    write_format(out, ".%09" PRIu64 "Z\"}}", stream->records[sequence - 1].time_ns % ns_per_s);
}

static void open_pull(struct consumer *consumer, struct bytes inbox, struct json request)
{
    for (size_t i = 1; i < ARRAY_SIZE(subscriptions); i++) {
        if (bytes_equal(subscriptions[i].subject, inbox))
            consumer->subscription = subscriptions[i].id;
    }
    consumer->wanted = consumer->next_sequence > 0 ? member(request, "batch") : 0;
    consumer->pull_ends.us = world_now(&fleet.world).us + member(request, "expires") / NS_IN_US;
}

static void answer_call(struct writer *out, struct stored_stream *stream, struct bytes subject, struct json request)
{
    if (holds(subject, "STREAM.CREATE"))
        stream->created_s = stream->created_s ?: world_date_us(&fleet.world) / US_PER_S;
    if (holds(subject, "STREAM.CREATE") || holds(subject, "STREAM.INFO")) {
        describe_stream(out, stream);
    } else if (holds(subject, "STREAM.MSG.GET")) {
        describe_record(out, stream, member(request, "seq"));
    } else if (holds(subject, "CONSUMER.CREATE")) {
        stream->consumer = (struct consumer){.next_sequence = member(json_member(request, "config"), "opt_start_seq")};
        write_format(out, "{}");
    } else {
        require(holds(subject, "CONSUMER.DELETE"));
        stream->consumer = (struct consumer){0};
    }
}

static void take_publish(struct bytes subject, struct bytes reply_to, struct bytes body)
{
    enum line_stream id = holds(subject, "state") ? LINE_STATE : LINE_LOG;
    char memory[TEXT_MAX];
    struct writer answer = writer_of(memory, sizeof memory);
    struct json request = {0};

    if (bytes_start_with(subject, BYTES_OF("$JS.API."))) {
        require(body.size == 0 || json_parse(body, &request, NULL));
        if (holds(subject, "CONSUMER.MSG.NEXT"))
            open_pull(&streams[id].consumer, reply_to, request);
        else
            answer_call(&answer, &streams[id], subject, request);
    } else if (streams[id].created_s > 0) {
        jetstream_append(id, body);
        write_format(&answer, "{\"seq\":%zu}", streams[id].count);
        if (jetstream.stored)
            jetstream.stored(body);
    }
    if (answer.size > 0)
        say("MSG %.*s %" PRIu64 " %zu\r\n%s\r\n", BYTES_ARG(reply_to), subscriptions[0].id, answer.size,
            writer_string(&answer));
}

static void subscribe(struct bytes subject, uint64_t id)
{
    size_t place = holds(subject, "*") ? 0 : 1 + subscription_count++ % (ARRAY_SIZE(subscriptions) - 1);

    subscriptions[place] = (struct subscription){keep(subject), id};
}

/* Returns how much of the input it was, or 0 if it is not whole yet. */
static size_t take_operation(struct bytes input)
{
    struct reader in = reader_of(input);
    struct bytes line = bytes_split(&input, '\r');
    struct bytes verb;

    read_skip(&in, line.size + strlen("\r\n"));
    if (in.failed)
        return 0;
    verb = bytes_split(&line, ' ');
    if (holds(verb, "PUB")) {
        struct bytes subject = bytes_split(&line, ' ');
        struct bytes reply_to = bytes_split(&line, ' ');
        uint64_t headers_size = holds(verb, "HPUB") ? number_of(bytes_split(&line, ' ')) : 0;
        struct bytes body = read_bytes(&in, number_of(line));

        read_skip(&in, strlen("\r\n"));
        if (in.failed)
            return 0;
        take_publish(subject, reply_to, bytes_after(body, headers_size));
    } else if (bytes_equal(verb, BYTES_OF("SUB"))) {
        struct bytes subject = bytes_split(&line, ' ');

        subscribe(subject, number_of(line));
    } else if (bytes_equal(verb, BYTES_OF("PING"))) {
        say("PONG\r\n");
    }
    return buffer_size(&neighbours.socket.received) - in.left;
}

/* Returns when the pull expires. */
static struct instant serve_pull(struct stored_stream *stream)
{
    struct consumer *consumer = &stream->consumer;

    for (; consumer->wanted > 0 && consumer->next_sequence <= stream->count; consumer->wanted--) {
        uint64_t sequence = consumer->next_sequence++;
        const struct record *record = &stream->records[sequence - 1];

        say("MSG s %" PRIu64 " $JS.ACK.s.c.1.%" PRIu64 ".%" PRIu64 ".%" PRIu64 ".%" PRIu64 " %zu\r\n",
            consumer->subscription, sequence, ++consumer->delivered, record->time_ns, stream->count - sequence,
            record->body.size);
        sim_socket_write(&neighbours.socket, record->body);
        say("\r\n");
    }
    if (consumer->wanted > 0 && instant_reached(consumer->pull_ends, world_now(&fleet.world))) {
        say("HMSG s %" PRIu64 " 16 16\r\nNATS/1.0 408\r\n\r\n\r\n", consumer->subscription);
        consumer->wanted = 0;
    }
    return consumer->wanted > 0 ? consumer->pull_ends : NEVER;
}

static void greet(void)
{
    connections_greeted = neighbours.connections;
    for (size_t id = 0; id < LINE_STREAMS; id++)
        streams[id].consumer = (struct consumer){0};
    say("INFO {\"headers\":true,\"max_payload\":%zu}\r\n", MIB);
}

static struct instant run(void)
{
    struct sim_socket *socket = &neighbours.socket;
    struct instant deadline = NEVER;

    if (neighbours.connections == 0 || jetstream.is_silent)
        return NEVER;
    if (connections_greeted != neighbours.connections)
        greet();
    sim_socket_read(socket);
    for (size_t size; buffer_size(&socket->received) > 0 && (size = take_operation(buffer_bytes(&socket->received)));)
        buffer_consume(&socket->received, fleet.world.dice.env.heap, size);
    for (size_t id = 0; id < LINE_STREAMS; id++)
        deadline = instant_earlier(deadline, serve_pull(&streams[id]));
    sim_socket_send_frames(socket);
    return instant_earlier(deadline, peer_deadline(&socket->tcp));
}

void jetstream_start(struct world *world, struct bytes_list filters)
{
    static const struct bytes server = {(const uint8_t *)"10.0.0.200:4222", 15};

    neighbours_start();
    fleet.run_hosts = run;
    jetstream = (struct jetstream){0};
    connections_greeted = 0;
    last_time_ns = 0;
    memset(subscriptions, 0, sizeof subscriptions);
    for (enum line_stream id = 0; id < LINE_STREAMS; id++)
        jetstream_replace(id);
    world->config.backbone.servers = (struct bytes_list){&server, 1};
    world->config.backbone.filters = filters;
    world->config.backbone.tls = false;
}

void jetstream_stop(void)
{
    sim_socket_destroy(&neighbours.socket);
}
