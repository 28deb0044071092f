#include "kernel/edition.h"

const bool edition_shows_addresses = true;

bool edition_accepts(const struct config *config, struct writer *reason)
{
    (void)config;
    (void)reason;
    return true;
}
