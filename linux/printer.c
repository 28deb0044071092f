#include "linux/printer.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"

#define BACKLOG_SIZE  (256 * KIB)
#define DRAIN_LIMIT_S 2

/* Callers fill one half while the thread writes the other. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_thread;
    bool is_writing;
    struct writer backlog;
    size_t left_out;
    uint8_t halves[2][BACKLOG_SIZE];
} printer = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

/* Not through stdio, whose lock a stuck write would hold when the process exits. */
static void write_all(struct bytes text)
{
    while (text.size > 0) {
        ssize_t count = write(STDOUT_FILENO, text.data, text.size);

        if (count >= 0)
            text = bytes_after(text, (size_t)count);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return;
    }
}

static void own_up(void)
{
    uint8_t memory[LOG_LINE_MAX];
    struct writer line = writer_of(memory, sizeof memory);

    write_format(&line, "log: %zu lines were left out while the output was not read", printer.left_out);
    log_render(&printer.backlog, time(NULL), LOG_WARNING, writer_bytes(&line));
    printer.left_out = 0;
}

static void *run(void *unused)
{
    pthread_mutex_lock(&printer.lock);
    for (unsigned half = 1;; half ^= 1) {
        while (printer.backlog.size == 0)
            pthread_cond_wait(&printer.changed, &printer.lock);

        struct bytes text = writer_bytes(&printer.backlog);

        printer.backlog = writer_of(printer.halves[half], BACKLOG_SIZE);
        if (printer.left_out > 0)
            own_up();
        printer.is_writing = true;
        pthread_mutex_unlock(&printer.lock);
        write_all(text);
        pthread_mutex_lock(&printer.lock);
        printer.is_writing = false;
        pthread_cond_broadcast(&printer.changed);
    }
    return unused;
}

bool printer_start(void)
{
    pthread_t thread;

    fflush(stdout);
    printer.backlog = writer_of(printer.halves[0], BACKLOG_SIZE);
    errno = pthread_create(&thread, NULL, run, NULL);
    printer.has_thread = errno == 0;
    if (printer.has_thread)
        pthread_detach(thread);
    return printer.has_thread;
}

void printer_print(struct bytes text)
{
    if (!printer.has_thread) {
        fwrite(text.data, 1, text.size, stdout);
        fflush(stdout);
        return;
    }
    pthread_mutex_lock(&printer.lock);
    if (text.size <= printer.backlog.capacity - printer.backlog.size)
        write_bytes(&printer.backlog, text);
    else
        printer.left_out++;
    pthread_cond_broadcast(&printer.changed);
    pthread_mutex_unlock(&printer.lock);
}

void printer_drain(void)
{
    struct timespec deadline;
    int error = 0;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += DRAIN_LIMIT_S;
    pthread_mutex_lock(&printer.lock);
    while (error == 0 && (printer.is_writing || printer.backlog.size > 0))
        error = pthread_cond_timedwait(&printer.changed, &printer.lock, &deadline);
    pthread_mutex_unlock(&printer.lock);
}
