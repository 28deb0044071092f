#include "kernel/console/keyboard.h"

#include "kernel/chores.h"
#include "kernel/clock.h"
#include "kernel/console/console.h"
#include "kernel/console/uart.h"
#include "kernel/core.h"
#include "kernel/drivers/devices.h"
#include "kernel/drivers/ps2.h"
#include "kernel/drivers/virtio/input.h"

#define INPUTS_MAX 4 /* tablets and mice count too */
#define QUEUE_SIZE 64

/* The serial port has no interrupt, so it is read only while somebody waits for a key. */
#define SERIAL_POLL_MS   20
#define SERIAL_BYTES_MAX 64

static bool has_ps2;
static struct virtio_input inputs[INPUTS_MAX];
static unsigned input_count;
static struct key_decoder terminal;

/* Until somebody reads, keys scroll the screen. The counts run freely. */
static bool has_reader;
static uint16_t queue[QUEUE_SIZE];
static unsigned typed;
static unsigned taken;

static void deliver(unsigned key)
{
    if (key == KEY_NONE)
        return;
    if (!has_reader)
        screen_scroll(key);
    else if (typed - taken < QUEUE_SIZE)
        queue[typed++ % QUEUE_SIZE] = (uint16_t)key;
    chores_nudge();
}

static struct instant step(void)
{
    struct instant due = NEVER;

    if (has_ps2 && ps2_has_interrupted())
        deliver(ps2_read());
    for (unsigned index = 0; index < input_count; index++)
        deliver(virtio_input_read(&inputs[index], &due));
    return due;
}

void keyboard_open(const struct machine *machine, struct env *env, const struct config *config)
{
    static struct chore chore = {.step = step};
    bool wants_virtio = !config || config->console.virtio_input;
    struct virtio_device *device;

    devices_discover(machine, env);
    has_ps2 = has_ps2 || ((!config || screen_is_open()) && ps2_open(machine));
    while (wants_virtio && input_count < INPUTS_MAX && (device = chores_take_device(VIRTIO_TYPE_INPUT)))
        input_count += virtio_input_init(&inputs[input_count], device);
    has_reader = false;
    console_status.keys_scroll = has_ps2 || input_count > 0;
    if (console_status.keys_scroll)
        chores_add(&chore);
}

static unsigned read_serial(void)
{
    unsigned key = KEY_NONE;
    uint8_t byte;

    for (unsigned count = 0; key == KEY_NONE && count < SERIAL_BYTES_MAX && uart_read(&byte); count++)
        key = keys_from_terminal(&terminal, byte);
    return key;
}

unsigned keyboard_read(void)
{
    has_reader = true;
    console_status.keys_scroll = false;
    if (has_ps2 && taken == typed)
        deliver(ps2_read());
    if (taken == typed) {
        chores_update_clock();
        step();
    }
    return taken != typed ? queue[taken++ % QUEUE_SIZE] : read_serial();
}

void keyboard_release(void)
{
    has_reader = false;
    taken = typed;
}

unsigned keyboard_wait(struct instant deadline)
{
    for (;;) {
        unsigned key = keyboard_read();
        struct instant now = clock_now();

        if (key != KEY_NONE || instant_reached(deadline, now))
            return key;
        core_sleep(instant_earlier(deadline, instant_plus_ms(now, SERIAL_POLL_MS)));
    }
}

static void edit(struct writer *line, unsigned key)
{
    if (key == KEY_BACKSPACE && line->size > 0) {
        line->size--;
        console_echo(BYTES_OF("\b \b"));
    } else if (key_is_printable(key) && line->size + 1 < line->capacity) { /* the caller may want a NUL */
        write_u8(line, (uint8_t)key);
        console_echo(bytes_after(writer_bytes(line), line->size - 1));
    }
}

bool keyboard_read_line(const char *prompt, struct writer *line, struct instant deadline)
{
    char memory[sizeof console_status.prompt];
    struct writer shown;
    unsigned key;

    console_echo(bytes_from_string(prompt));
    do {
        shown = writer_of(memory, sizeof memory);
        write_format(&shown, "%s%.*s_", prompt, BYTES_ARG(writer_bytes(line)));
        STATUS_SET(&console_status, prompt, writer_bytes(&shown));
        key = keyboard_wait(deadline);
        edit(line, key);
    } while (key != KEY_NONE && key != KEY_ENTER);

    console_end_echo(BYTES(memory, shown.size - 1));
    STATUS_SET(&console_status, prompt, NO_BYTES);
    return key == KEY_ENTER;
}
