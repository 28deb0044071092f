/* With RSS, the device delivers each flow to the core that owns it (5.1.6.5.7). Without, it learns to from the queue
 * on which that core transmits (5.1.6.5.5). Either way the stack hands on what arrives elsewhere. */
#include "kernel/drivers/virtio/net_queues.h"

#define CONFIG_PAIRS      8
#define CONFIG_KEY_MAX    17
#define CONFIG_TABLE_MAX  18
#define CONFIG_HASH_TYPES 20

#define PAIRS_MAX 0x7fff /* so that the control queue has a number */

#define CLASS_MULTIQUEUE  4
#define COMMAND_SET_PAIRS 0
#define COMMAND_SET_RSS   1
#define COMMAND_OK        0

#define HASH_TCP4 0x02u
#define HASH_TCP6 0x10u

#define CONTROL_QUEUE_SIZE 4
#define COMMAND_SIZE_MAX   512 /* its answer follows */

/* Each reads the status, which leaves the guest, so this is about a second. */
#define ANSWER_POLLS 1000000

static uint32_t config_field(struct virtio_device *device, uint32_t offset, uint32_t size)
{
    uint32_t value;

    return device->transport->read_config(device, offset, size, &value) ? value : 0;
}

unsigned virtio_net_pairs_offered(struct virtio_device *device)
{
    uint32_t count = 0;

    if (virtio_has(device, NET_FEATURE_CONTROL) && virtio_has(device, NET_FEATURE_MULTIQUEUE))
        count = config_field(device, CONFIG_PAIRS, sizeof(uint16_t));
    return count >= 1 && count <= PAIRS_MAX ? count : 1;
}

bool virtio_net_open_control(struct virtio_net *net, unsigned pairs_offered)
{
    struct virtio_device *device = net->device;

    if (!virtio_queue_open(device, &net->control, (uint16_t)(2 * pairs_offered), CONTROL_QUEUE_SIZE, VIRTIO_NO_CORE))
        return false;
    net->command = device->dma->alloc(device->dma, COMMAND_SIZE_MAX + 1);
    return net->command.memory || virtio_reject(device, "out of memory");
}

static struct writer start_command(struct virtio_net *net, uint8_t command)
{
    struct writer out = writer_of(net->command.memory, COMMAND_SIZE_MAX);

    write_u8(&out, CLASS_MULTIQUEUE);
    write_u8(&out, command);
    return out;
}

static bool is_waiting(const struct virtio_net *net)
{
    return net->control.ring.free_count < net->control.ring.size;
}

static bool run_command(struct virtio_net *net, const struct writer *command)
{
    volatile uint8_t *answer = net->command.memory + COMMAND_SIZE_MAX;
    struct virtio_buffer pieces[] = {
        {net->command.address, (uint32_t)command->size, false},
        {net->command.address + COMMAND_SIZE_MAX, sizeof *answer, true},
    };
    struct virtio_completion done;

    ASSERT(!command->failed);
    *answer = !COMMAND_OK;
    if (!virtio_ring_add(&net->control.ring, pieces, ARRAY_SIZE(pieces), net))
        return false;
    virtio_queue_flush(net->device, &net->control);
    for (unsigned i = 0; i < ANSWER_POLLS; i++) {
        if (virtio_ring_take(&net->control.ring, &done))
            return *answer == COMMAND_OK;
        net->device->transport->status(net->device);
    }
    return false;
}

static bool can_hash(struct virtio_device *device)
{
    return virtio_has(device, NET_FEATURE_RSS) &&
           config_field(device, CONFIG_KEY_MAX, sizeof(uint8_t)) >= NIC_STEERING_KEY_SIZE &&
           config_field(device, CONFIG_TABLE_MAX, sizeof(uint16_t)) >= NIC_STEERING_ENTRIES &&
           (~config_field(device, CONFIG_HASH_TYPES, sizeof(uint32_t)) & (HASH_TCP4 | HASH_TCP6)) == 0;
}

/* What is for a core without a queue goes to core 0, through which every hand-over passes anyway. */
static bool set_hash(struct virtio_net *net, unsigned core_count)
{
    struct writer out = start_command(net, COMMAND_SET_RSS);

    random_fill(net->device->env->random, net->steering.key, sizeof net->steering.key);
    write_le32(&out, HASH_TCP4 | HASH_TCP6);
    write_le16(&out, NIC_STEERING_ENTRIES - 1);
    write_le16(&out, 0); /* the queue for all that is not TCP */
    for (uint32_t entry = 0; entry < NIC_STEERING_ENTRIES; entry++) {
        unsigned core = nic_steering_core(entry, core_count);

        write_le16(&out, (uint16_t)(core < net->receiving_count ? core : 0));
    }
    write_le16(&out, (uint16_t)net->receiving_count);
    write_u8(&out, sizeof net->steering.key);
    write_bytes(&out, BYTES(net->steering.key, sizeof net->steering.key));
    return run_command(net, &out);
}

static bool set_pairs(struct virtio_net *net)
{
    struct writer out = start_command(net, COMMAND_SET_PAIRS);

    write_le16(&out, (uint16_t)net->receiving_count);
    return run_command(net, &out);
}

/* A device that has not answered may still obey, so every receiver is read in any case. */
void virtio_net_spread(struct virtio_net *net, unsigned core_count)
{
    net->has_steering = can_hash(net->device) && set_hash(net, core_count);
    if (net->has_steering || (!is_waiting(net) && set_pairs(net)))
        net->transmitting_count = net->receiving_count;
    else
        log_warning(net->log, "virtio-net: the device does not take up its %u queue pairs", net->receiving_count);
}
