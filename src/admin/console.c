#include "admin/console.h"

#include "admin/command.h"
#include "base/json_reader.h"

#define OUTPUT_TOPIC   "$SYS/console/out"
#define LINES_PER_TURN 16

static struct bytes render(uint8_t memory[LOG_RENDERED_MAX], const struct log_entry *entry)
{
    struct writer out = writer_of(memory, LOG_RENDERED_MAX);

    log_render(&out, entry->unix_time_s, entry->level, log_entry_text(entry));
    return BYTES(memory, out.size - 1);
}

void console_ask_replay(struct admin *admin, struct caller caller, struct bytes filter)
{
    struct replay *replay = &admin->console.replays[admin->console.replay_count];

    if (admin->console.replay_count == REPLAYS_MAX || filter.size > sizeof replay->filter)
        return;
    *replay = (struct replay){.caller = caller, .filter_size = filter.size};
    bytes_copy(replay->filter, filter);
    admin->console.replay_count++;
}

/* Up to where the live lines go on, so that none is missed and none comes twice. */
static void send_replay(struct admin *admin, const struct replay *replay)
{
    struct bytes filter = BYTES(replay->filter, replay->filter_size);
    struct log_tail *tail = admin->host->log_tail;
    uint8_t memory[LOG_RENDERED_MAX];
    struct log_entry entry;

    for (uint64_t number = 0; tail && log_tail_read(tail, number, &entry) && entry.number < admin->console.next_line;
         number = entry.number + 1)
        desk_greet(admin->broker, replay->caller, filter, BYTES_OF(OUTPUT_TOPIC), render(memory, &entry));
}

bool console_has_work(const struct admin *admin)
{
    const struct log_tail *tail = admin->host->log_tail;

    return admin->console.replay_count > 0 || (tail && admin->console.next_line < log_tail_end(tail));
}

static void show(struct admin *admin, struct bytes text)
{
    desk_publish(admin->broker, BYTES_OF(OUTPUT_TOPIC), text, false);
}

static void show_lines(struct admin *admin)
{
    uint8_t memory[LOG_RENDERED_MAX];
    struct log_entry entry;

    for (int i = 0; i < LINES_PER_TURN && log_tail_read(admin->host->log_tail, admin->console.next_line, &entry); i++) {
        admin->console.next_line = entry.number + 1;
        show(admin, render(memory, &entry));
    }
}

void console_run(struct admin *admin)
{
    if (admin->console.replay_count > 0)
        send_replay(admin, &admin->console.replays[--admin->console.replay_count]);
    else if (console_has_work(admin))
        show_lines(admin);
}

/* A string keeps its escapes, so that it stays text. */
static struct bytes text_of(struct json value)
{
    return value.type == JSON_STRING ? BYTES(value.text.data + 1, value.text.size - 2) : value.text;
}

/* An object becomes "key=value key=value". What is nested deeper stays JSON. */
static void write_inline(struct writer *out, struct json value)
{
    struct json_items items = json_items_of(value);
    struct json key;
    struct json member;

    if (value.type != JSON_OBJECT) {
        write_format(out, " %.*s", BYTES_ARG(text_of(value)));
        return;
    }
    while (json_next(&items, &key, &member)) {
        struct bytes text = bytes_contain(member.text, ' ') ? member.text : text_of(member);

        write_format(out, " %.*s=%.*s", BYTES_ARG(text_of(key)), BYTES_ARG(text));
    }
}

/* A line for each member, and one more for each row of a list. */
static void write_result(struct writer *out, struct json result)
{
    struct json_items members = json_items_of(result);
    struct json key;
    struct json value;

    while (json_next(&members, &key, &value)) {
        struct json_items rows = json_items_of(value);

        if (value.type == JSON_NULL)
            continue;
        write_format(out, "%s%.*s:", out->size > 0 ? "\n" : "", BYTES_ARG(text_of(key)));
        if (value.type != JSON_ARRAY) {
            write_inline(out, value);
            continue;
        }
        for (struct json row; json_next(&rows, NULL, &row);) {
            write_format(out, "\n ");
            write_inline(out, row);
        }
    }
}

/* The text is never longer than twice its JSON. */
void console_show_result(struct admin *admin, struct bytes json)
{
    struct writer out = writer_of(heap_alloc(admin->env->heap, 2 * json.size), 2 * json.size);
    struct json document;

    if (out.data && json_parse(json, &document, NULL))
        write_result(&out, json_member(document, "result"));
    show(admin, out.size > 0 ? writer_bytes(&out) : BYTES_OF("done"));
    heap_free(admin->env->heap, out.data);
}

void console_show_failure(struct admin *admin, const char *code, const char *message)
{
    uint8_t memory[LOG_LINE_MAX];
    struct writer out = writer_of(memory, sizeof memory);

    write_format(&out, "failed (%s): ", code);
    log_escape(&out, bytes_from_string(message));
    show(admin, writer_bytes(&out));
}
