#include "kernel/serve.h"

#include "kernel/console/console.h"

void kernel_serve(const struct machine *machine, struct bytes module)
{
    (void)machine;
    (void)module;
    log_announce(&console_log, "refusing to serve");
}
