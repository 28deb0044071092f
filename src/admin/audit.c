#include "store/audit.h"

#include "admin/commands.h"
#include "admin/stored.h"
#include "base/hash.h"
#include "base/text.h"

#define GATHERED_MAX   (64 * KIB)
#define REPEAT_QUIET_S 600
#define REPEATS_WAIT_S 60

/* What follows a word that is no command may be anything, a password too. */
static void write_command(struct writer *out, const struct request *request)
{
    struct bytes line = request->line;
    struct bytes first_word = bytes_first(line, MIN(text_find(line, BYTES_OF(" ")), (size_t)WORD_QUOTED_MAX));

    write_format(out, "%.*s", BYTES_ARG(request->command ? line : first_word));
    if (request->attachment.size > 0)
        write_format(out, " (with %zu bytes)", request->attachment.size);
}

static void write_entry(struct writer *out, const struct request *request, const char *outcome, struct bytes message)
{
    uint8_t memory[AUDIT_TEXT_MAX];
    struct writer command = writer_of(memory, sizeof memory);

    write_command(&command, request);
    audit_entry_write(out, &(struct audit_entry){
                               .unix_time_s = request->admin->env->unix_time_s,
                               .is_change = request->audit_ticket != 0,
                               .is_signed = request->is_signed,
                               .is_from_console = request->is_from_console,
                               .peer = request->peer,
                               .operator_name = request->operator_name,
                               .command = writer_bytes(&command),
                               .outcome = bytes_from_string(outcome),
                               .message = message,
                           });
}

static bool send_entries(struct admin *admin, struct store_call *call, uint64_t ticket, struct bytes entries)
{
    uint8_t *room = store_call_begin(admin->host->store_line, call, CALL_AUDIT_APPEND, sizeof ticket + entries.size);

    if (room) {
        store_le64(room, ticket);
        bytes_copy(room + sizeof ticket, entries);
    }
    return room != NULL;
}

/* `count` is how many commands the entry stands for. */
static void gather(struct admin *admin, struct bytes entry, uint64_t count)
{
    struct audit_office *office = &admin->audit;

    if (buffer_size(&office->gathered) >= GATHERED_MAX || !buffer_append(&office->gathered, admin->env->heap, entry))
        office->left_out += count;
}

static void gather_repeats(struct admin *admin, struct audit_recent *recent)
{
    uint8_t words[LOG_LINE_MAX];
    uint8_t memory[AUDIT_ENTRY_MAX];
    struct writer command = writer_of(words, sizeof words);
    struct writer entry = writer_of(memory, sizeof memory);

    if (recent->repeats == 0)
        return;
    write_format(&command, "%s (%llu more)", recent->command ? recent->command->name : "any command",
                 (unsigned long long)recent->repeats);
    audit_entry_write(&entry, &(struct audit_entry){
                                  .unix_time_s = admin->env->unix_time_s,
                                  .is_from_console = recent->is_from_console,
                                  .peer = recent->peer,
                                  .operator_name = BYTES(recent->name, recent->name_size),
                                  .command = writer_bytes(&command),
                                  .outcome = bytes_from_string(recent->command ? "ok" : "rate_limited"),
                              });
    gather(admin, writer_bytes(&entry), recent->repeats);
    recent->repeats = 0;
}

static void gather_loss(struct admin *admin)
{
    struct audit_office *office = &admin->audit;
    uint8_t words[LOG_LINE_MAX];
    uint8_t memory[AUDIT_ENTRY_MAX];
    struct writer message = writer_of(words, sizeof words);
    struct writer entry = writer_of(memory, sizeof memory);

    write_format(&message, "%llu commands that changed nothing came faster than they could be entered",
                 (unsigned long long)office->left_out);
    audit_entry_write(&entry, &(struct audit_entry){.unix_time_s = admin->env->unix_time_s,
                                                    .outcome = BYTES_OF("left_out"),
                                                    .message = writer_bytes(&message)});
    if (buffer_append(&office->gathered, admin->env->heap, writer_bytes(&entry)))
        office->left_out = 0;
}

static void take_receipt(struct store_call *call, enum call_result result, struct bytes reply);

static void send_gathered(struct admin *admin)
{
    struct audit_office *office = &admin->audit;

    if (office->left_out > 0)
        gather_loss(admin);
    if (buffer_size(&office->gathered) == 0)
        return;
    store_call_cancel(&office->call);
    office->call.done = take_receipt;
    if (send_entries(admin, &office->call, 0, buffer_bytes(&office->gathered)))
        buffer_clear(&office->gathered, admin->env->heap);
}

static void take_receipt(struct store_call *call, enum call_result result, struct bytes reply)
{
    struct admin *admin = CONTAINER_OF(call, struct admin, audit.call);

    if (result != CALL_OK && log_limit_allows(&admin->log_limit, admin->env->log, admin->env->now))
        log_warning(admin->env->log, "admin: the audit log has lost entries: %.*s", BYTES_ARG(reply));
    send_gathered(admin);
}

void audit_run(struct admin *admin)
{
    if (instant_reached(audit_deadline(admin), admin->env->now))
        audit_flush(admin);
}

struct instant audit_deadline(const struct admin *admin)
{
    return admin->audit.has_repeats ? admin->audit.repeats_due : NEVER;
}

void audit_flush(struct admin *admin)
{
    admin->audit.has_repeats = false;
    for (size_t i = 0; i < AUDIT_RECENT_COUNT; i++)
        gather_repeats(admin, &admin->audit.recent[i]);
    send_gathered(admin);
}

void audit_clear(struct admin *admin)
{
    store_call_cancel(&admin->audit.call);
    buffer_clear(&admin->audit.gathered, admin->env->heap);
}

static bool send_change(const struct request *request, struct store_call *call, const char *outcome,
                        struct bytes message)
{
    uint8_t memory[AUDIT_ENTRY_MAX];
    struct writer entry = writer_of(memory, sizeof memory);

    write_entry(&entry, request, outcome, message);
    return send_entries(request->admin, call, request->audit_ticket, writer_bytes(&entry));
}

bool audit_begin(struct request *request)
{
    struct admin *admin = request->admin;

    if (!stored_has_disk(admin))
        return true;
    audit_flush(admin);
    request->audit_ticket = ++admin->audit.last_ticket;
    if (send_change(request, NULL, "begun", NO_BYTES))
        return true;
    request->audit_ticket = 0;
    return false;
}

bool audit_conclude(struct request *request, struct bytes message)
{
    return send_change(request, &request->call, "ok", message);
}

/* Of the command and its words, whatever its cursor. */
static uint64_t hash_command(const struct request *request)
{
    const struct words *words = &request->words;
    struct hash_key key = {0};

    key.words[0] = hash_bytes(&key, bytes_from_string(request->command->name));
    for (size_t i = 0; i < words->count; i++)
        key.words[0] = hash_bytes(&key, words->items[i]);
    for (size_t i = 0; i < words->option_count; i++) {
        if (bytes_equal(words->options[i].name, BYTES_OF("--after")))
            continue;
        key.words[0] = hash_bytes(&key, words->options[i].name);
        key.words[0] = hash_bytes(&key, words->options[i].value);
    }
    return key.words[0];
}

/* The connection's own, or else the one whose turn it is to make way. */
static struct audit_recent *find_recent(struct audit_office *office, uint64_t connection)
{
    for (size_t i = 0; i < AUDIT_RECENT_COUNT; i++) {
        if (office->recent[i].connection == connection)
            return &office->recent[i];
    }
    return &office->recent[office->next_recent++ % AUDIT_RECENT_COUNT];
}

/* A read that is asked again repeats itself, and so does each command of a flood. They are remembered apart. */
static bool count_if_repeat(const struct request *request, const char *outcome)
{
    struct audit_office *office = &request->admin->audit;
    struct instant now = request->admin->env->now;
    struct caller caller = request->caller;
    bool is_flood = strcmp(outcome, "rate_limited") == 0;
    uint64_t words[] = {caller.edge, caller.handle.slot, caller.handle.generation, is_flood};
    struct audit_recent *recent;

    if (!is_flood && strcmp(outcome, "ok") != 0)
        return false;

    struct audit_recent entry = {
        .connection = hash_bytes(&(struct hash_key){0}, BYTES(words, sizeof words)),
        .line = is_flood ? 0 : hash_command(request),
        .until = instant_plus_s(now, REPEAT_QUIET_S),
        .command = is_flood ? NULL : request->command,
        .is_from_console = request->is_from_console,
        .peer = request->peer,
        .name_size = (uint8_t)MIN(request->operator_name.size, sizeof entry.name),
    };

    recent = find_recent(office, entry.connection);
    if (recent->connection == entry.connection && recent->line == entry.line && !instant_reached(recent->until, now)) {
        if (!office->has_repeats)
            office->repeats_due = instant_plus_s(now, REPEATS_WAIT_S);
        office->has_repeats = true;
        recent->repeats++;
        return true;
    }
    gather_repeats(request->admin, recent);
    bytes_copy(entry.name, bytes_first(request->operator_name, entry.name_size));
    *recent = entry;
    return false;
}

void audit_record(const struct request *request, const char *outcome, const char *message)
{
    struct admin *admin = request->admin;
    struct audit_office *office = &admin->audit;
    uint8_t memory[AUDIT_ENTRY_MAX];
    struct writer entry = writer_of(memory, sizeof memory);

    /* Without memory, the entry says only that it was begun. */
    if (request->audit_ticket != 0) {
        send_change(request, NULL, outcome, bytes_from_string(message));
        return;
    }
    if (!stored_has_disk(admin) || count_if_repeat(request, outcome))
        return;
    write_entry(&entry, request, outcome, bytes_from_string(message));
    gather(admin, writer_bytes(&entry), 1);
    if (!store_call_is_pending(&office->call))
        send_gathered(admin);
}

static void take_page(struct store_call *call, enum call_result result, struct bytes reply)
{
    struct request *request = stored_take_reply(call, result, reply);
    struct reader in = reader_of(reply);
    struct audit_entry entry;
    uint64_t last = 0;

    if (!request)
        return;
    json_begin_array(&request->out, "audit");
    for (size_t rows = 0; !request_page_is_full(request, rows) && audit_entry_read(&in, &entry); rows++) {
        audit_entry_json(&request->out, &entry);
        last = entry.number;
    }
    json_end_array(&request->out);
    if (in.left > 0 || reply.size >= AUDIT_PAGE_SIZE)
        json_format(&request->out, "next", "%llu", (unsigned long long)last);
    else
        json_null(&request->out, "next");
    request_finish(request);
}

static void run_audit(struct request *request)
{
    uint64_t after = 0;

    if (!request_number_option(request, "--after", UINT64_MAX, &after))
        return;
    audit_flush(request->admin);
    stored_ask(request, CALL_AUDIT_READ, BYTES(&after, sizeof after), NO_BYTES, take_page);
}

const struct command audit_commands[] = {
    {"audit", "[--after NUMBER]", "who has run which command, and what came of it", .run = run_audit},
    {0},
};
