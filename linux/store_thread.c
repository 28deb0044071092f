#include "linux/store_thread.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define FINISH_WAIT_MS 5000

static struct store_thread *thread_of(struct store_host *host)
{
    return CONTAINER_OF(host, struct store_thread, files.host);
}

static bool wait_for_notes(struct store_host *host, struct instant deadline)
{
    struct store_thread *thread = thread_of(host);
    struct pollfd wake_up = {.fd = thread->wake_fd, .events = POLLIN};
    eventfd_t wakes;

    system_read_clocks(&thread->files.system);
    if (poll(&wake_up, 1, system_timeout_ms(host->env->now, deadline)) > 0)
        eventfd_read(thread->wake_fd, &wakes);
    system_read_clocks(&thread->files.system);
    host->env->log->level = thread->log_level;
    return !thread->is_stopping;
}

static void wake_broker(struct store_host *host)
{
    node_wake_broker(thread_of(host)->node);
}

static void *run(void *store)
{
    store_serve(store);
    return NULL;
}

static bool launch(struct store_thread *thread, struct writer *error)
{
    int failure;

    node_attach_store(thread->node, thread->store);
    thread->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    failure = thread->wake_fd < 0 ? errno : pthread_create(&thread->id, NULL, run, thread->store);
    if (failure == 0)
        return true;
    write_format(error, "cannot start the store's thread: %s", strerror(failure));
    if (thread->wake_fd >= 0)
        close(thread->wake_fd);
    return false;
}

static void close_store(struct store_thread *thread)
{
    if (thread->store)
        store_close(thread->store);
    thread->store = NULL;
    store_files_close(&thread->files);
}

bool store_thread_start(struct store_thread *thread, const char *path, struct node *node, struct writer *error)
{
    if (!store_files_open(&thread->files, path, true, error))
        return false;
    thread->files.host.wait = wait_for_notes;
    thread->files.host.wake_broker = wake_broker;
    thread->node = node;
    thread->log_level = thread->files.system.log.level;
    thread->store = store_open(&thread->files.host, STORE_SERVE, error);
    if (thread->store && launch(thread, error))
        return true;
    close_store(thread);
    return false;
}

void store_thread_wake(struct store_thread *thread)
{
    eventfd_write(thread->wake_fd, 1);
}

void store_thread_stop(struct store_thread *thread)
{
    if (!thread->store)
        return;
    for (int i = 0; i < FINISH_WAIT_MS && !node_finish(thread->node); i++)
        poll(NULL, 0, 1);
    thread->is_stopping = true;
    store_thread_wake(thread);
    pthread_join(thread->id, NULL);
    close(thread->wake_fd);
    close_store(thread);
}
