/* Connections that stay, and say nothing.
 *
 * Child processes hold them, each as many as it may have files. The first has only a fifth: by the time that these
 * are connected, the broker has filled its caches and pools, so that what it takes from there on is for connections.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tool/bench/report.h"
#include "tool/bench/swarm.h"

#define WARM_UP_SHARE 5

struct holders {
    pid_t *pids;
    struct pollfd *pipes; /* one byte says that all are connected, and the end that one is no longer */
    uint32_t count;
    uint32_t connections;
};

static void prepare_client(struct swarm *swarm, struct client *client)
{
    const struct plan *plan = swarm->plan;

    client->credential = identities_get(&swarm->identities, client->number);
    if (plan->subscribes && (plan->is_plain || plan->certificate || plan->user))
        snprintf(client->filter, sizeof client->filter, "bench/%06x/%u", plan->run_id, client->number);
    else if (plan->subscribes)
        snprintf(client->filter, sizeof client->filter, "devices/" IDENTITIES_NAME "/in", client->number);
}

NORETURN static void hold(struct tool *tool, const struct plan *plan, uint32_t first, uint32_t count, int pipe_fd)
{
    struct swarm swarm;

    if (swarm_open(&swarm, tool, plan, count)) {
        for (uint32_t i = 0; i < count; i++)
            swarm.clients[i].number = first + i;
        if (swarm_connect_all(&swarm, prepare_client) && write(pipe_fd, "", 1) == 1) {
            while (swarm_turn(&swarm, -1))
                continue;
        }
    }
    _exit(EXIT_FAILED);
}

static bool add_holder(struct tool *tool, const struct plan *plan, struct holders *holders, uint32_t count)
{
    pid_t parent = getpid();
    int ends[2];
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    char byte;

    if (pid < 0)
        return tool_refuse("Use fewer --clients.", "cannot start a process: %s.", strerror(errno));
    if (pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
            _exit(EXIT_FAILED);
        for (uint32_t i = 0; i < holders->count; i++)
            close(holders->pipes[i].fd);
        hold(tool, plan, holders->connections, count, ends[1]);
    }
    close(ends[1]);
    holders->pids[holders->count] = pid;
    holders->pipes[holders->count++] = (struct pollfd){.fd = ends[0], .events = POLLIN};
    holders->connections += count;
    return read(ends[0], &byte, 1) == 1;
}

static bool measure(struct tool *tool, const struct plan *plan, struct holders *holders)
{
    uint32_t warm_up = plan->clients / WARM_UP_SHARE;
    struct report report = {.plan = plan};
    struct reading start = report_read(plan);
    struct reading end;

    while (holders->connections < plan->clients) {
        uint32_t goal = holders->connections < warm_up ? warm_up : plan->clients;

        if (!add_holder(tool, plan, holders, MIN(goal - holders->connections, swarm_capacity())))
            return false;
        if (holders->connections == warm_up)
            start = report_read(plan);
    }
    end = report_read(plan);
    if (poll(holders->pipes, holders->count, 0) != 0)
        return false;

    report_count(&report, "connections", "connections", plan->clients);
    if (start.broker_resident_bytes > 0 && end.broker_resident_bytes > 0)
        report_number(&report, "broker_bytes", "broker memory per connection, bytes",
                      ((double)end.broker_resident_bytes - (double)start.broker_resident_bytes) /
                          (plan->clients - warm_up));
    report_end(&report);
    return poll(holders->pipes, holders->count, (int)(plan->seconds * MS_PER_S)) == 0;
}

bool idle_run(struct tool *tool, const struct plan *plan)
{
    uint32_t most = plan->clients / swarm_capacity() + 2;
    struct holders holders = {tool_alloc(tool, most, sizeof *holders.pids),
                              tool_alloc(tool, most, sizeof *holders.pipes), 0, 0};
    bool passed = measure(tool, plan, &holders);

    for (uint32_t i = 0; i < holders.count; i++) {
        kill(holders.pids[i], SIGKILL);
        waitpid(holders.pids[i], NULL, 0);
        close(holders.pipes[i].fd);
    }
    return passed;
}
