/* `reboot` and `poweroff`. Each stops the node as its request ends, so that its result is ahead of the DISCONNECT. */
#include "admin/commands.h"

#define WHY "an operator asked for it"

static void reboot(struct request *request)
{
    request->admin->host->stop(request->admin->host, true, WHY);
}

static void power_off(struct request *request)
{
    request->admin->host->stop(request->admin->host, false, WHY);
}

static void run_reboot(struct request *request)
{
    json_string(&request->out, "message", "The broker is closing its connections, and will then restart.");
    request->release = reboot;
    request_finish(request);
}

static void run_poweroff(struct request *request)
{
    json_string(&request->out, "message", "The broker is closing its connections, and will then power off.");
    request->release = power_off;
    request_finish(request);
}

const struct command power_commands[] = {
    {"reboot", "", "tells the clients, stores all, and restarts", .changes = true, .run = run_reboot},
    {"poweroff", "", "tells the clients, stores all, and powers off", .changes = true, .run = run_poweroff},
    {0},
};
