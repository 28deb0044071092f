#include "nats/reader.h"

#include <inttypes.h>

#include "base/text.h"
#include "nats/api.h"

/* A consumer that is not pulled from for so many timeouts is forgotten. */
#define IDLE_TIMEOUTS 12

/* NATS 2.9 forgets a pull without a word if it expires just as a message comes, so pulls are made to expire seldom. */
#define PULL_TIMEOUTS 720

/* $JS.ACK.stream.consumer.deliveries.sequence.number.time.pending. A longer form has two more tokens after ACK. */
#define SHORT_FORM_TOKENS 9
#define LONG_FORM_TOKENS  11
#define TOKENS_AFTER_NAME 5

struct delivery {
    struct nats_position position;
    uint64_t number; /* the consumer counts from 1 */
    uint64_t pending;
};

static struct nats *nats_of(const struct nats_reader *reader)
{
    return reader->stream->nats;
}

static struct bytes stream_name(const struct nats_reader *reader)
{
    return reader->stream->settings.name;
}

static void run_soon(struct nats_reader *reader)
{
    reader->task.deadline = nats_of(reader)->env->now;
}

static void close_consumer(struct nats_reader *reader)
{
    nats_cancel(&reader->request);
    nats_unsubscribe(nats_of(reader), &reader->subscription);
    if (reader->phase >= NATS_READER_CREATING) {
        api_call(nats_of(reader), &reader->request, NO_BYTES, "CONSUMER.DELETE.%.*s.%016" PRIx64,
                 BYTES_ARG(stream_name(reader)), reader->consumer_id);
        nats_cancel(&reader->request);
    }
    reader->phase = NATS_READER_WAITING;
    reader->task.deadline = NEVER;
    if (!link_is_listed(&reader->waiter.link))
        list_append(&reader->stream->waiting, &reader->waiter.link);
}

void nats_reader_seek(struct nats_reader *reader, struct nats_position after)
{
    reader->position = after;
    close_consumer(reader);
    nats_stream_refresh(reader->stream);
}

static void start_over(struct nats_reader *reader, const char *why)
{
    nats_warn(nats_of(reader), "reading stream %.*s anew, after message %" PRIu64 ": %s",
              BYTES_ARG(stream_name(reader)), reader->position.sequence, why);
    nats_reader_seek(reader, reader->position);
}

static void forget_position(struct nats_reader *reader)
{
    nats_warn(nats_of(reader), "stream %.*s was replaced, or has lost its end; reading it from its start",
              BYTES_ARG(stream_name(reader)));
    reader->is_replaced = true;
    reader->position = (struct nats_position){0};
}

static void await_message(struct nats_reader *reader)
{
    reader->task.deadline = instant_plus_ms(nats_of(reader)->env->now, 2 * (uint64_t)api_timeout_ms(nats_of(reader)));
}

/* While the server has nothing for a pull, it sends heartbeats. */
static void pull(struct nats_reader *reader)
{
    struct nats *nats = nats_of(reader);
    char subject_memory[NATS_SUBJECT_MAX];
    char body_memory[API_BODY_MAX];
    struct writer subject = writer_of(subject_memory, sizeof subject_memory);
    struct writer body = writer_of(body_memory, sizeof body_memory);

    reader->phase = NATS_READER_PULLING;
    reader->messages_left = reader->is_next_large ? 1 : NATS_BATCH_MESSAGES;
    reader->bytes_left = reader->is_next_large ? 2 * NATS_PAYLOAD_MAX : NATS_BATCH_BYTES;
    reader->owed_sequence = reader->stream->appended_sequence;
    await_message(reader);

    write_format(&subject, "$JS.API.CONSUMER.MSG.NEXT.%.*s.%016" PRIx64, BYTES_ARG(stream_name(reader)),
                 reader->consumer_id);
    json_begin_object(&body, NULL);
    json_unsigned(&body, "batch", reader->messages_left);
    json_unsigned(&body, "max_bytes", reader->bytes_left);
    json_unsigned(&body, "idle_heartbeat", NS_PER_MS * api_timeout_ms(nats));
    json_unsigned(&body, "expires", PULL_TIMEOUTS * NS_PER_MS * api_timeout_ms(nats));
    json_end_object(&body);
    nats_publish(nats, &(struct nats_publish){.subject = writer_bytes(&subject),
                                              .reply_to = reader->subscription.subject,
                                              .body = writer_bytes(&body)});
}

/* The next pull waits for the end of the turn, by when the owner knows whether it has room. */
static void become_idle(struct nats_reader *reader)
{
    reader->phase = NATS_READER_IDLE;
    run_soon(reader);
}

void nats_reader_set_paused(struct nats_reader *reader, bool paused)
{
    if (reader->is_paused && !paused && reader->phase == NATS_READER_IDLE)
        run_soon(reader);
    reader->is_paused = paused;
}

static bool take_number(struct bytes *tokens, uint64_t *out)
{
    return text_parse_number(bytes_split(tokens, '.'), 10, INT64_MAX, out);
}

static bool parse_delivery(struct bytes reply_to, struct delivery *out)
{
    size_t count = 0;
    uint64_t deliveries;

    for (struct bytes rest = reply_to; rest.size > 0; bytes_split(&rest, '.'))
        count++;
    if (!bytes_start_with(reply_to, BYTES_OF("$JS.ACK.")) || (count != SHORT_FORM_TOKENS && count < LONG_FORM_TOKENS))
        return false;
    for (count = MIN(count, (size_t)LONG_FORM_TOKENS); count > TOKENS_AFTER_NAME; count--)
        bytes_split(&reply_to, '.');
    return take_number(&reply_to, &deliveries) && take_number(&reply_to, &out->position.sequence) &&
           take_number(&reply_to, &out->number) && take_number(&reply_to, &out->position.time_ns) &&
           take_number(&reply_to, &out->pending);
}

static void take_delivery(struct nats_reader *reader, const struct nats_message *message)
{
    struct delivery delivery;

    if (!parse_delivery(message->reply_to, &delivery) || delivery.number != reader->delivered + 1) {
        start_over(reader, "a message was lost on the way");
        return;
    }
    reader->delivered++;
    reader->pending = delivery.pending;
    reader->is_next_large = false;
    reader->messages_left--;
    reader->bytes_left -= MIN(reader->bytes_left, message->size);
    if (reader->messages_left == 0 || reader->bytes_left == 0)
        become_idle(reader);
    else
        await_message(reader);

    /* A consumer on a replica that is catching up starts where that is. */
    if (delivery.position.sequence > reader->position.sequence) {
        reader->position = delivery.position;
        reader->handler->delivered(reader, message);
    } else if (reader->position.time_ns != 0 && delivery.position.time_ns > reader->position.time_ns) {
        forget_position(reader);
        nats_reader_seek(reader, reader->position);
    }
}

/* No later message shows the loss of the last ones, but the server's counts do. */
static bool counts_otherwise(const struct nats_message *status, const char *header, uint64_t ours)
{
    uint64_t theirs;

    return text_parse_number(nats_header(status, header), 10, UINT64_MAX, &theirs) && theirs != ours;
}

static void take_heartbeat(struct nats_reader *reader, const struct nats_message *message)
{
    if (counts_otherwise(message, "Nats-Last-Consumer", reader->delivered)) {
        start_over(reader, "a message was lost on the way");
    } else if (reader->position.sequence < reader->owed_sequence) {
        start_over(reader, "its server is behind the others");
    } else {
        reader->owed_sequence = reader->stream->appended_sequence;
        reader->pending = 0;
        await_message(reader);
    }
}

static bool is_conflict(const struct nats_message *message, struct bytes text)
{
    return message->status == NATS_STATUS_CONFLICT && bytes_start_with(message->status_text, text);
}

static void take_status(struct nats_reader *reader, const struct nats_message *message)
{
    bool is_full = is_conflict(message, BYTES_OF("Message Size Exceeds MaxBytes"));

    /* From 2.10 on, this follows a batch's last message, and by then the next pull may be under way. */
    if (is_conflict(message, BYTES_OF("Batch Completed")))
        return;
    if (message->status == NATS_STATUS_HEARTBEAT) {
        take_heartbeat(reader, message);
    } else if (message->status != NATS_STATUS_TIMEOUT && !is_full) {
        start_over(reader, "its consumer is gone");
    } else if (counts_otherwise(message, "Nats-Pending-Messages", reader->messages_left)) {
        start_over(reader, "a message was lost on the way");
    } else {
        reader->is_next_large = is_full && reader->messages_left == NATS_BATCH_MESSAGES;
        become_idle(reader);
    }
}

/* What a stream holds has a reply subject, whatever status its publisher wrote. */
static void take_message(struct nats_subscription *subscription, const struct nats_message *message)
{
    struct nats_reader *reader = CONTAINER_OF(subscription, struct nats_reader, subscription);

    if (reader->phase != NATS_READER_PULLING && message->reply_to.size > 0)
        start_over(reader, "the server sends more than was asked for");
    else if (message->reply_to.size > 0)
        take_delivery(reader, message);
    else if (reader->phase == NATS_READER_PULLING)
        take_status(reader, message);
}

static void take_consumer(struct nats_request *request, enum nats_outcome outcome, const struct nats_message *reply)
{
    struct nats_reader *reader = CONTAINER_OF(request, struct nats_reader, request);
    struct api_answer answer = api_read_answer(outcome, reply);
    bool is_replaced = reader->is_replaced;

    if (answer.outcome != NATS_DONE) {
        start_over(reader, answer.why);
        return;
    }
    reader->pending = api_number(answer.json, "num_pending");
    reader->consumers++;
    reader->delivered = 0;
    reader->is_replaced = false;
    nats_subscribe(nats_of(reader), &reader->subscription);
    become_idle(reader);
    reader->handler->opened(reader, is_replaced);
}

static void write_consumer(struct writer *out, const struct nats_reader *reader)
{
    uint64_t last = reader->stream->state.last_sequence;

    json_begin_object(out, NULL);
    json_bytes(out, "stream_name", stream_name(reader));
    json_begin_object(out, "config");
    json_format(out, "name", "%016" PRIx64, reader->consumer_id);
    json_string(out, "deliver_policy", "by_start_sequence");
    json_unsigned(out, "opt_start_seq", last < reader->position.sequence ? last ?: 1 : reader->position.sequence + 1);
    json_string(out, "ack_policy", "none");
    json_unsigned(out, "num_replicas", 1);
    json_bool(out, "mem_storage", true);
    json_unsigned(out, "inactive_threshold", IDLE_TIMEOUTS * NS_PER_MS * api_timeout_ms(nats_of(reader)));
    json_end_object(out);
    json_end_object(out);
}

static void create_consumer(struct nats_reader *reader)
{
    char memory[API_BODY_MAX];
    struct writer body = writer_of(memory, sizeof memory);
    struct writer inbox = writer_of(reader->inbox, sizeof reader->inbox);

    reader->phase = NATS_READER_CREATING;
    reader->consumer_id = nats_write_inbox(nats_of(reader), &inbox);
    reader->subscription.subject = writer_bytes(&inbox);
    reader->request.answered = take_consumer;
    write_consumer(&body, reader);
    api_call(nats_of(reader), &reader->request, writer_bytes(&body), "CONSUMER.CREATE.%.*s.%016" PRIx64,
             BYTES_ARG(stream_name(reader)), reader->consumer_id);
}

/* Whether a stream that ends before the position has lost its end, or has a leader that is still catching up, shows
 * only in the times of its messages (take_delivery). `stored_ns` is the time of the message that the stream now has at
 * the position, or 0 if it has none. */
static bool is_of_another_stream(const struct nats_reader *reader, uint64_t stored_ns)
{
    const struct nats_stream_state *state = &reader->stream->state;
    struct nats_position position = reader->position;

    if (stored_ns != 0)
        return position.time_ns != 0 && position.time_ns != stored_ns;
    return position.time_ns != 0 ? position.time_ns < state->created_ns : state->last_sequence < position.sequence;
}

static void take_last_read(struct nats_request *request, enum nats_outcome outcome, const struct nats_message *reply)
{
    struct nats_reader *reader = CONTAINER_OF(request, struct nats_reader, request);
    struct api_answer answer = api_read_answer(outcome, reply);

    if (answer.outcome != NATS_DONE && answer.error != API_NO_SUCH_MESSAGE) {
        start_over(reader, answer.why);
        return;
    }
    if (is_of_another_stream(reader, api_time_ns(json_member(answer.json, "message"), "time")))
        forget_position(reader);
    create_consumer(reader);
}

/* A stream that was deleted, or lost its end in a power cut, gives the same sequences to other messages. */
static void check_position(struct nats_reader *reader)
{
    char memory[API_BODY_MAX];
    struct writer body = writer_of(memory, sizeof memory);

    link_remove(&reader->waiter.link);
    if (reader->position.sequence == 0) {
        create_consumer(reader);
        return;
    }
    json_begin_object(&body, NULL);
    json_unsigned(&body, "seq", reader->position.sequence);
    json_end_object(&body);
    reader->phase = NATS_READER_CHECKING;
    reader->request.answered = take_last_read;
    api_call(nats_of(reader), &reader->request, writer_bytes(&body), "STREAM.MSG.GET.%.*s",
             BYTES_ARG(stream_name(reader)));
}

static void run(struct nats_task *task)
{
    struct nats_reader *reader = CONTAINER_OF(task, struct nats_reader, task);

    if (reader->phase == NATS_READER_WAITING && reader->stream->is_ready)
        check_position(reader);
    else if (reader->phase == NATS_READER_IDLE && !reader->is_paused)
        pull(reader);
    else if (reader->phase == NATS_READER_PULLING)
        start_over(reader, "its server no longer answers");
}

static void lose(struct nats_task *task)
{
    close_consumer(CONTAINER_OF(task, struct nats_reader, task));
}

void nats_reader_start(struct nats_reader *reader, struct nats_stream *stream, struct nats_position after,
                       const struct nats_reader_handler *handler)
{
    *reader = (struct nats_reader){
        .stream = stream,
        .handler = handler,
        .task = {.due = run, .lost = lose},
        .waiter.task = &reader->task,
        .subscription.received = take_message,
    };
    nats_add_task(stream->nats, &reader->task);
    nats_reader_seek(reader, after);
}
