/* The bounds of [backbone], and what its unset keys mean. */
#pragma once

#include "config/bridges.h"

#define BACKBONE_NAME_MAX    BRIDGE_NAME_MAX /* of a node, and of the stream: letters, digits, - and _ */
#define BACKBONE_SERVERS_MAX 16
#define BACKBONE_FILTERS_MAX 64
#define BACKBONE_FILTER_MAX  BRIDGE_FILTER_MAX
#define BACKBONE_SECRET_MAX  1024 /* of a user name, a password or a token */

static inline bool config_has_backbone(const struct config *config)
{
    return config->backbone.servers.count > 0;
}

static inline struct bytes config_backbone_stream(const struct config_backbone *backbone)
{
    return backbone->stream.size > 0 ? backbone->stream : BYTES_OF("keelmq");
}
