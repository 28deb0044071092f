/* What a [[bridge]] means for topics. Each of its filters stands behind one prefix here, and another at the remote. */
#pragma once

#include "config/config.h"

#define BRIDGES_MAX          16
#define BRIDGE_NAME_MAX      32
#define BRIDGE_ADDRESSES_MAX 16
#define BRIDGE_FILTERS_MAX   256  /* in each direction */
#define BRIDGE_FILTER_MAX    1024 /* with its prefix */

bool config_is_bridge_name(struct bytes name);

/* NULL if there is none. */
const struct config_bridge *config_find_bridge(const struct config *config, struct bytes name);

/* The filter behind the prefix, in `room`. */
struct bytes config_join_filter(uint8_t room[BRIDGE_FILTER_MAX], struct bytes prefix, struct bytes filter);

/* Whether `test` holds for any of the filters, behind the prefix, and `other`. */
bool config_any_filter(struct bytes prefix, struct bytes_list filters, bool (*test)(struct bytes, struct bytes),
                       struct bytes other);
