/* Connections that come and go: TCP, TLS, CONNECT and CONNACK, DISCONNECT, and the close. */
#include "tool/bench/report.h"
#include "tool/bench/swarm.h"

/* One connection for each of `credentials`, or without them as many that keep the client's own. */
static bool churn(struct swarm *swarm, uint32_t count, const struct tls_credential **credentials, uint32_t *resumed)
{
    for (uint32_t started = 0;;) {
        for (struct client *client = swarm->clients; client < swarm->clients + swarm->client_count; client++) {
            if (client->state == CLIENT_READY) {
                *resumed += client->was_resumed;
                swarm_disconnect(swarm, client);
            } else if (client->state == CLIENT_CLOSED && started < count) {
                client->credential = credentials ? credentials[started] : client->credential;
                swarm_connect(swarm, client);
                started++;
            }
        }
        if (swarm->open_count == 0)
            return !swarm->has_failed;
        if (!swarm_await(swarm))
            return false;
    }
}

static bool measure(struct swarm *swarm)
{
    const struct plan *plan = swarm->plan;
    uint32_t device_count = plan->resumes ? swarm->client_count : plan->count;
    const struct tls_credential **credentials = tool_alloc(swarm->tool, device_count, sizeof(void *));
    struct report report = {.plan = plan};
    uint32_t resumed = 0;
    struct reading start;
    struct reading end;

    for (uint32_t i = 0; i < device_count; i++)
        credentials[i] = identities_get(&swarm->identities, i);
    if (plan->resumes && !churn(swarm, device_count, credentials, &resumed))
        return false;

    start = report_read(plan);
    if (!churn(swarm, plan->count, plan->resumes ? NULL : credentials, &resumed))
        return false;
    end = report_read(plan);

    report_count(&report, "connections", "connections", plan->count);
    report_count(&report, "resumed", "resumed", resumed);
    report_cost(&report, "connection", plan->count, start, end);
    report_end(&report);
    return true;
}

bool handshakes_run(struct tool *tool, const struct plan *plan)
{
    struct swarm swarm;
    bool passed = swarm_open(&swarm, tool, plan, MIN(plan->clients, plan->count)) && measure(&swarm);

    swarm_close(&swarm);
    return passed;
}
