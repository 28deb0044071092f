#include "admin/commands.h"
#include "base/utf8.h"
#include "broker/survey.h"
#include "mqtt/topic.h"

#define STEPS_PER_PAGE    8192
#define STEPS_PER_TURN    512 /* of a deletion */
#define TOPIC_SHOWN_BYTES (2 * KIB)
#define PREVIEW_BYTES     64

struct deletion {
    struct retained_scan *scan;
    uint64_t count;
};

static struct retained *retained_of(const struct request *request)
{
    return survey_retained(request->admin->broker);
}

/* On failure these two have failed the request, and return NULL. */

static struct retained_scan *begin_scan(struct request *request)
{
    struct bytes filter = request->words.count > 0 ? request->words.items[0] : BYTES_OF("#");
    struct retained_scan *scan;

    if (filter.size > UINT16_MAX || !utf8_is_text(filter) || !mqtt_filter_is_valid(filter)) {
        request_fail(request, "usage", "\"%.*s\" is not a topic filter; + is a whole level, and # the whole last one",
                     BYTES_ARG(bytes_first(filter, WORD_QUOTED_MAX)));
        return NULL;
    }
    scan = retained_scan_begin(retained_of(request), filter);
    if (!scan)
        request_fail(request, "no_memory", "the broker is out of memory");
    return scan;
}

static struct retained_scan *resume_scan(struct request *request)
{
    struct parked_scans *parked = &request->admin->parked_scans;
    uint64_t cursor = 0;

    if (!request_number_option(request, "--after", UINT32_MAX, &cursor))
        return NULL;
    for (struct parked_scan *slot = parked->slots; slot < parked->slots + PARKED_SCANS_MAX; slot++) {
        struct retained_scan *scan = slot->scan;

        if (scan && slot->cursor == cursor) {
            *slot = (struct parked_scan){0};
            return scan;
        }
    }
    request_fail(request, "not_found", "that cursor has been used, or has lapsed; start the list again");
    return NULL;
}

static uint32_t park(struct parked_scans *parked, struct retained *retained, struct retained_scan *scan)
{
    struct parked_scan *oldest = parked->slots;

    for (struct parked_scan *slot = parked->slots; slot < parked->slots + PARKED_SCANS_MAX; slot++) {
        if (slot->cursor < oldest->cursor)
            oldest = slot;
    }
    if (oldest->scan)
        retained_scan_end(retained, oldest->scan);
    *oldest = (struct parked_scan){scan, ++parked->last_cursor};
    return oldest->cursor;
}

void parked_scans_clear(struct parked_scans *parked, struct retained *retained)
{
    for (size_t i = 0; i < PARKED_SCANS_MAX; i++) {
        if (parked->slots[i].scan)
            retained_scan_end(retained, parked->slots[i].scan);
    }
}

static void write_row(struct writer *out, const struct message *message, struct instant now)
{
    json_begin_object(out, NULL);
    json_bytes(out, "topic", bytes_first(message_topic(message), TOPIC_SHOWN_BYTES));
    json_unsigned(out, "qos", message->qos);
    json_unsigned(out, "bytes", message->payload_size);
    if (message->expires.us == NEVER.us)
        json_null(out, "expires_in_s");
    else
        json_unsigned(out, "expires_in_s", instant_us_between(now, message->expires) / US_PER_S);
    json_bytes(out, "preview", bytes_first(message_tail(message, message->payload_size), PREVIEW_BYTES));
    json_end_object(out);
}

static void run_retained(struct request *request)
{
    struct retained *retained = retained_of(request);
    struct retained_scan *scan = request_option(request, "--after", NULL) ? resume_scan(request) : begin_scan(request);
    size_t rows = 0;

    if (!scan)
        return;
    retained_scan_include_later(scan);
    json_begin_array(&request->out, "retained");
    for (int i = 0; i < STEPS_PER_PAGE && !retained_scan_is_finished(scan) && !request_page_is_full(request, rows);
         i++) {
        const struct message *message = retained_scan_current(scan);

        if (message) {
            write_row(&request->out, message, request->admin->env->now);
            rows++;
        }
        retained_scan_advance(retained, scan);
    }
    json_end_array(&request->out);
    if (retained_scan_is_finished(scan)) {
        retained_scan_end(retained, scan);
        json_null(&request->out, "next");
    } else {
        json_format(&request->out, "next", "%u", park(&request->admin->parked_scans, retained, scan));
    }
    request_finish(request);
}

static void end_deletion(struct request *request)
{
    struct deletion *deletion = request->state;

    retained_scan_end(retained_of(request), deletion->scan);
}

static void delete_some(struct request *request)
{
    struct deletion *deletion = request->state;

    for (int i = 0; i < STEPS_PER_TURN && !retained_scan_is_finished(deletion->scan); i++) {
        const struct message *message = retained_scan_current(deletion->scan);

        if (message && !survey_delete_retained(request->admin->broker, message_topic(message))) {
            request_fail(request, "no_memory", "the broker ran out of memory after deleting %llu; send it again",
                         (unsigned long long)deletion->count);
            return;
        }
        deletion->count += message != NULL;
        retained_scan_advance(retained_of(request), deletion->scan);
    }
    if (!retained_scan_is_finished(deletion->scan)) {
        request_continue_when_stored(request, delete_some);
        return;
    }
    json_unsigned(&request->out, "deleted", deletion->count);
    json_format(&request->out, "message", "Deleted %llu retained message%s.", (unsigned long long)deletion->count,
                deletion->count == 1 ? "" : "s");
    request_finish_when_stored(request);
}

static void run_retained_delete(struct request *request)
{
    struct deletion *deletion = request_state(request, sizeof *deletion);
    struct retained_scan *scan = deletion ? begin_scan(request) : NULL;

    if (!scan)
        return;
    deletion->scan = scan;
    request->release = end_deletion;
    delete_some(request);
}

const struct command retained_commands[] = {
    {"retained", "[FILTER] [--after CURSOR]", "lists retained messages", .most_words = 1, .run = run_retained},
    {"retained delete", "FILTER", "deletes the retained messages that match; subscribers are not told",
     .least_words = 1, .most_words = 1, .changes = true, .run = run_retained_delete},
    {0},
};
