/* A command, and a request to run it. All of this is on the broker's core.
 *
 * A request lasts until `request_finish` or `request_fail`, which send its one result and free it. That may be at
 * once or many turns later, and its caller may have gone by then: the result is then dropped.
 */
#pragma once

#include "admin/state.h"
#include "admin/words.h"
#include "base/json.h"

#define RESULT_TOPIC "$SYS/admin/result"

/* The room for a result's JSON. A list ends its page once it has used half. */
#define RESULT_MAX_BYTES (64 * KIB)

#define PAGE_ROWS 100

struct request;

struct command {
    const char *name; /* one word or two; NULL ends a table */

    /* Such as "NAME [--after CURSOR] [--force]". It decides which options are accepted, and which have a value. */
    const char *usage;
    const char *help;
    size_t least_words; /* after the name, and apart from options */
    size_t most_words;
    bool takes_attachment;
    bool changes;             /* anything, so that it needs the control key's signature */
    bool reads_without_words; /* then it changes nothing, as `log level` */
    void (*run)(struct request *request);
};

struct request {
    struct admin *admin;
    struct caller caller;
    struct bytes operator_name;
    struct endpoint peer;
    bool is_from_console;

    /* As they came. The id is empty from the console. */
    struct bytes id;
    struct bytes line;
    struct bytes signature;
    struct bytes attachment;

    const struct command *command; /* NULL if the line names none */
    bool changes;
    struct words words; /* words.items[0] is the first after the command's name */

    /* The command's. `out` stands inside the result's object. */
    struct writer out;
    struct errand errand;
    struct store_call call; /* cancelled when the request ends */
    struct census_wait census_wait;
    void *state;                              /* see request_state */
    void (*release)(struct request *request); /* optional: called before it is freed, at the node's end too */

    /* The rest is request.c's. */
    struct link link;
    void (*step)(struct request *request);
    struct instant step_due;
    void (*step_when_stored)(struct request *request); /* NULL unless it waits for the ticket */
    uint64_t ticket;
    bool is_signed;
    uint64_t audit_ticket; /* of a change that the audit log has as begun */
    size_t size;
    uint8_t memory[];
};

/* Closes the result, and sends it. That of a change first waits for its entry in the audit log, so what must follow
 * the result belongs in `release`. */
void request_finish(struct request *request);
void request_finish_with(struct request *request, struct bytes attachment);

/* The same, once all that the broker has changed so far is on the disk. It fails if the store does. */
void request_finish_when_stored(struct request *request);

/* The same for a long change, which goes on in `step` at the pace of the disk. */
void request_continue_when_stored(struct request *request, void (*step)(struct request *request));

/* `code` is one of those in docs/admin-protocol.md. Whatever is in `out` is dropped, and the failure is logged. */
PRINTF(3, 4) void request_fail(struct request *request, const char *code, const char *format, ...);

/* Zeroed memory in `state`, which is freed with the request. Without memory it fails the request, and returns NULL. */
MUST_USE void *request_state(struct request *request, size_t size);

/* Has `step` called once, in the next turn or at `due`, unless the request is finished first. */
void request_continue(struct request *request, void (*step)(struct request *request));
void request_continue_at(struct request *request, void (*step)(struct request *request), struct instant due);

/* Sends the request's errand round. `done` finds the request with `request_of_errand`. */
void request_send_errand(struct request *request, bool (*visit)(struct errand *errand, struct site *site),
                         void (*done)(struct errand *errand));

static inline struct request *request_of_errand(struct errand *errand)
{
    return CONTAINER_OF(errand, struct request, errand);
}

/* Whether the option was given. `value` may be NULL. */
static inline bool request_option(const struct request *request, const char *name, struct bytes *value)
{
    return words_find_option(&request->words, name, value);
}

/* Leaves `value` as it is if the option was not given. With a bad one it fails the request, and returns false. */
MUST_USE bool request_number_option(struct request *request, const char *name, uint64_t max, uint64_t *value);

static inline bool request_page_is_full(const struct request *request, size_t rows)
{
    return rows >= PAGE_ROWS || request->out.size >= RESULT_MAX_BYTES / 2;
}

/* For the guard: lets the command run. */
void request_proceed(struct request *request);

/* For admin.c and intake.c. */
void request_enqueue(struct request *request);
void request_refuse(struct request *request, const char *code, const char *message); /* does not free it */
void request_free(struct request *request);
void requests_run(struct admin *admin);
struct instant requests_deadline(const struct admin *admin);
void requests_clear(struct admin *admin);
