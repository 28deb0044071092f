#include "tests/sim/socket.h"

#include "tests/unit/support/test.h"

#define FIRST_HOST 0x0a00000a
#define FIRST_PORT 1024

static struct heap *heap_of(const struct sim_socket *socket)
{
    return socket->world->dice.env.heap;
}

void sim_socket_init(struct sim_socket *socket, struct world *world, unsigned index, uint32_t port, const char *name)
{
    memset(socket, 0, sizeof *socket);
    socket->world = world;
    socket->options = (struct peer_options){
        .host = {.mac = {{0x02, 0, 0, 0, 1, (uint8_t)index}}, .address = address_from_ipv4(FIRST_HOST + index)},
        .port = FIRST_PORT,
        .server = world->config.network.address.address,
        .server_port = (uint16_t)port,
        .mss = world_chance(world, 200) ? 536 : 0,
        .bare = world_chance(world, 300),
    };
    socket->uses_tls = port == world->config.tls.port || port == world->config.websocket.secure_port;
    socket->certificate = name ? TEST_ISSUE(world->pki, .issuer = world->ca, .name = name) : NULL;
    socket->only_tls12 = world_chance(world, 200);
}

static void clear_buffers(struct sim_socket *socket)
{
    buffer_clear(&socket->unsent, heap_of(socket));
    buffer_clear(&socket->received, heap_of(socket));
}

void sim_socket_destroy(struct sim_socket *socket)
{
    if (socket->tls)
        test_client_destroy(socket->tls);
    clear_buffers(socket);
}

void sim_socket_open(struct sim_socket *socket)
{
    struct test_client *earlier = socket->tls;
    struct test_client_options options = {
        .trusted = socket->world->ca,
        .certificate = socket->certificate,
        .resume = earlier && test_client_status(earlier).tickets > 0 ? earlier : NULL,
        .sibling = socket->world->first_client,
        .only_tls12 = socket->only_tls12,
    };

    socket->options.port++;
    socket->options.first_sequence = world_pick(socket->world, UINT32_MAX);
    peer_init(&socket->tcp, &socket->options);
    socket->heard_at = world_now(socket->world);
    clear_buffers(socket);

    if (socket->uses_tls)
        socket->tls = test_client_create(socket->world->pki, &options);
    if (earlier)
        test_client_destroy(earlier);
}

void sim_socket_reset(struct sim_socket *socket)
{
    peer_abort(&socket->tcp);
    sim_socket_send_frames(socket);
}

bool sim_socket_has_ended(const struct sim_socket *socket)
{
    return socket->tcp.was_reset || socket->tcp.fin_received;
}

void sim_socket_write(struct sim_socket *socket, struct bytes bytes)
{
    if (!socket->tls) {
        require(buffer_append(&socket->unsent, heap_of(socket), bytes));
        return;
    }
    test_client_write(socket->tls, bytes);
    if (!socket->only_tls12 && test_client_status(socket->tls).state == TEST_CLIENT_OPEN &&
        world_chance(socket->world, 10))
        test_client_update_key(socket->tls, true);
}

size_t sim_socket_unsent(const struct sim_socket *socket)
{
    return socket->tls ? test_client_output(socket->tls).size : buffer_size(&socket->unsent);
}

void sim_socket_read(struct sim_socket *socket)
{
    static uint8_t memory[PEER_BUFFER_SIZE];
    size_t size = peer_read(&socket->tcp, memory, sizeof memory);

    if (size > 0)
        socket->heard_at = world_now(socket->world);
    if (!socket->tls) {
        require(buffer_append(&socket->received, heap_of(socket), BYTES(memory, size)));
    } else if (size > 0) {
        test_client_feed(socket->tls, BYTES(memory, size));
        while ((size = test_client_read(socket->tls, memory, sizeof memory)) > 0)
            require(buffer_append(&socket->received, heap_of(socket), BYTES(memory, size)));

        /* The broker may give up with an alert, but what it sends is never garbled. */
        struct test_client_status status = test_client_status(socket->tls);

        assert_true(status.state != TEST_CLIENT_FAILED || status.alert >= 0);
    }
}

void sim_socket_take_frame(struct sim_socket *socket, const struct wire_frame *frame)
{
    peer_input(&socket->tcp, world_now(socket->world), wire_bytes(frame));
}

void sim_socket_send_frames(struct sim_socket *socket)
{
    struct wire_frame frame;

    if (socket->tls)
        test_client_output_sent(socket->tls, peer_write(&socket->tcp, test_client_output(socket->tls)));
    else
        buffer_consume(&socket->unsent, heap_of(socket), peer_write(&socket->tcp, buffer_bytes(&socket->unsent)));
    while (peer_output(&socket->tcp, world_now(socket->world), &frame))
        link_queue_send(&socket->world->to_node, &frame);
}
