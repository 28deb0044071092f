#include "kernel/console/console.h"

#include "kernel/chores.h"
#include "kernel/clock.h"
#include "kernel/console/uart.h"
#include "kernel/spinlock.h"

#define RING_SIZE (32 * KIB)
#define TEXT_MAX  (LOG_RENDERED_MAX + 1)

/* Each byte costs an exit to the host, so a core sends only so many before it goes back to its work. */
#define BURST_SIZE 128

/* A FIFO empties in about a millisecond. A port that takes nothing is asked less and less often. */
#define RETRY_MIN_US UINT64_C(1000)
#define RETRY_MAX_US UINT64_C(250000)

/* A panic may come before there is a clock, so its patience is counted in tries. */
#define PANIC_TRIES 5000000

/* The indices run freely. Writers and the sender have a lock each, so no writer waits for the port. */
static uint8_t ring[RING_SIZE];
static _Atomic size_t written;
static _Atomic size_t sent;
static struct spinlock write_lock;
static struct spinlock send_lock;
static _Atomic unsigned lost_lines;
static _Atomic uint64_t last_progress_us;

struct log_tail console_tail;
struct status console_status;

static struct bytes render(uint8_t memory[LOG_RENDERED_MAX], int64_t unix_time_s, enum log_level level,
                           struct bytes line)
{
    struct writer out = writer_of(memory, LOG_RENDERED_MAX);

    log_render(&out, unix_time_s, level, line);
    return writer_bytes(&out);
}

/* With the write lock. Terminals need a carriage return before the newline. */
static bool put_in_ring(struct bytes text, size_t limit)
{
    size_t end = written;

    if (end - sent + text.size + 1 > limit)
        return false;
    for (size_t index = 0; index < text.size; index++) {
        if (text.data[index] == '\n')
            ring[end++ % RING_SIZE] = '\r';
        ring[end++ % RING_SIZE] = text.data[index];
    }
    written = end;
    return true;
}

static bool append(enum log_level level, struct bytes line)
{
    uint8_t memory[LOG_RENDERED_MAX];
    struct bytes text = render(memory, clock_unix_time_s(clock_now()), level, line);
    bool fits;

    /* Scripts wait for announcements, so the last of the room is kept for them. */
    spinlock_acquire(&write_lock);
    fits = put_in_ring(text, level == LOG_ANNOUNCEMENT ? RING_SIZE : RING_SIZE - 2 * TEXT_MAX);
    status_follow(&console_status, level, line);
    spinlock_release(&write_lock);
    chores_nudge();
    return fits;
}

void console_echo(struct bytes text)
{
    spinlock_acquire(&write_lock);
    put_in_ring(text, RING_SIZE - 2 * TEXT_MAX);
    spinlock_release(&write_lock);
    console_poll();
}

void console_end_echo(struct bytes whole_line)
{
    console_echo(BYTES_OF("\n"));
    log_tail_add(&console_tail, 0, LOG_ANNOUNCEMENT, whole_line);
}

static void report_lost_lines(void)
{
    unsigned count = atomic_exchange(&lost_lines, 0);
    char memory[LOG_LINE_MAX];
    struct writer line = writer_of(memory, sizeof memory);

    write_format(&line, "log: %u lines were lost, because the serial port is too slow", count);
    if (!append(LOG_WARNING, writer_bytes(&line)))
        lost_lines += count;
}

static struct bytes waiting_text(void)
{
    size_t offset = sent % RING_SIZE;

    return BYTES(ring + offset, MIN(written - sent, RING_SIZE - offset));
}

static bool is_idle(void)
{
    return atomic_load_explicit(&written, memory_order_relaxed) == atomic_load_explicit(&sent, memory_order_relaxed);
}

void console_poll(void)
{
    size_t count;

    if (is_idle() || !spinlock_try(&send_lock))
        return;
    count = uart_write(bytes_first(waiting_text(), BURST_SIZE));
    if (count > 0) {
        sent += count;
        last_progress_us = clock_now().us;
    }
    if (lost_lines > 0 && written - sent < RING_SIZE / 2)
        report_lost_lines();
    spinlock_release(&send_lock);
}

struct instant console_prepare_sleep(void)
{
    struct instant now;
    uint64_t stalled_us;

    console_poll();
    if (is_idle())
        return NEVER;
    now = clock_now();
    stalled_us = instant_us_between((struct instant){last_progress_us}, now);
    return instant_plus_us(now, MIN(MAX(stalled_us, RETRY_MIN_US), RETRY_MAX_US));
}

static void write_to_ring(struct log *log, enum log_level level, struct bytes line)
{
    (void)log;
    log_tail_add(&console_tail, clock_unix_time_s(clock_now()), level, line);
    if (!append(level, line))
        lost_lines++;
    console_poll();
}

struct log console_log = {.write = write_to_ring, .level = LOG_INFO};

/* Gives up for good on a port that takes nothing. */
static void send_and_wait(struct bytes text)
{
    static unsigned fruitless_tries;

    while (text.size > 0 && fruitless_tries < PANIC_TRIES) {
        size_t count = uart_write(text);

        fruitless_tries = count > 0 ? 0 : fruitless_tries + 1;
        text = bytes_after(text, count);
    }
}

/* The other cores have stopped by the time that a line is out, and one may have held the tail's lock. */
static void keep_after_seizing(enum log_level level, struct bytes line)
{
    lock_release(&console_tail.lock);
    log_tail_add(&console_tail, 0, level, line);
    status_follow(&console_status, level, line);
}

static void write_to_port(struct log *log, enum log_level level, struct bytes line)
{
    uint8_t memory[LOG_RENDERED_MAX];
    struct bytes rendered = render(memory, 0, level, line);

    (void)log;
    while (!is_idle()) {
        struct bytes text = waiting_text();

        send_and_wait(text);
        sent += text.size;
    }
    send_and_wait(bytes_first(rendered, rendered.size - 1));
    send_and_wait(BYTES_OF("\r\n"));
    keep_after_seizing(level, line);
}

/* The lock may be held by the very core that panics. */
static void insist_on(struct spinlock *lock)
{
    for (unsigned tries = 0; tries < PANIC_TRIES && !spinlock_try(lock); tries++)
        spin_pause();
}

struct log *console_seize(void)
{
    static struct log direct = {.write = write_to_port, .level = LOG_ANNOUNCEMENT};
    static bool is_seized;

    if (!is_seized) {
        is_seized = true;
        insist_on(&send_lock);
        insist_on(&write_lock);
        console_tail.watcher = NULL;
    }
    return &direct;
}
