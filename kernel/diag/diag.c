#include "kernel/diag/diag.h"

#include "diag/dashboard.h"
#include "kernel/clock.h"
#include "kernel/console/console.h"
#include "kernel/console/keyboard.h"
#include "kernel/console/screen.h"
#include "kernel/core.h"
#include "kernel/diag/examine.h"
#include "kernel/libc/libc.h"
#include "kernel/memory/pages.h"
#include "kernel/memory/slab.h"
#include "kernel/panic.h"
#include "kernel/power.h"

#define CONSENT       "WIPE"
#define DONE_LINE     "KEELMQ DIAGNOSTICS DONE"
#define TYPED_MAX     12
#define SERVE_DELAY_S 10

#define SERIAL_PIECE_SIZE (2 * KIB) /* the log's ring takes so much for certain, once it is empty */
#define SERIAL_PATIENCE_S 30
#define BUTTON_POLL_MS    250

struct session {
    struct env *env;
    struct diag_report *report;
    struct canvas *screen;   /* NULL if there is none */
    struct instant deadline; /* for typing */
};

static struct writer json; /* in pages */

struct bytes diag_json(void)
{
    return writer_bytes(&json);
}

/* False if the port has stopped taking bytes. */
static bool drain_serial(void)
{
    struct instant limit = instant_plus_s(clock_now(), SERIAL_PATIENCE_S);

    for (struct instant retry; !instant_reached(NEVER, retry = console_prepare_sleep());) {
        if (instant_reached(limit, clock_now()))
            return false;
        core_sleep(retry);
    }
    return true;
}

/* The log would cut so long a line, or drop it. Nothing else is logging now, so the pieces stay together. */
static void send_json(void)
{
    for (struct bytes rest = diag_json(); rest.size > 0 && drain_serial(); rest = bytes_after(rest, SERIAL_PIECE_SIZE))
        console_echo(bytes_first(rest, SERIAL_PIECE_SIZE));
    console_echo(BYTES_OF("\n"));
}

static void publish(const struct session *session)
{
    json = writer_of(json.data, json.capacity);
    diag_report_write(session->report, &json);
    ASSERT(!json.failed);
    if (session->screen) {
        dashboard_draw(session->screen, session->report);
        screen_present();
    }
    send_json();
    log_announce(&console_log, DONE_LINE);
}

static void show_status(const struct session *session, const char *text)
{
    if (!session->screen)
        return;
    dashboard_draw_status(session->screen, session->report, text);
    screen_present();
}

static void show_typed(const struct session *session, struct bytes typed)
{
    char text[LOG_LINE_MAX];
    struct writer out = writer_of(text, sizeof text);

    if (typed.size > 0)
        write_format(&out, "%s%.*s_", dashboard_prompt(session->report) ?: "", BYTES_ARG(typed));
    else if (!instant_reached(NEVER, session->deadline))
        write_format(&out, "The broker starts in %d s, or at Enter.%s", SERVE_DELAY_S,
                     dashboard_prompt(session->report) ? " To test writes first, type " CONSENT "." : "");
    show_status(session, writer_string(&out));
}

/* KEY_NONE at the deadline. */
static unsigned wait_for_key(const struct session *session)
{
    for (;;) {
        unsigned key = keyboard_wait(instant_earlier(session->deadline, instant_plus_ms(clock_now(), BUTTON_POLL_MS)));

        if (power_button_pressed())
            power_off();
        if (key != KEY_NONE || instant_reached(session->deadline, clock_now()))
            return key;
    }
}

/* Reads a line, and is true if that is the word. */
static bool hear_consent(const struct session *session)
{
    uint8_t memory[TYPED_MAX];
    struct writer typed = writer_of(memory, sizeof memory);
    unsigned key;

    do {
        show_typed(session, writer_bytes(&typed));
        key = wait_for_key(session);
        if (key == KEY_BACKSPACE && typed.size > 0) {
            typed.size--;
            console_echo(BYTES_OF("\b \b"));
        } else if (key_is_printable(key) && typed.size < TYPED_MAX && dashboard_prompt(session->report)) {
            write_u8(&typed, (uint8_t)key);
            console_echo(bytes_after(writer_bytes(&typed), typed.size - 1));
        }
    } while (key != KEY_ENTER && key != KEY_NONE);
    console_echo(BYTES_OF("\n"));
    return key == KEY_ENTER && bytes_equal(writer_bytes(&typed), BYTES_OF(CONSENT));
}

/* Returns after one line has been typed, or at the deadline. */
static void offer_write_test(struct session *session)
{
    const char *prompt = dashboard_prompt(session->report);

    if (prompt)
        log_announce(&console_log, "%s", prompt);
    if (!hear_consent(session))
        return;
    log_info(&console_log, "diag: measuring disk writes");
    show_status(session, "Testing writes. A blank disk is first read to its end, for up to 2 minutes.");
    examine_writes(session->report, session->env);
    publish(session);
}

static void run(struct session *session, const struct machine *machine)
{
    screen_open(machine, session->env, NULL);
    screen_set_state(SCREEN_DIAGNOSTICS);
    keyboard_open(machine, session->env, NULL);
    examine_machine(session->report, machine, session->env);

    session->screen = screen_take();
    if (session->screen) {
        session->report->screen_width = (uint64_t)session->screen->width;
        session->report->screen_height = (uint64_t)session->screen->height;
    }
    publish(session);

    if (machine->boot.task != BOOT_TASK_DIAG_SERVE) {
        power_button_listen();
        for (session->deadline = NEVER;;)
            offer_write_test(session);
    }
    if (session->screen || dashboard_prompt(session->report)) {
        log_info(&console_log, "diag: the broker starts in %d s, or at Enter", SERVE_DELAY_S);
        session->deadline = instant_plus_s(clock_now(), SERVE_DELAY_S);
        offer_write_test(session);
    }
    screen_release();
    screen_set_state(SCREEN_STARTING);
    keyboard_release();
}

static void trim_json(void)
{
    size_t kept = pages_for(json.size);

    if (kept < pages_for(json.capacity))
        pages_free(json.data + kept * PAGE_SIZE, pages_for(json.capacity) - kept);
}

void kernel_diagnose(const struct machine *machine)
{
    /* The list of devices, and a little of OpenSSL's state, stay in this heap. */
    static struct slab_heap heap;
    static struct env env = {.heap = &heap.heap, .log = &console_log};
    struct session session = {.env = &env};

    slab_heap_init(&heap, 1);
    clock_update(&env);
    libc_attach(&env);
    session.report = HEAP_NEW(env.heap, struct diag_report);
    json = writer_of(pages_alloc(pages_for(DIAG_JSON_MAX)), DIAG_JSON_MAX);
    if (!session.report || !json.data)
        panic("there is too little memory for diagnostics");

    run(&session, machine);

    heap_free(env.heap, session.report);
    trim_json();
    slab_heap_trim(&heap);
    slab_heap_park(&heap);
    log_info(&console_log, "diag: done, with %zu MiB free", pages_free_count() * PAGE_SIZE / MIB);
}
