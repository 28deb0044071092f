#include "linux/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/instant.h"

#define SLICE_MS  50
#define NS_PER_US 1000

/* The child's descriptors, as worker/linux/entry.c expects them. */
#define CHILD_SOCKET 0
#define CHILD_WINDOW 1

__asm__(".pushsection .rodata.worker, \"a\"\n"
        "worker_program: .incbin \"build/linux-worker\"\n"
        "worker_program_end:\n"
        ".popsection");

extern const uint8_t worker_program[] __attribute__((visibility("hidden")));
extern const uint8_t worker_program_end[] __attribute__((visibility("hidden")));

struct bytes child_sandbox_program(void)
{
    return BYTES(worker_program, (uintptr_t)worker_program_end - (uintptr_t)worker_program);
}

static uint64_t monotonic_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * US_PER_S + (uint64_t)now.tv_nsec / NS_PER_US;
}

/* Returns how the child ended, as waitpid does. One that is already dying keeps its own cause. */
static int end_child(struct child_sandbox *sandbox)
{
    int status = 0;

    if (sandbox->child == 0)
        return 0;
    kill(sandbox->child, SIGKILL);
    while (waitpid(sandbox->child, &status, 0) < 0 && errno == EINTR)
        continue;
    close(sandbox->socket);
    sandbox->child = 0;
    return status;
}

/* Returns 0 or an error's number. */
static int spawn(struct child_sandbox *sandbox, int socket)
{
    char *arguments[] = {"keelmq-worker", NULL};
    char *environment[] = {NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t blocked;
    char path[32];
    int error;

    /* A signal to the whole process group must leave the worker for the last commit. */
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGTERM);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    snprintf(path, sizeof path, "/proc/self/fd/%d", sandbox->program);
    posix_spawn_file_actions_init(&actions);
    error = posix_spawn_file_actions_adddup2(&actions, socket, CHILD_SOCKET);
    if (error == 0)
        error = posix_spawn_file_actions_adddup2(&actions, sandbox->memory, CHILD_WINDOW);
    if (error == 0)
        error = posix_spawn(&sandbox->child, path, &actions, &attributes, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static bool refuse(struct writer *error, int number)
{
    write_format(error, "the store's worker cannot be started: %s", strerror(number));
    return false;
}

static bool start(struct sandbox *base, struct writer *error)
{
    struct child_sandbox *sandbox = CONTAINER_OF(base, struct child_sandbox, sandbox);
    int sockets[2];
    int failure;

    end_child(sandbox);
    memset(base->window, 0, SANDBOX_WINDOW_SIZE);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return refuse(error, errno);

    failure =
        send(sockets[0], &sandbox->heap_size, sizeof sandbox->heap_size, 0) < 0 ? errno : spawn(sandbox, sockets[1]);
    close(sockets[1]);
    if (failure != 0) {
        close(sockets[0]);
        sandbox->child = 0;
        return refuse(error, failure);
    }
    sandbox->socket = sockets[0];
    sandbox->is_running = false;
    return true;
}

static enum sandbox_event report_end(struct child_sandbox *sandbox, struct writer *fault)
{
    int status = end_child(sandbox);

    if (WIFSIGNALED(status))
        write_format(fault, "signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
    else
        write_format(fault, "exit (%s)", strerror(WEXITSTATUS(status)));
    return SANDBOX_FAULTED;
}

/* The child is not stopped when its slice ends, since it has a core of its own to run on. Its work is the
 * time that we waited, so one that blocks for good is found too; a slice at most, in case we were suspended. */
static enum sandbox_event resume(struct sandbox *base, uint64_t *work_us, struct writer *fault)
{
    struct child_sandbox *sandbox = CONTAINER_OF(base, struct child_sandbox, sandbox);
    struct pollfd waiting = {.fd = sandbox->socket, .events = POLLIN};
    uint64_t start_us = monotonic_us();
    uint8_t token = 0;
    int ready;

    ASSERT(sandbox->child != 0);
    if (!sandbox->is_running && send(sandbox->socket, &token, sizeof token, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        return report_end(sandbox, fault);
    sandbox->is_running = true;

    ready = poll(&waiting, 1, SLICE_MS);
    *work_us += MIN(monotonic_us() - start_us, (uint64_t)SLICE_MS * US_PER_MS);
    if (ready <= 0)
        return SANDBOX_PREEMPTED;

    sandbox->is_running = false;
    if (recv(sandbox->socket, &token, sizeof token, MSG_DONTWAIT) <= 0)
        return report_end(sandbox, fault);
    return SANDBOX_TRAPPED;
}

bool child_sandbox_open(struct child_sandbox *sandbox, struct bytes program, size_t heap_size, struct writer *error)
{
    void *window = MAP_FAILED;

    *sandbox = (struct child_sandbox){
        .sandbox = {.start = start, .resume = resume},
        .program = memfd_create("keelmq-worker", MFD_CLOEXEC),
        .memory = memfd_create("keelmq-window", MFD_CLOEXEC),
        .heap_size = heap_size,
    };
    if (sandbox->program >= 0 && sandbox->memory >= 0 && ftruncate(sandbox->memory, SANDBOX_WINDOW_SIZE) == 0 &&
        write(sandbox->program, program.data, program.size) == (ssize_t)program.size)
        window = mmap(NULL, SANDBOX_WINDOW_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, sandbox->memory, 0);

    if (window == MAP_FAILED) {
        refuse(error, errno);
        child_sandbox_close(sandbox);
        return false;
    }
    sandbox->sandbox.window = window;
    return true;
}

void child_sandbox_close(struct child_sandbox *sandbox)
{
    end_child(sandbox);
    if (sandbox->sandbox.window)
        munmap(sandbox->sandbox.window, SANDBOX_WINDOW_SIZE);
    if (sandbox->program >= 0)
        close(sandbox->program);
    if (sandbox->memory >= 0)
        close(sandbox->memory);
}
