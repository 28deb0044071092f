#include "kernel/edition.h"

bool edition_accepts(const struct config *config, struct writer *reason)
{
    (void)config;
    (void)reason;
    return true;
}
