/* ARP (RFC 826), on the control core. What it learns goes to the neighbour cache. */
#pragma once

#include "base/address.h"
#include "net/ethernet.h"

void arp_receive(struct net *net, struct reader *in);

/* Asking everyone for our own address announces it (RFC 5227 2.3). */
void arp_request(struct net *net, const struct address *target, struct mac to);
