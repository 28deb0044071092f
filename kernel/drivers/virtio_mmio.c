#include "kernel/drivers/virtio_mmio.h"

#include <inttypes.h>

#include "kernel/drivers/registers.h"
#include "kernel/interrupt.h"
#include "kernel/memory/map.h"

/* 4.2.2 */
#define REGISTER_MAGIC                 0x000
#define REGISTER_VERSION               0x004
#define REGISTER_DEVICE_ID             0x008
#define REGISTER_DEVICE_FEATURES       0x010
#define REGISTER_DEVICE_FEATURE_SELECT 0x014
#define REGISTER_DRIVER_FEATURES       0x020
#define REGISTER_DRIVER_FEATURE_SELECT 0x024
#define REGISTER_QUEUE_SELECT          0x030
#define REGISTER_QUEUE_SIZE_MAX        0x034
#define REGISTER_QUEUE_SIZE            0x038
#define REGISTER_QUEUE_READY           0x044
#define REGISTER_QUEUE_NOTIFY          0x050
#define REGISTER_INTERRUPT_STATUS      0x060
#define REGISTER_INTERRUPT_ACKNOWLEDGE 0x064
#define REGISTER_STATUS                0x070
#define REGISTER_QUEUE_DESCRIPTORS     0x080
#define REGISTER_QUEUE_AVAILABLE       0x090
#define REGISTER_QUEUE_USED            0x0a0
#define REGISTER_CONFIG                0x100

/* 4.2.4 */
#define LEGACY_PAGE_SIZE       0x028
#define LEGACY_QUEUE_ALIGNMENT 0x03c
#define LEGACY_QUEUE_PAGE      0x040

#define MAGIC          0x74726976u /* "virt" */
#define VERSION_LEGACY 1
#define VERSION_MODERN 2

#define REGISTERS_SIZE_MAX ((uint64_t)(4 * KIB))

static struct virtio_mmio *mmio_of(struct virtio_device *device)
{
    return CONTAINER_OF(device, struct virtio_mmio, device);
}

static volatile void *registers_of(struct virtio_device *device)
{
    return mmio_of(device)->registers;
}

static uint64_t mapped_size(const struct machine_virtio *place)
{
    return MIN(place->size, REGISTERS_SIZE_MAX);
}

static uint8_t get_status(struct virtio_device *device)
{
    return (uint8_t)mmio_read32(registers_of(device), REGISTER_STATUS);
}

static void set_status(struct virtio_device *device, uint8_t status)
{
    mmio_write32(registers_of(device), REGISTER_STATUS, status);
}

static uint64_t get_features(struct virtio_device *device)
{
    return registers_read_banked(registers_of(device), REGISTER_DEVICE_FEATURE_SELECT, REGISTER_DEVICE_FEATURES);
}

static void set_features(struct virtio_device *device, uint64_t features)
{
    registers_write_banked(registers_of(device), REGISTER_DRIVER_FEATURE_SELECT, REGISTER_DRIVER_FEATURES, features);
}

static bool read_config(struct virtio_device *device, uint32_t offset, uint32_t size, uint32_t *value)
{
    return registers_read_field(registers_of(device), mapped_size(mmio_of(device)->place),
                                (uint64_t)REGISTER_CONFIG + offset, size, value);
}

static void write_config(struct virtio_device *device, uint32_t offset, uint32_t value)
{
    mmio_write32(registers_of(device), REGISTER_CONFIG + offset, value);
}

static uint32_t queue_size_max(struct virtio_device *device, uint16_t index)
{
    mmio_write32(registers_of(device), REGISTER_QUEUE_SELECT, index);
    return mmio_read32(registers_of(device), REGISTER_QUEUE_SIZE_MAX);
}

static bool place_legacy_ring(volatile void *registers, const struct virtio_ring *ring)
{
    uint64_t page = ring->block.address / DMA_ALIGNMENT;

    if (page > UINT32_MAX)
        return false;
    mmio_write32(registers, LEGACY_PAGE_SIZE, DMA_ALIGNMENT);
    mmio_write32(registers, LEGACY_QUEUE_ALIGNMENT, DMA_ALIGNMENT);
    mmio_write32(registers, LEGACY_QUEUE_PAGE, (uint32_t)page);
    return true;
}

static bool enable_queue(struct virtio_device *device, struct virtio_queue *queue)
{
    volatile void *registers = registers_of(device);
    struct line line = mmio_of(device)->place->line;
    const struct virtio_ring *ring = &queue->ring;

    if (queue->core != VIRTIO_NO_CORE && line.number != 0 && interrupt_route_line(line, queue->core))
        queue->wakeup = VIRTIO_WAKEUP_WIRE;

    mmio_write32(registers, REGISTER_QUEUE_SELECT, queue->index);
    mmio_write32(registers, REGISTER_QUEUE_SIZE, ring->size);
    if (device->legacy)
        return place_legacy_ring(registers, ring);

    registers_write_halves(registers, REGISTER_QUEUE_DESCRIPTORS, virtio_ring_address(ring, ring->descriptors));
    registers_write_halves(registers, REGISTER_QUEUE_AVAILABLE, virtio_ring_address(ring, ring->available));
    registers_write_halves(registers, REGISTER_QUEUE_USED, virtio_ring_address(ring, ring->used));
    mmio_write32(registers, REGISTER_QUEUE_READY, 1);
    return true;
}

static void acknowledge(struct virtio_device *device)
{
    uint32_t causes = mmio_read32(registers_of(device), REGISTER_INTERRUPT_STATUS);

    if (causes != 0)
        mmio_write32(registers_of(device), REGISTER_INTERRUPT_ACKNOWLEDGE, causes);
}

static void notify(struct virtio_device *device, const struct virtio_queue *queue)
{
    mmio_write32(registers_of(device), REGISTER_QUEUE_NOTIFY, queue->index);
}

static const struct virtio_transport transport = {
    .status = get_status,
    .set_status = set_status,
    .features = get_features,
    .set_features = set_features,
    .read_config = read_config,
    .queue_size_max = queue_size_max,
    .enable_queue = enable_queue,
    .acknowledge = acknowledge,
    .notify = notify,
    .write_config = write_config,
};

bool virtio_mmio_probe(struct virtio_mmio *mmio, const struct machine_virtio *place)
{
    struct writer name = writer_of(mmio->device.name, sizeof mmio->device.name);
    volatile void *registers;
    uint32_t version;

    if (place->size < REGISTER_CONFIG || place->address % sizeof(uint32_t) != 0)
        return false;
    registers = map_device(place->address, mapped_size(place));
    if (!registers || mmio_read32(registers, REGISTER_MAGIC) != MAGIC)
        return false;
    version = mmio_read32(registers, REGISTER_VERSION);
    if (version != VERSION_LEGACY && version != VERSION_MODERN)
        return false;

    *mmio = (struct virtio_mmio){
        .device.transport = &transport,
        .device.type = mmio_read32(registers, REGISTER_DEVICE_ID),
        .device.legacy = version == VERSION_LEGACY,
        .place = place,
        .registers = registers,
    };
    write_format(&name, "version %u MMIO device 0x%" PRIx64, version, place->address);
    writer_string(&name);
    return mmio->device.type != 0;
}
