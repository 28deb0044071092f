#pragma once

#include "net/net.h"

/* For an orderly stop: whether a stream that was closed has sent something that its peer has yet to acknowledge. */
bool net_is_closing(const struct net *net);
