#include "web/core/call.h"

#include "crypto/drbg.h"
#include "web/core/platform.h"

#define EXPORT(name) __attribute__((export_name(#name))) name

#define VALUE_MAX    (24 * MIB)
#define PROBLEMS_MAX MIB
#define PROBLEM_MAX  (64 * KIB) /* with every byte escaped */
#define TEXT_MAX     (4 * KIB)

struct reply {
    struct bytes value; /* empty after a failure */
    struct bytes problems;
    struct bytes attachment;
};

/* The page copies a request into the room that the first returns, runs it, copies the reply out, and ends the call.
 * The first two return NULL without memory. */
uint8_t *EXPORT(call_begin)(size_t size);
const struct reply *EXPORT(call_run)(void);
void EXPORT(call_end)(void);

static const struct {
    const char *name;
    bool (*run)(struct call *call);
} calls[] = {
    {"schema", call_schema},
    {"readToml", call_read_toml},
    {"checkWithoutFiles", call_check_without_files},
    {"check", call_check},
    {"buildIso", call_build_iso},
    {"ask", call_ask},
    {"sortFiles", call_sort_files},
    {"makeFolder", call_make_folder},
    {"archive", call_archive},
    {"hashPassword", call_hash_password},
    {"checkRelease", call_check_release},
};

static struct arena arena = {.heap = &platform_heap};
static struct bytes request;
static struct reply reply;

/* Outside the arena, so that a lack of memory can still be told. Only the pages that are written cost any. */
static uint8_t value_memory[VALUE_MAX];
static uint8_t problems_memory[PROBLEMS_MAX];

struct bytes call_next_bytes(struct call *call)
{
    return read_prefixed32(&call->arguments);
}

const char *call_next_string(struct call *call)
{
    return (const char *)arena_copy(&arena, call_next_bytes(call)).data ?: "";
}

bool call_refuse_for_memory(struct call *call)
{
    return input_refuse(&call->input, NOWHERE, "Use fewer or smaller files.", "there is not enough memory.");
}

struct writer call_new_text(struct call *call)
{
    static uint8_t last_resort[1];
    uint8_t *memory = arena_alloc(call->input.arena, TEXT_MAX, 1);

    return memory ? writer_of(memory, TEXT_MAX) : writer_of(last_resort, sizeof last_resort);
}

static const struct given_file *find_file(const struct call *call, const char *path)
{
    for (const struct given_file *file = call->files; file < call->files + call->file_count; file++) {
        if (strcmp(file->path, path) == 0)
            return file;
    }
    return NULL;
}

static const char *read_file(struct input *input, const char *path, struct bytes *contents)
{
    struct call *call = CONTAINER_OF(input, struct call, input);
    const struct given_file *file = find_file(call, path);
    struct writer cause;

    call->locked = NULL;
    input->passphrase = file ? file->passphrase : NULL;
    if (file && !file->is_too_large) {
        *contents = file->contents;
        return NULL;
    }
    call->remedy = file ? "Check that it is the right file." : "Add that file to the page.";
    if (!file)
        return "No such file or directory";
    cause = call_new_text(call);
    write_format(&cause, "It is larger than %zu MiB", INPUT_FILE_MAX / MIB);
    return writer_string(&cause);
}

/* A file's own passphrase has been tried by now, so this always leads to a problem. */
static const char *ask_passphrase(struct input *input, const char *path)
{
    struct call *call = CONTAINER_OF(input, struct call, input);

    call->blamed_file = path;
    call->locked = input->passphrase ? "wrong_passphrase" : "needs_passphrase";
    call->remedy = input->passphrase ? NULL : "Type its passphrase.";
    return input->passphrase;
}

static void report(struct input *input, const struct input_message *message)
{
    struct call *call = CONTAINER_OF(input, struct call, input);
    struct writer *out = &call->problems;

    /* Warnings have no limit, so they leave half of the room to errors. */
    if (out->size + PROBLEM_MAX < (message->is_warning ? out->capacity / 2 : out->capacity)) {
        json_begin_object(out, NULL);
        json_bool(out, "warning", message->is_warning);
        json_string(out, "cause", message->cause);
        json_string(out, "remedy", call->remedy ?: message->remedy);
        json_string(out, "key", message->place.key);
        json_unsigned(out, "line", message->place.line);
        if (call->blamed_file)
            json_bytes(out, "file", bytes_first(bytes_from_string(call->blamed_file), TEXT_MAX));
        if (call->locked)
            json_string(out, "locked", call->locked);
        json_end_object(out);
    }
    call->blamed_file = call->locked = call->remedy = NULL;
}

static uint32_t next_number(struct call *call)
{
    struct reader part = reader_of(call_next_bytes(call));

    return (uint32_t)read_be64(&part);
}

static void read_files(struct call *call)
{
    size_t count = next_number(call);

    call->files = arena_alloc(&arena, count, sizeof *call->files);
    call->file_count = call->files ? count : 0;
    for (struct given_file *file = call->files; file < call->files + call->file_count; file++) {
        const char *passphrase;

        file->path = call_next_string(call);
        passphrase = call_next_string(call);
        file->passphrase = *passphrase ? passphrase : NULL;
        file->mode = next_number(call);
        file->is_too_large = next_number(call) != 0;
        file->contents = call_next_bytes(call);
    }
}

static bool dispatch(struct call *call)
{
    struct bytes name = call_next_bytes(call);
    size_t index = 0;
    bool is_done;

    while (index < ARRAY_SIZE(calls) && !bytes_equal(name, bytes_from_string(calls[index].name)))
        index++;
    ASSERT(index < ARRAY_SIZE(calls));
    read_files(call);
    is_done = !arena.failed && calls[index].run(call);
    if (is_done ? arena.failed || call->value.failed : call->input.errors == 0)
        return call_refuse_for_memory(call);
    return is_done;
}

uint8_t *call_begin(size_t size)
{
    uint8_t *room = arena_alloc(&arena, size, 1);

    request = BYTES(room, size);
    return room;
}

const struct reply *call_run(void)
{
    struct call call = {
        .input = {read_file, ask_passphrase, report, .arena = &arena},
        .arguments = reader_of(request),
        .value = writer_of(value_memory, sizeof value_memory),
        .problems = writer_of(problems_memory, sizeof problems_memory),
    };
    struct bytes seed = call_next_bytes(&call);
    struct reader time = reader_of(call_next_bytes(&call));
    struct drbg *drbg;
    bool is_done;

    ASSERT(seed.size == DRBG_SEED_SIZE);
    platform_unix_time_s = call.input.unix_time_s = (int64_t)read_be64(&time);
    drbg = drbg_create(&platform_heap, seed.data);
    if (!drbg)
        return NULL;
    platform_random = call.input.random = drbg_random(drbg);

    json_begin_array(&call.problems, NULL);
    is_done = dispatch(&call);
    json_end_array(&call.problems);

    platform_random = NULL;
    drbg_destroy(drbg);
    if (!is_done)
        wipe(value_memory, call.value.size);
    reply = (struct reply){is_done ? writer_bytes(&call.value) : NO_BYTES, writer_bytes(&call.problems),
                           is_done ? call.attachment : NO_BYTES};
    return &reply;
}

void call_end(void)
{
    wipe(value_memory, reply.value.size);
    reply = (struct reply){0};
    arena_clear(&arena);
    arena.failed = false;
}
