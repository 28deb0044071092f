#include "admin/intake.h"

#include "admin/commands.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/utf8.h"

#define ID_MAX_BYTES        64
#define LINE_MAX_BYTES      (72 * KIB) /* the longest topic, and some */
#define SIGNATURE_MAX_BYTES 512
#define REQUESTS_MAX        32

/* Each operator has an allowance of time, which refills as time passes. */
#define ALLOWANCE_MS  5000
#define READ_COST_MS  5
#define OTHER_COST_MS 100 /* a change, a line on the console, or a mistake */

struct refusal {
    const char *code; /* NULL if there is none */
    struct writer message;
};

PRINTF(3, 4) static bool refuse(struct refusal *refusal, const char *code, const char *format, ...)
{
    va_list arguments;

    refusal->code = code;
    va_start(arguments, format);
    write_format_list(&refusal->message, format, arguments);
    va_end(arguments);
    return false;
}

static bool is_id(struct bytes id)
{
    for (size_t i = 0; i < id.size; i++) {
        uint8_t letter = id.data[i] | 0x20;

        if (!(letter >= 'a' && letter <= 'z') && !bytes_contain(BYTES_OF("0123456789._-"), id.data[i]))
            return false;
    }
    return id.size > 0 && id.size <= ID_MAX_BYTES;
}

/* The request then borrows from the payload. An id that is not one is left empty. */
static void split(struct request *request, struct bytes payload)
{
    struct bytes line = bytes_split(&payload, '\n');
    struct bytes id = request->is_from_console ? NO_BYTES : bytes_split(&line, ' ');

    request->id = is_id(id) ? id : NO_BYTES;
    request->line = text_trim(line);
    request->signature = text_trim(bytes_split(&payload, '\n'));
    request->attachment = payload;
}

static bool is_well_framed(const struct request *request, struct refusal *refusal)
{
    if (request->id.size == 0 && !request->is_from_console)
        return refuse(refusal, "malformed", "a request starts with an id: up to %d letters, digits, '.', '_' or '-'",
                      ID_MAX_BYTES);
    if (request->line.size > LINE_MAX_BYTES || !utf8_is_text(request->line))
        return refuse(refusal, "malformed", "a command is one line of UTF-8, of at most %zu KiB", LINE_MAX_BYTES / KIB);
    if (request->signature.size > SIGNATURE_MAX_BYTES)
        return refuse(refusal, "malformed", "the second line is for a signature, of at most %d bytes",
                      SIGNATURE_MAX_BYTES);
    return true;
}

static bool parse(struct request *request, struct writer *room, struct refusal *refusal)
{
    struct bytes rest = request->line;
    const struct command *command = request->command = commands_find(&rest);
    struct words *words = &request->words;
    struct bytes first = bytes_first(rest, MIN(text_find(rest, BYTES_OF(" ")), (size_t)WORD_QUOTED_MAX));

    if (!command)
        return refuse(refusal, "unknown_command", "there is no command \"%.*s\"; `help` lists them", BYTES_ARG(first));
    if (words_parse(rest, command->usage, room, words, &refusal->message)) {
        request->changes = command->changes && !(command->reads_without_words && words->count == 0);
        if (words->count < command->least_words || words->count > command->most_words)
            write_format(&refusal->message, "too %s words", words->count < command->least_words ? "few" : "many");
        else if (request->attachment.size > 0 && !command->takes_attachment)
            write_format(&refusal->message, "it takes no attachment");
        else
            return true;
    }
    return refuse(refusal, "usage", "; usage: %s%s%s", command->name, command->usage[0] ? " " : "", command->usage);
}

/* Operators are few, and those who share an allowance by chance only share its rate. */
static bool can_afford(struct admin *admin, struct bytes operator_name, uint32_t cost_ms)
{
    struct instant *paid_until = &admin->allowances[hash_bytes(&(struct hash_key){0}, operator_name) % ALLOWANCE_COUNT];
    uint64_t debt_us = instant_us_between(admin->env->now, *paid_until);

    if (debt_us >= (uint64_t)ALLOWANCE_MS * US_PER_MS)
        return false;
    *paid_until = instant_plus_ms(instant_plus_us(admin->env->now, debt_us), cost_ms);
    return true;
}

static void judge(struct request *request, const char *objection, struct writer *room, struct refusal *refusal)
{
    struct admin *admin = request->admin;
    bool is_sound = objection ? refuse(refusal, "not_live", "%s", objection)
                              : is_well_framed(request, refusal) && parse(request, room, refusal);
    bool is_cheap = is_sound && !request->changes && !request->is_from_console;

    if (!can_afford(admin, request->operator_name, is_cheap ? READ_COST_MS : OTHER_COST_MS)) {
        refusal->message.size = 0;
        refusal->message.failed = false;
        refuse(refusal, "rate_limited", "too many commands; wait %d ms, and send it again", OTHER_COST_MS);
    } else if (is_sound && admin->request_count >= REQUESTS_MAX) {
        refuse(refusal, "busy", "%d commands are under way; send it again when one has ended", REQUESTS_MAX);
    }
}

static struct bytes copy_into(struct writer *room, struct bytes bytes)
{
    size_t start = room->size;

    write_bytes(room, bytes);
    return BYTES(room->data + start, bytes.size);
}

void intake_take(struct admin *admin, const struct desk_command *command)
{
    struct request head = {
        .admin = admin,
        .caller = command->caller,
        .operator_name = command->operator_name,
        .peer = command->peer,
        .is_from_console = command->is_from_console,
    };
    char message_memory[JSON_FORMAT_MAX];
    struct refusal refusal = {.message = writer_of(message_memory, sizeof message_memory)};
    struct request *request;
    struct writer room;

    split(&head, command->payload);
    head.size = command->operator_name.size + command->payload.size + head.line.size;
    request = heap_alloc(admin->env->heap, sizeof *request + head.size);
    if (!request) {
        request_refuse(&head, "no_memory", "the broker is out of memory");
        return;
    }
    *request = head;
    room = writer_of(request->memory, request->size);
    request->operator_name = copy_into(&room, command->operator_name);
    split(request, copy_into(&room, command->payload));

    judge(request, command->objection, &room, &refusal);
    if (refusal.code)
        request_fail(request, refusal.code, "%s", writer_string(&refusal.message));
    else
        request_enqueue(request);
}
