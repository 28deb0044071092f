/* What happens on a connection that is up: publishes, requests, subscriptions and tasks. */
#include <inttypes.h>

#include "base/text.h"
#include "nats/client_state.h"

#define COMMAND_MAX (NATS_SUBJECT_MAX + 32)

const char *nats_outcome_text(enum nats_outcome outcome)
{
    static const char *const texts[] = {
        [NATS_DONE] = "done",
        [NATS_DOWN] = "the link is down",
        [NATS_TOO_LARGE] = "it is too large for the NATS cluster",
        [NATS_TIMED_OUT] = "JetStream does not answer",
        [NATS_NO_RESPONDERS] = "JetStream is not there to answer",
        [NATS_REFUSED] = "JetStream refuses it",
    };

    return texts[outcome];
}

static enum nats_outcome send(struct nats *nats, const struct nats_publish *publish, struct bytes reply_to)
{
    size_t size = nats_publish_size(publish, reply_to);
    struct writer out;

    if (nats->phase != NATS_UP)
        return NATS_DOWN;
    if (nats_payload_size(publish) > nats->max_payload || publish->subject.size > NATS_SUBJECT_MAX)
        return NATS_TOO_LARGE;
    out = writer_of(uplink_extend(nats->uplink, size), size);
    if (!out.data)
        return NATS_DOWN;
    nats_write_publish(&out, publish, reply_to);
    ASSERT(!out.failed && out.size == size);
    return NATS_DONE;
}

enum nats_outcome nats_publish(struct nats *nats, const struct nats_publish *publish)
{
    return send(nats, publish, publish->reply_to);
}

static struct nats_request *request_of(struct link *link)
{
    return link ? CONTAINER_OF(link, struct nats_request, link) : NULL;
}

static struct bytes reply_prefix(const struct nats *nats)
{
    return bytes_first(nats->replies.subject, nats->replies.subject.size - strlen("*"));
}

enum nats_outcome nats_request(struct nats *nats, struct nats_request *request, const struct nats_publish *publish,
                               uint32_t timeout_ms)
{
    char memory[NATS_INBOX_MAX];
    struct writer reply_to = writer_of(memory, sizeof memory);
    struct link *later = &nats->requests.ends;
    enum nats_outcome outcome;

    ASSERT(request->number == 0);
    write_format(&reply_to, "%.*s%" PRIu64, BYTES_ARG(reply_prefix(nats)), ++nats->last_number);
    outcome = send(nats, publish, writer_bytes(&reply_to));
    if (outcome != NATS_DONE)
        return outcome;

    request->number = nats->last_number;
    request->deadline = instant_plus_ms(nats->env->now, timeout_ms);
    while (later->previous != &nats->requests.ends &&
           !instant_reached(request_of(later->previous)->deadline, request->deadline))
        later = later->previous;
    link_insert_before(later, &request->link);
    return NATS_DONE;
}

void nats_cancel(struct nats_request *request)
{
    link_remove(&request->link);
    request->number = 0;
}

static void answer(struct nats_request *request, enum nats_outcome outcome, const struct nats_message *reply)
{
    nats_cancel(request);
    request->answered(request, outcome, outcome == NATS_DONE ? reply : NULL);
}

/* Replies come nearly in order, so the search is short. */
static void take_reply(struct nats_subscription *replies, const struct nats_message *message)
{
    struct nats *nats = CONTAINER_OF(replies, struct nats, replies);
    uint64_t number;

    if (!text_parse_number(bytes_after(message->subject, reply_prefix(nats).size), 10, UINT64_MAX, &number))
        return;
    LIST_FOR_EACH (link, &nats->requests) {
        if (request_of(link)->number == number) {
            answer(request_of(link), message->status == NATS_STATUS_NO_RESPONDERS ? NATS_NO_RESPONDERS : NATS_DONE,
                   message);
            return;
        }
    }
}

static struct nats_subscription *subscription_of(struct link *link)
{
    return CONTAINER_OF(link, struct nats_subscription, link);
}

static void announce(struct nats *nats, const struct nats_subscription *subscription, bool is_wanted)
{
    char memory[COMMAND_MAX];
    struct writer out = writer_of(memory, sizeof memory);

    if (is_wanted)
        write_format(&out, "SUB %.*s %" PRIu64 "\r\n", BYTES_ARG(subscription->subject), subscription->id);
    else
        write_format(&out, "UNSUB %" PRIu64 "\r\n", subscription->id);
    if (nats->phase == NATS_UP)
        uplink_write(nats->uplink, writer_bytes(&out));
}

void nats_subscribe(struct nats *nats, struct nats_subscription *subscription)
{
    ASSERT(subscription->id == 0 && subscription->subject.size <= NATS_SUBJECT_MAX);
    subscription->id = ++nats->last_number;
    list_append(&nats->subscriptions, &subscription->link);
    announce(nats, subscription, true);
}

void nats_unsubscribe(struct nats *nats, struct nats_subscription *subscription)
{
    if (subscription->id == 0)
        return;
    announce(nats, subscription, false);
    link_remove(&subscription->link);
    subscription->id = 0;
}

void exchange_take_message(struct nats *nats, const struct nats_operation *operation)
{
    LIST_FOR_EACH (link, &nats->subscriptions) {
        struct nats_subscription *subscription = subscription_of(link);

        if (subscription->id == operation->subscription_id) {
            subscription->received(subscription, &operation->message);
            return;
        }
    }
}

static struct nats_task *task_of(struct link *link)
{
    return CONTAINER_OF(link, struct nats_task, link);
}

void nats_add_task(struct nats *nats, struct nats_task *task)
{
    task->deadline = nats->env->now;
    list_append(&nats->tasks, &task->link);
}

uint64_t nats_write_inbox(struct nats *nats, struct writer *out)
{
    uint64_t number;

    random_fill(nats->env->random, &number, sizeof number);
    write_format(out, "_INBOX.%016" PRIx64, number);
    return number;
}

void exchange_init(struct nats *nats)
{
    struct writer inbox = writer_of(nats->inbox, sizeof nats->inbox);

    list_init(&nats->tasks);
    list_init(&nats->subscriptions);
    list_init(&nats->requests);
    nats_write_inbox(nats, &inbox);
    write_format(&inbox, ".*");
    nats->replies = (struct nats_subscription){.subject = writer_bytes(&inbox), .received = take_reply};
    nats_subscribe(nats, &nats->replies);
}

void exchange_open(struct nats *nats)
{
    LIST_FOR_EACH (link, &nats->subscriptions)
        announce(nats, subscription_of(link), true);
    LIST_FOR_EACH (link, &nats->tasks)
        task_of(link)->deadline = nats->env->now;
}

/* The tasks go first, so that no stream still passes for ready when an append hears of it. */
void exchange_close(struct nats *nats)
{
    struct nats_request *request;

    LIST_FOR_EACH (link, &nats->tasks)
        task_of(link)->lost(task_of(link));
    while ((request = request_of(list_first(&nats->requests))))
        answer(request, NATS_DOWN, NULL);
}

void exchange_run(struct nats *nats)
{
    struct nats_request *request;

    while (nats->phase == NATS_UP && (request = request_of(list_first(&nats->requests))) &&
           instant_reached(request->deadline, nats->env->now))
        answer(request, NATS_TIMED_OUT, NULL);
    LIST_FOR_EACH (link, &nats->tasks) {
        struct nats_task *task = task_of(link);

        if (nats->phase == NATS_UP && instant_reached(task->deadline, nats->env->now)) {
            task->deadline = NEVER;
            task->due(task);
        }
    }
}

struct instant exchange_deadline(const struct nats *nats)
{
    struct nats_request *request = request_of(list_first(&nats->requests));
    struct instant deadline = request ? request->deadline : NEVER;

    LIST_FOR_EACH (link, &nats->tasks)
        deadline = instant_earlier(deadline, task_of(link)->deadline);
    return nats->phase == NATS_UP ? deadline : NEVER;
}
