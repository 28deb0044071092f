#include "nats/stream.h"

#include "nats/api.h"

/* The wait before another look doubles with each doubt, until there has been none for CALM_S. */
#define FIRST_WAIT_MS 50u
#define DOUBLINGS_MAX 5u
#define CALM_S        10

/* A server that is cut off from the others still answers pings. After looks in vain for so many timeouts, which outlast
 * an election, the next is tried. */
#define UNANSWERED_TIMEOUTS 3

/* A stream that was just created has no leader for a moment. */
#define FIRST_WARNING_S 1
#define WARN_EVERY_S    60

static void look_later(struct nats_stream *stream)
{
    struct instant now = stream->nats->env->now;

    if (instant_reached(stream->calm_at, now))
        stream->doubts = 0;
    nats_cancel(&stream->request);
    stream->is_ready = false;
    stream->task.deadline = instant_plus_ms(now, FIRST_WAIT_MS << stream->doubts);
    stream->doubts = MIN(stream->doubts + 1, DOUBLINGS_MAX);
    stream->calm_at = instant_plus_s(now, CALM_S);
}

void nats_stream_doubt(struct nats_stream *stream)
{
    if (stream->is_ready)
        look_later(stream);
}

void nats_stream_refresh(struct nats_stream *stream)
{
    if (stream->is_ready || stream->request.number != 0)
        look_later(stream);
}

static void look(struct nats_task *task)
{
    struct nats_stream *stream = CONTAINER_OF(task, struct nats_stream, task);

    stream->is_creating = false;
    api_call(stream->nats, &stream->request, NO_BYTES, "STREAM.INFO.%.*s", BYTES_ARG(stream->settings.name));
}

static void create(struct nats_stream *stream)
{
    const struct nats_stream_settings *settings = &stream->settings;
    char memory[API_BODY_MAX];
    struct writer out = writer_of(memory, sizeof memory);

    json_begin_object(&out, NULL);
    json_bytes(&out, "name", settings->name);
    json_begin_array(&out, "subjects");
    json_bytes(&out, NULL, settings->subjects);
    json_end_array(&out);
    json_string(&out, "retention", "limits");
    json_string(&out, "storage", "file");
    json_string(&out, "discard", "old");
    json_unsigned(&out, "num_replicas", settings->replicas);
    json_unsigned(&out, "max_age", settings->max_age_s * NS_PER_S);
    json_signed(&out, "max_bytes", (int64_t)settings->max_bytes ?: -1);
    json_signed(&out, "max_msgs_per_subject", (int64_t)settings->max_messages_per_subject ?: -1);
    json_unsigned(&out, "duplicate_window", settings->duplicate_window_s * NS_PER_S);
    json_end_object(&out);
    stream->is_creating = true;
    api_call(stream->nats, &stream->request, writer_bytes(&out), "STREAM.CREATE.%.*s", BYTES_ARG(settings->name));
}

static void fail(struct nats_stream *stream, enum nats_trouble trouble, const char *why)
{
    struct instant now = stream->nats->env->now;

    if (trouble != stream->trouble) {
        stream->trouble = trouble;
        stream->leave_at = instant_plus_ms(now, UNANSWERED_TIMEOUTS * (uint64_t)api_timeout_ms(stream->nats));
        stream->warn_at = instant_plus_s(now, trouble == NATS_UNANSWERED ? FIRST_WARNING_S : 0);
    }
    if (trouble == NATS_UNANSWERED && instant_reached(stream->leave_at, now)) {
        nats_drop(stream->nats, "stream %.*s: %s", BYTES_ARG(stream->settings.name), why);
    } else if (instant_reached(stream->warn_at, now)) {
        stream->warn_at = instant_plus_s(now, WARN_EVERY_S);
        nats_warn(stream->nats, "stream %.*s cannot be %s: %s", BYTES_ARG(stream->settings.name),
                  stream->is_creating ? "created" : "reached", why);
    }
    look_later(stream);
}

static void become_ready(struct nats_stream *stream, struct json info)
{
    struct json state = json_member(info, "state");

    stream->state = (struct nats_stream_state){api_number(state, "first_seq"), api_number(state, "last_seq"),
                                               api_time_ns(info, "created")};
    stream->is_ready = true;
    stream->trouble = NATS_UNTROUBLED;
    stream->appended_sequence = 0;
    LIST_FOR_EACH (link, &stream->waiting)
        CONTAINER_OF(link, struct nats_waiter, link)->task->deadline = stream->nats->env->now;
}

/* Without a leader, any replica may answer, with a state that is behind. */
static bool lacks_leader(struct json info)
{
    struct json cluster = json_member(info, "cluster");

    return json_member(cluster, "replicas").type == JSON_ARRAY && json_member(cluster, "leader").type != JSON_STRING;
}

static void take_info(struct nats_request *request, enum nats_outcome outcome, const struct nats_message *reply)
{
    struct nats_stream *stream = CONTAINER_OF(request, struct nats_stream, request);
    struct api_answer answer = api_read_answer(outcome, reply);

    if (answer.error == API_NO_SUCH_STREAM && !stream->is_creating)
        create(stream);
    else if (answer.outcome == NATS_REFUSED && answer.error != API_UNAVAILABLE)
        fail(stream, NATS_DECLINED, answer.why);
    else if (answer.outcome != NATS_DONE)
        fail(stream, NATS_UNANSWERED, answer.why);
    else if (json_member(answer.json, "state").type != JSON_OBJECT)
        fail(stream, NATS_UNANSWERED, "the answer has no state");
    else if (lacks_leader(answer.json))
        fail(stream, NATS_UNANSWERED, "it has no leader");
    else
        become_ready(stream, answer.json);
}

static void lose(struct nats_task *task)
{
    struct nats_stream *stream = CONTAINER_OF(task, struct nats_stream, task);

    nats_cancel(&stream->request);
    stream->is_ready = false;
    stream->trouble = NATS_UNTROUBLED;
}

void nats_stream_start(struct nats_stream *stream, struct nats *nats, const struct nats_stream_settings *settings)
{
    ASSERT(settings->name.size <= NATS_NAME_MAX && settings->subjects.size <= NATS_SUBJECT_MAX);
    *stream = (struct nats_stream){nats, *settings, .task = {.due = look, .lost = lose}, .request.answered = take_info};
    list_init(&stream->waiting);
    nats_add_task(nats, &stream->task);
}

static enum nats_outcome judge(struct nats_append *append, const struct api_answer *answer)
{
    struct nats_stream *stream = append->stream;

    if (answer->error == API_MESSAGE_TOO_LARGE)
        return NATS_TOO_LARGE;
    if (answer->outcome == NATS_DONE && append->sequence > 0) {
        stream->appended_sequence = MAX(stream->appended_sequence, append->sequence);
        return NATS_DONE;
    }
    if (stream->is_ready)
        nats_warn(stream->nats, "stream %.*s has not taken a message: %s", BYTES_ARG(stream->settings.name),
                  answer->outcome == NATS_DONE ? "the answer has no sequence" : answer->why);
    nats_stream_doubt(stream);
    return answer->outcome == NATS_DONE ? NATS_REFUSED : answer->outcome;
}

static void take_acknowledgement(struct nats_request *request, enum nats_outcome outcome,
                                 const struct nats_message *reply)
{
    struct nats_append *append = CONTAINER_OF(request, struct nats_append, request);
    struct api_answer answer = api_read_answer(outcome, reply);

    append->sequence = api_number(answer.json, "seq");
    if (!json_read_bool(json_member(answer.json, "duplicate"), &append->is_duplicate))
        append->is_duplicate = false;
    append->answered(append, judge(append, &answer));
}

enum nats_outcome nats_append(struct nats_stream *stream, struct nats_append *append,
                              const struct nats_publish *publish)
{
    append->stream = stream;
    append->request.answered = take_acknowledgement;
    return nats_request(stream->nats, &append->request, publish, 2 * api_timeout_ms(stream->nats));
}
