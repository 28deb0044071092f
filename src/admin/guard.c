#include "admin/guard.h"

void guard_check(struct request *request)
{
    request_proceed(request);
}

void guard_record(const struct request *request, const char *error)
{
    if (request->changes && !error)
        log_info(request->admin->env->log, "admin: cert:%.*s ran %s", BYTES_ARG(request->operator_name),
                 request->command->name);
}
