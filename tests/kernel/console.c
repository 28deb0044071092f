/* The screen and the keyboard, as the installer and the diagnostics use them. */
#include "kernel/console/console.h"
#include "draw/canvas.h"
#include "kernel/clock.h"
#include "kernel/console/keyboard.h"
#include "kernel/core.h"
#include "kernel/memory/slab.h"
#include "tests/kernel/cases.h"

#define COLOUR 0xc86432

void open_console(const struct machine *machine)
{
    static struct slab_heap heap;
    static struct env env = {.heap = &heap.heap, .log = &console_log};

    slab_heap_init(&heap, core_count());
    screen_open(machine, &env, NULL);
    keyboard_open(machine, &env, NULL);
}

static void report_line(struct instant deadline)
{
    char memory[16];
    struct writer line = writer_of(memory, sizeof memory);
    bool is_whole = keyboard_read_line("Type: ", &line, deadline);

    log_announce(&console_log, "%s [%s]", is_whole ? "line" : "gave up on", writer_string(&line));
}

void case_console(void)
{
    struct canvas *canvas;

    report_line(clock_now());
    report_line(NEVER);
    report_line(NEVER);

    canvas = screen_take();
    ASSERT(canvas);
    canvas_fill(canvas, canvas_bounds(canvas), COLOUR);
    screen_present();
    log_announce(&console_log, "presented");
    ASSERT(keyboard_wait(NEVER) == KEY_ESCAPE);
    screen_release();
}
