#include "admin/command.h"
#include "admin/console.h"
#include "admin/guard.h"
#include "base/json_reader.h"
#include "base/text.h"
#include "broker/survey.h"

#define STORE_PATIENCE_S 30

/* Holds the id, and a message whose every byte is escaped. */
#define FAILURE_MAX_BYTES (6 * JSON_FORMAT_MAX + 256)

static struct request *request_of(struct link *link)
{
    return CONTAINER_OF(link, struct request, link);
}

/* Its attachment may have held private keys. */
void request_free(struct request *request)
{
    struct admin *admin = request->admin;
    struct heap *heap = admin->env->heap;

    if (request->release)
        request->release(request);
    admin->request_count -= link_is_listed(&request->link);
    link_remove(&request->link);
    link_remove(&request->census_wait.link);
    store_call_cancel(&request->call);
    heap_free(heap, request->state);
    heap_free(heap, request->out.data);
    wipe(request->memory, request->size);
    heap_free(heap, request);
}

static void begin_result(struct writer *out, const struct request *request, bool ok)
{
    json_begin_object(out, NULL);
    json_bytes(out, "id", request->id);
    json_bool(out, "ok", ok);
}

/* The words are left out, since they may hold a password's hash. */
static void log_failure(const struct request *request, const char *message)
{
    struct admin *admin = request->admin;

    if (log_limit_allows(&admin->log_limit, admin->env->log, admin->env->now))
        log_warning(admin->env->log, "admin: cert:%.*s: %s failed: %s",
                    BYTES_ARG(bytes_first(request->operator_name, 96)),
                    request->command ? request->command->name : "a command", message);
}

void request_refuse(struct request *request, const char *code, const char *message)
{
    uint8_t memory[FAILURE_MAX_BYTES];
    struct writer out = writer_of(memory, sizeof memory);

    request->admin->commands_failed++;
    log_failure(request, message);
    audit_record(request, code, message);
    if (request->is_from_console) {
        console_show_failure(request->admin, code, message);
        return;
    }
    begin_result(&out, request, false);
    json_string(&out, "error", code);
    json_string(&out, "message", message);
    json_end_object(&out);
    desk_answer(request->admin->broker, request->caller, BYTES_OF(RESULT_TOPIC), writer_bytes(&out));
}

void request_fail(struct request *request, const char *code, const char *format, ...)
{
    char memory[JSON_FORMAT_MAX];
    struct writer message = writer_of(memory, sizeof memory);
    va_list arguments;

    va_start(arguments, format);
    write_format_list(&message, format, arguments);
    va_end(arguments);
    request_refuse(request, code, writer_string(&message));
    request_free(request);
}

/* False without memory. */
static bool attach(struct request *request, struct bytes attachment)
{
    struct heap *heap = request->admin->env->heap;
    size_t size = request->out.size + 1 + attachment.size;
    struct writer whole = writer_of(heap_alloc(heap, size), size);

    if (!whole.data)
        return false;
    write_bytes(&whole, writer_bytes(&request->out));
    write_u8(&whole, '\n');
    write_bytes(&whole, attachment);
    heap_free(heap, request->out.data);
    request->out = whole;
    return true;
}

/* False if the caller takes no packet so large. */
static bool send_result(struct request *request)
{
    struct bytes result = writer_bytes(&request->out);

    if (!request->is_from_console)
        return desk_answer(request->admin->broker, request->caller, BYTES_OF(RESULT_TOPIC), result);
    console_show_result(request->admin, bytes_split(&result, '\n'));
    return true;
}

static void deliver(struct request *request)
{
    struct admin *admin = request->admin;

    if (!send_result(request)) {
        request_fail(request, "too_large", "it has run, but its result of %zu bytes is above your Maximum Packet Size",
                     request->out.size);
        return;
    }
    admin->commands_done++;
    if (request->changes)
        log_info(admin->env->log, "admin: cert:%.*s ran %.*s", BYTES_ARG(request->operator_name),
                 BYTES_ARG(request->line));
    else
        audit_record(request, "ok", "");
    request_free(request);
}

static void give_up_on_entry(struct request *request)
{
    request_fail(request, "store", "it has run, but the disk has not taken its entry in the audit log");
}

static void take_entry_receipt(struct store_call *call, enum call_result result, struct bytes reply)
{
    (void)reply;
    (result == CALL_OK ? deliver : give_up_on_entry)(CONTAINER_OF(call, struct request, call));
}

/* The result of a change leaves only once the audit log has it. */
static void enter_and_deliver(struct request *request)
{
    uint8_t memory[JSON_FORMAT_MAX];
    struct writer message = writer_of(memory, sizeof memory);
    struct json document;

    if (json_parse_start(writer_bytes(&request->out), &document, NULL))
        (void)json_read_string(json_member(json_member(document, "result"), "message"), &message);
    store_call_cancel(&request->call);
    request->call.done = take_entry_receipt;
    if (audit_conclude(request, writer_bytes(&message)))
        request_continue_at(request, give_up_on_entry, instant_plus_s(request->admin->env->now, STORE_PATIENCE_S));
    else
        give_up_on_entry(request);
}

void request_finish_with(struct request *request, struct bytes attachment)
{
    json_end_object(&request->out);
    json_end_object(&request->out);
    if (request->out.failed) {
        request_fail(request, "too_large", "it has run, but its result is above %zu KiB", RESULT_MAX_BYTES / KIB);
    } else if (attachment.size > 0 && !attach(request, attachment)) {
        request_fail(request, "no_memory", "it has run, but there is no memory for its result");
    } else if (request->audit_ticket != 0) {
        enter_and_deliver(request);
    } else {
        deliver(request);
    }
}

void request_finish(struct request *request)
{
    request_finish_with(request, NO_BYTES);
}

/* The store's word starts a turn, so there is nothing to wake for but the end of our patience. */
static void await_store(struct request *request)
{
    enum survey_fate fate = survey_fate_of(request->admin->broker, request->ticket);

    if (fate == SURVEY_STORED) {
        request_continue(request, request->step_when_stored);
        request->step_when_stored = NULL;
    } else if (fate == SURVEY_LOST || instant_reached(request->step_due, request->admin->env->now)) {
        request_fail(request, "store", "the disk has not taken what was done, so a restart may undo it");
    } else {
        request->step = await_store;
    }
}

void request_continue_when_stored(struct request *request, void (*step)(struct request *request))
{
    request->ticket = survey_ticket(request->admin->broker);
    request->step_due = instant_plus_s(request->admin->env->now, STORE_PATIENCE_S);
    request->step_when_stored = step;
    await_store(request);
}

void request_finish_when_stored(struct request *request)
{
    request_continue_when_stored(request, request_finish);
}

void *request_state(struct request *request, size_t size)
{
    ASSERT(!request->state);
    request->state = heap_alloc_zeroed(request->admin->env->heap, size);
    if (request->state)
        return request->state;
    request_fail(request, "no_memory", "the broker is out of memory");
    return NULL;
}

void request_continue_at(struct request *request, void (*step)(struct request *request), struct instant due)
{
    request->step = step;
    request->step_due = due;
}

void request_continue(struct request *request, void (*step)(struct request *request))
{
    request_continue_at(request, step, request->admin->env->now);
}

void request_send_errand(struct request *request, bool (*visit)(struct errand *errand, struct site *site),
                         void (*done)(struct errand *errand))
{
    request->errand = (struct errand){.visit = visit, .done = done};
    errand_start(&request->admin->host->errands, &request->errand);
}

bool request_number_option(struct request *request, const char *name, uint64_t max, uint64_t *value)
{
    struct bytes text;

    if (!request_option(request, name, &text) || text_parse_number(text, 10, max, value))
        return true;
    request_fail(request, "usage", "%s takes a number up to %llu, and not \"%.*s\"", name, (unsigned long long)max,
                 BYTES_ARG(bytes_first(text, WORD_QUOTED_MAX)));
    return false;
}

static void run_command(struct request *request)
{
    request->out = writer_of(heap_alloc(request->admin->env->heap, RESULT_MAX_BYTES), RESULT_MAX_BYTES);
    if (!request->out.data) {
        request_fail(request, "no_memory", "the broker is out of memory");
        return;
    }
    begin_result(&request->out, request, true);
    json_begin_object(&request->out, "result");
    request->command->run(request);
}

void request_proceed(struct request *request)
{
    request_continue(request, run_command);
}

void request_enqueue(struct request *request)
{
    list_append(&request->admin->requests, &request->link);
    request->admin->request_count++;
    request_continue(request, guard_check);
}

/* Each step is bounded, so one that is due is a turn's share. It is the oldest request's. */
void requests_run(struct admin *admin)
{
    LIST_FOR_EACH_SAFE (link, &admin->requests) {
        struct request *request = request_of(link);
        void (*step)(struct request *request) = request->step;
        bool only_looks = request->step_when_stored != NULL;

        if (!step || !(only_looks || instant_reached(request->step_due, admin->env->now)))
            continue;
        request->step = NULL;
        step(request);
        if (!only_looks)
            return;
    }
}

struct instant requests_deadline(const struct admin *admin)
{
    struct instant deadline = NEVER;

    LIST_FOR_EACH (link, &admin->requests) {
        const struct request *request = request_of(link);

        if (request->step_when_stored && survey_fate_of(admin->broker, request->ticket) != SURVEY_PENDING)
            return admin->env->now;
        if (request->step)
            deadline = instant_earlier(deadline, request->step_due);
    }
    return deadline;
}

void requests_clear(struct admin *admin)
{
    LIST_FOR_EACH_SAFE (link, &admin->requests)
        request_free(request_of(link));
    audit_clear(admin);
}
