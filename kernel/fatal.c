#include "kernel/fatal.h"

#include "base/text.h"
#include "kernel/arch.h"
#include "kernel/chores.h"
#include "kernel/clock.h"
#include "kernel/console/console.h"
#include "kernel/console/keyboard.h"
#include "kernel/core.h"
#include "kernel/memory/slab.h"
#include "kernel/power.h"

#define HOLD_DEFAULT_S 60
#define HOLD_MAX_S     86400

/* After a panic, devices may be interrupting a core that has been stopped. */
#define PANIC_LOOK_MS 500

static bool has_timer;
static bool is_on_trial;
static bool ever_resets;
static uint64_t hold_s = HOLD_DEFAULT_S;

static struct log *panic_log;
static unsigned panics;

void fatal_init(const struct machine *machine)
{
    struct bytes word;
    uint64_t seconds;

    is_on_trial = machine->boot.on_trial;
    ever_resets = !machine->boot.from_cd || is_on_trial;
    if (!machine_option(machine, "hold", &word))
        return;
    if (text_parse_number(word, 10, HOLD_MAX_S, &seconds))
        hold_s = seconds;
    else
        log_warning(&console_log, "kernel: hold=%.*s is ignored. Give a number of seconds up to %u.", BYTES_ARG(word),
                    HOLD_MAX_S);
}

void fatal_note_timer(void)
{
    has_timer = true;
}

/* Says what will happen, and returns when. */
static struct instant begin_hold(struct log *log)
{
    char memory[STATUS_TEXT_SIZE];
    struct writer outlook = writer_of(memory, sizeof memory);

    if (ever_resets)
        write_format(&outlook, "The machine resets %u s after this error.", (unsigned)hold_s);
    else
        write_format(&outlook, "The machine booted from the ISO, so it stays halted.");
    STATUS_SET(&console_status, outlook, writer_bytes(&outlook));
    log_announce(log, "%s", writer_string(&outlook));
    return ever_resets ? instant_plus_s(clock_now(), hold_s) : NEVER;
}

/* The refusal came before the configuration was read, so all that can show it is used. */
static void open_console(const struct machine *machine)
{
    static struct slab_heap heap;
    static struct env env = {.heap = &heap.heap, .log = &console_log};

    slab_heap_init(&heap, core_count());
    screen_open(machine, &env, NULL);
    keyboard_open(machine, &env, NULL);
}

void fatal_hold_refusal(const struct machine *machine)
{
    bool has_button = power_button_listen();
    struct instant deadline;

    if (!screen_was_asked_for())
        open_console(machine);
    screen_release();
    screen_set_state(SCREEN_REFUSING);
    deadline = begin_hold(&console_log);
    while (!instant_reached(deadline, clock_now())) {
        if (has_button && power_button_pressed())
            power_off();
        core_sleep(deadline);
    }
    power_reset();
}

/* core_sleep would take locks that a stopped core may hold. */
static void doze(struct instant deadline)
{
    arch_timer_set(deadline);
    arch_wait();
    arch_interrupts_enable();
    arch_interrupts_disable();
}

static NORETURN void hold_panic(void)
{
    struct instant deadline = begin_hold(panic_log);

    if (panics == 1)
        screen_seize();
    while (!instant_reached(deadline, clock_now())) {
        struct instant due = chores_finish(panic_log);

        doze(instant_earlier(instant_earlier(due, deadline), instant_plus_ms(clock_now(), PANIC_LOOK_MS)));
    }
    power_reset();
}

/* A fault's own stack is small, and what was on the core's is no longer needed. */
void fatal_hold_panic(struct log *log)
{
    panic_log = log;
    panics++;
    if (!has_timer || panics > 2) {
        if (is_on_trial && panics <= 3)
            arch_reset();
        arch_halt();
    }
    if (panics > 1)
        chores_drop_all();
    arch_switch_stack(core_stacks[core_index()], hold_panic);
}
