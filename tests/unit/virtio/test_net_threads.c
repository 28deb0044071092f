#include <pthread.h>
#include <sched.h>

#include "kernel/drivers/virtio/net.h"
#include "tests/unit/support/test.h"
#include "tests/unit/virtio/model.h"

#define CORES       3
#define FRAMES      3000
#define HEADER_SIZE 12

static struct model model;
static struct virtio_net net;

static void *send_numbered_frames(void *argument)
{
    uint32_t body[2] = {(uint32_t)(uintptr_t)argument, 0};
    struct virtio_net_port port;

    virtio_net_port_init(&port, &net, body[0]);
    while (body[1] < FRAMES) {
        bool sent = port.nic.transmit(&port.nic, &(struct nic_outgoing){.headers = BYTES(body, sizeof body)});

        body[1] += sent;
        if (!sent || body[1] % 23 == 0)
            port.nic.flush(&port.nic);
        if (!sent)
            sched_yield();
    }
    port.nic.flush(&port.nic);
    return NULL;
}

TEST(cores_share_the_transmit_queue_and_each_keeps_its_order)
{
    pthread_t threads[CORES];
    uint32_t expected[CORES] = {0};
    struct model_request request;

    model_init(&model, 0);
    require(virtio_net_init(&net, &model.device, 0, 1));
    for (uintptr_t core = 0; core < CORES; core++)
        require(pthread_create(&threads[core], NULL, send_numbered_frames, (void *)core) == 0);

    for (unsigned count = 0; count < CORES * FRAMES; count++) {
        const uint8_t *body;

        while (!model_fetch(&model.queues[1], &request))
            sched_yield();
        body = request.pieces[0].data + HEADER_SIZE;
        require(load_le32(body) < CORES);
        require(load_le32(body + 4) == expected[load_le32(body)]++);
        model_complete(&model.queues[1], request.head, 0);
    }

    for (unsigned core = 0; core < CORES; core++)
        pthread_join(threads[core], NULL);
    assert_false(model_fetch(&model.queues[1], &request));
    virtio_net_clear(&net);
}
