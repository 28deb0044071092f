/* A client's byte stream to the simulated broker: TCP, with or without TLS. */
#pragma once

#include "base/buffer.h"
#include "tests/sim/world.h"
#include "tests/unit/net/peer.h"
#include "tests/unit/tls/client.h"

struct sim_socket {
    struct world *world;
    struct peer_options options;
    bool uses_tls;
    const struct test_certificate *certificate; /* or NULL */
    bool only_tls12;
    struct peer tcp;
    struct test_client *tls;
    struct buffer unsent; /* without TLS */
    struct buffer received;
    struct instant heard_at;
};

/* Chooses a host of its own, and what kind of TCP and TLS it has. Without a `name` it has no certificate. */
void sim_socket_init(struct sim_socket *socket, struct world *world, unsigned index, uint32_t port, const char *name);
void sim_socket_destroy(struct sim_socket *socket);

/* Starts afresh, from a new port. The connection before is left without a word, unless it was reset first. */
void sim_socket_open(struct sim_socket *socket);
void sim_socket_reset(struct sim_socket *socket);
bool sim_socket_has_ended(const struct sim_socket *socket);

void sim_socket_write(struct sim_socket *socket, struct bytes bytes);
size_t sim_socket_unsent(const struct sim_socket *socket);

/* Adds what has arrived to `received`. */
void sim_socket_read(struct sim_socket *socket);

void sim_socket_take_frame(struct sim_socket *socket, const struct wire_frame *frame);
void sim_socket_send_frames(struct sim_socket *socket);
