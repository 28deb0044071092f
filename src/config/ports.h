/* Every TCP port that a configuration opens. */
#pragma once

#include "config/config.h"

#define CONFIG_PORTS_MAX (CONFIG_LISTENERS_MAX + 1)

/* The listeners of MQTT, and then the port of the metrics. Returns their count. */
static inline size_t config_ports(const struct config *config, struct config_listener out[CONFIG_PORTS_MAX])
{
    size_t count = config_listeners(config, out);

    if (config->metrics.enabled)
        out[count++] = (struct config_listener){.key = "metrics.port", .port = &config->metrics.port};
    return count;
}
