/* The configuration, as the layers that do not know it want to be told. The results borrow from it. */
#pragma once

#include "config/config.h"
#include "net/net.h"

struct net_settings settings_for_net(const struct config *config);
