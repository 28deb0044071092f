/* Linux's TCP as one thread's transport. Every thread listens on the same ports, and Linux spreads
 * the connections over them.
 *
 * Linux answers a SYN before we hear of it. So a peer that is not allowed is reset, and one for
 * which there is no room yet waits, unread, until there is.
 */
#pragma once

#include "node/node.h"

struct sockets;

/* `wake_fd` is an eventfd that ends a sleep. NULL, with errno set, on failure. */
struct sockets *sockets_create(struct env *env, int wake_fd);
void sockets_destroy(struct sockets *sockets);

/* These return 0, or an errno value. Threads share a port in a way that another process could join
 * unnoticed, so the first of them probes whether it is free. */
int sockets_probe(const struct endpoint *local);
int sockets_listen(struct sockets *sockets, const struct endpoint *local);

struct node_sockets *sockets_link(struct sockets *sockets);

void sockets_sleep(struct sockets *sockets, struct instant deadline);
