#include "linux/serve.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/built.h"
#include "config/ports.h"
#include "linux/name_servers.h"
#include "linux/printer.h"
#include "linux/sockets.h"
#include "linux/store_thread.h"
#include "linux/system.h"
#include "linux/tap.h"

#define MAC_LOCAL_UNICAST 0x02

struct thread {
    struct server *server;
    pthread_t id;
    bool is_running;
    int wake_fd;
    struct system system;
    struct sockets *sockets; /* NULL on a TAP device */
    struct tap tap;
};

struct server {
    struct node_platform platform;
    const struct config *config;
    const struct serve_options *options;
    struct system_budget budget;
    struct log *log;
    struct node *node;
    struct store_thread store;
    struct address name_servers[LOOKUP_SERVERS_MAX];
    int tap_fd;
    atomic_bool is_stopping;
    atomic_bool has_failed;
    atomic_bool has_ended;
    struct thread threads[MAX_CORES];
};

static void wake(struct node_platform *platform, unsigned core)
{
    eventfd_write(CONTAINER_OF(platform, struct server, platform)->threads[core].wake_fd, 1);
}

static void wake_store(struct node_platform *platform)
{
    struct server *server = CONTAINER_OF(platform, struct server, platform);

    server->store.log_level = node_log_level(server->node);
    store_thread_wake(&server->store);
}

static void greet(struct node_platform *platform)
{
    printer_print(bytes_from_string(CONTAINER_OF(platform, struct server, platform)->options->greeting));
}

/* A process can neither reboot nor power off, so it exits. The main thread stops the store. */
static void end_process(struct node_platform *platform, enum node_ending ending, bool is_overdue)
{
    (void)ending;
    (void)is_overdue;
    if (!atomic_exchange(&CONTAINER_OF(platform, struct server, platform)->has_ended, true))
        kill(getpid(), SIGTERM);
}

static int64_t read_date(struct node_platform *platform, struct instant now)
{
    (void)platform;
    (void)now;
    return system_date_us();
}

static void step_date(struct node_platform *platform, int64_t step_us)
{
    (void)platform;
    system_step_date(step_us);
}

static void *run_thread(void *argument)
{
    struct thread *thread = argument;
    struct server *server = thread->server;
    struct env *env = &thread->system.env;
    struct node_link link = {.sockets = thread->sockets ? sockets_link(thread->sockets) : NULL,
                             .nic = &thread->tap.nic};
    struct node_core *core = node_core_create(server->node, (unsigned)(thread - server->threads), env, link);

    if (!core) {
        server->has_failed = true;
        kill(getpid(), SIGTERM);
        return NULL;
    }
    while (!server->is_stopping) {
        system_read_clocks(&thread->system);
        if (node_core_turn(core))
            continue;
        if (thread->sockets)
            sockets_sleep(thread->sockets, node_core_prepare_sleep(core));
        else
            tap_sleep(&thread->tap, thread->wake_fd, env->now, node_core_prepare_sleep(core));
    }
    return NULL;
}

static bool refuse(struct server *server, const char *what, const char *where, int error)
{
    log_announce(server->log, "refusing to serve: cannot %s%s: %s", what, where, strerror(error));
    return false;
}

static int listen_on(struct server *server, const struct endpoint *local)
{
    int error = sockets_probe(local);

    for (unsigned i = 0; i < server->options->threads && error == 0; i++)
        error = sockets_listen(server->threads[i].sockets, local);
    return error;
}

static bool open_port(struct server *server, uint16_t port)
{
    const struct endpoint loopback6 = {{.bytes[15] = 1}, port};
    struct endpoint local = {server->options->bind, port};
    bool on_loopback = !server->options->has_bind;
    int error;

    if (on_loopback)
        local.address = address_from_ipv4(0x7f000001);
    error = listen_on(server, &local);
    if (error == 0 && on_loopback) {
        local = loopback6;
        error = listen_on(server, &local);
        if (error == EADDRNOTAVAIL || error == EAFNOSUPPORT) /* a host without IPv6 */
            error = 0;
    }
    return error == 0 || refuse(server, "listen on ", endpoint_text(&local).text, error);
}

static bool open_sockets(struct server *server)
{
    struct config_listener listeners[CONFIG_PORTS_MAX];
    size_t count = config_ports(node_config(server->node), listeners);

    for (struct thread *thread = server->threads; thread < server->threads + server->options->threads; thread++) {
        thread->sockets = sockets_create(&thread->system.env, thread->wake_fd);
        if (!thread->sockets)
            return refuse(server, "set up a thread", "", errno);
    }
    for (size_t i = 0; i < count; i++) {
        if (!open_port(server, (uint16_t)*listeners[i].port))
            return false;
    }
    return true;
}

/* The MAC address comes from the fingerprint, so it lasts over a restart and differs between brokers. */
static bool open_tap(struct server *server)
{
    uint8_t mac[MAC_SIZE] = {MAC_LOCAL_UNICAST};

    server->tap_fd = tap_open(server->options->tap);
    if (server->tap_fd < 0)
        return refuse(server, "attach to the TAP device ", server->options->tap, errno);
    memcpy(mac + 1, server->config->fingerprint, MAC_SIZE - 1);
    for (unsigned i = 0; i < server->options->threads; i++)
        tap_init(&server->threads[i].tap, server->tap_fd, i == 0, mac);
    return true;
}

static bool open_store(struct server *server)
{
    char reason_memory[LOG_LINE_MAX];
    struct writer reason = writer_of(reason_memory, sizeof reason_memory);

    system_init(&server->store.files.system, &server->budget);
    server->store.files.system.log.level = server->config->log.level;
    if (store_thread_start(&server->store, server->options->disk, server->node, &reason))
        return true;
    log_announce(server->log, "refusing to serve: %s", writer_string(&reason));
    return false;
}

static bool start(struct server *server)
{
    struct thread *end = server->threads + server->options->threads;

    if (!printer_start())
        return refuse(server, "start a thread", "", errno);
    for (struct thread *thread = server->threads; thread < end; thread++) {
        thread->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
        if (thread->wake_fd < 0)
            return refuse(server, "set up a thread", "", errno);
    }

    server->node =
        node_create(&server->threads[0].system.env, server->config, server->options->threads, &server->platform);
    if (!server->node || (server->options->disk && !open_store(server)))
        return false;
    if (!(server->options->tap ? open_tap(server) : open_sockets(server)))
        return false;
    for (struct thread *thread = server->threads; thread < end; thread++) {
        int error = pthread_create(&thread->id, NULL, run_thread, thread);

        if (error != 0)
            return refuse(server, "start a thread", "", error);
        thread->is_running = true;
    }
    return true;
}

static void stop(struct server *server)
{
    struct thread *end = server->threads + server->options->threads;

    server->is_stopping = true;
    for (struct thread *thread = server->threads; thread < end && thread->is_running; thread++) {
        eventfd_write(thread->wake_fd, 1);
        pthread_join(thread->id, NULL);
    }
    store_thread_stop(&server->store);
    if (server->node)
        node_destroy(server->node);
    for (struct thread *thread = server->threads; thread < end; thread++) {
        if (thread->sockets)
            sockets_destroy(thread->sockets);
        if (thread->wake_fd >= 0)
            close(thread->wake_fd);
    }
    if (server->tap_fd >= 0)
        close(server->tap_fd);
}

static void init(struct server *server, const struct config *config, const struct serve_options *options)
{
    size_t machine_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);

    server->platform.wake = wake;
    server->platform.wake_store = wake_store;
    server->platform.ready = options->greeting ? greet : NULL;
    server->platform.end = end_process;
    server->platform.date_us = read_date;
    server->platform.step_date = step_date;
    server->platform.built_unix_time_s = built_unix_time_s;
    server->platform.log_tail = &system_log_tail;
    server->platform.name_servers =
        (struct address_list){server->name_servers, name_servers_read(NAME_SERVERS_PATH, server->name_servers)};
    server->config = config;
    server->options = options;
    server->budget.capacity = options->memory_bytes > 0 ? options->memory_bytes : machine_bytes / 2;
    server->log = &server->threads[0].system.log;
    server->tap_fd = -1;
    for (struct thread *thread = server->threads; thread < server->threads + options->threads; thread++) {
        thread->server = server;
        thread->wake_fd = -1;
        system_init(&thread->system, &server->budget);
        thread->system.log.level = config->log.level;
    }
}

static void allow_many_sockets(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

/* The node signals too, when it has ended or failed. A second signal from outside cuts the farewells short. */
static void await_end(struct server *server, const sigset_t *stop_signals)
{
    int received;

    sigwait(stop_signals, &received);
    if (server->has_ended || server->has_failed)
        return;
    node_stop(server->node, NODE_POWER_OFF, received == SIGINT ? "SIGINT" : "SIGTERM");
    sigwait(stop_signals, &received);
}

bool serve_run(const struct config *config, const struct serve_options *options)
{
    static struct server server;
    sigset_t stop_signals;
    bool started;

    ASSERT(options->threads >= 1 && options->threads <= MAX_CORES);
    init(&server, config, options);
    allow_many_sockets();

    /* Threads inherit the mask, so these signals come only to `await_end`. */
    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);

    started = start(&server);
    if (started)
        await_end(&server, &stop_signals);
    stop(&server);
    printer_drain();
    return started && !server.has_failed;
}
