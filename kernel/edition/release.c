#include "kernel/edition.h"

const bool edition_shows_addresses = false;

bool edition_accepts(const struct config *config, struct writer *reason)
{
    if (config->boot.development)
        write_format(reason, "the configuration is marked for development, and this is a release. "
                             "Remove boot.development, or boot a development kernel.");
    return !config->boot.development;
}
