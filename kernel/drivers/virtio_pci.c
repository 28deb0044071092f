#include "kernel/drivers/virtio_pci.h"

#include "kernel/drivers/pci/host.h"
#include "kernel/drivers/registers.h"

#define VENDOR_VIRTIO      0x1af4
#define TRANSITIONAL_FIRST 0x1000
#define MODERN_FIRST       0x1040
#define MODERN_LAST        0x107f

/* 4.1.4 */
#define CAPABILITY_VENDOR        0x09
#define CAPABILITY_BAR           4
#define CAPABILITY_OFFSET        8
#define CAPABILITY_LENGTH        12
#define CAPABILITY_SIZE          16
#define CAPABILITY_NOTIFY_STRIDE 16
#define CAPABILITY_NOTIFY_SIZE   20

/* More than any device needs. A larger region is mapped only this far. */
#define REGION_SIZE_MAX ((uint32_t)(4 * MIB))

enum region_kind {
    REGION_COMMON = 1,
    REGION_NOTIFY,
    REGION_INTERRUPT,
    REGION_CONFIG,
};

/* 4.1.4.3 */
#define COMMON_DEVICE_FEATURE_SELECT 0x00
#define COMMON_DEVICE_FEATURE        0x04
#define COMMON_DRIVER_FEATURE_SELECT 0x08
#define COMMON_DRIVER_FEATURE        0x0c
#define COMMON_QUEUE_COUNT           0x12
#define COMMON_STATUS                0x14
#define COMMON_QUEUE_SELECT          0x16
#define COMMON_QUEUE_SIZE            0x18
#define COMMON_QUEUE_VECTOR          0x1a
#define COMMON_QUEUE_ENABLE          0x1c
#define COMMON_QUEUE_NOTIFY_OFFSET   0x1e
#define COMMON_QUEUE_DESCRIPTORS     0x20
#define COMMON_QUEUE_AVAILABLE       0x28
#define COMMON_QUEUE_USED            0x30
#define COMMON_SIZE                  0x38

#define NO_VECTOR 0xffff

static struct virtio_pci *pci_of(struct virtio_device *device)
{
    return CONTAINER_OF(device, struct virtio_pci, device);
}

static volatile void *common_of(struct virtio_device *device)
{
    return pci_of(device)->common.registers;
}

static uint8_t get_status(struct virtio_device *device)
{
    return mmio_read8(common_of(device), COMMON_STATUS);
}

static void set_status(struct virtio_device *device, uint8_t status)
{
    mmio_write8(common_of(device), COMMON_STATUS, status);
}

static uint64_t get_features(struct virtio_device *device)
{
    return registers_read_banked(common_of(device), COMMON_DEVICE_FEATURE_SELECT, COMMON_DEVICE_FEATURE);
}

static void set_features(struct virtio_device *device, uint64_t features)
{
    registers_write_banked(common_of(device), COMMON_DRIVER_FEATURE_SELECT, COMMON_DRIVER_FEATURE, features);
}

static bool read_config(struct virtio_device *device, uint32_t offset, uint32_t size, uint32_t *value)
{
    const struct virtio_pci_region *config = &pci_of(device)->config;

    return registers_read_field(config->registers, config->size, offset, size, value);
}

static void write_config(struct virtio_device *device, uint32_t offset, uint32_t value)
{
    mmio_write32(pci_of(device)->config.registers, offset, value);
}

static uint32_t queue_size_max(struct virtio_device *device, uint16_t index)
{
    volatile void *common = common_of(device);

    if (index >= mmio_read16(common, COMMON_QUEUE_COUNT))
        return 0;
    mmio_write16(common, COMMON_QUEUE_SELECT, index);
    return mmio_read16(common, COMMON_QUEUE_SIZE);
}

/* For the selected queue. A device that cannot take the vector says so by forgetting it (4.1.5.1.2). */
static enum virtio_wakeup route_interrupt(struct virtio_pci *pci, uint32_t core)
{
    if (core == VIRTIO_NO_CORE)
        return VIRTIO_WAKEUP_NONE;

    if (pci_route_vector(&pci->function, pci->vectors_used, core)) {
        mmio_write16(pci->common.registers, COMMON_QUEUE_VECTOR, pci->vectors_used);
        if (mmio_read16(pci->common.registers, COMMON_QUEUE_VECTOR) != NO_VECTOR) {
            pci->vectors_used++;
            return VIRTIO_WAKEUP_MESSAGE;
        }
    }

    /* A function uses either MSI-X or its wire. */
    if (pci->vectors_used == 0 && pci->interrupt.registers && pci_route_wire(&pci->function, pci->machine, core))
        return VIRTIO_WAKEUP_WIRE;
    return VIRTIO_WAKEUP_NONE;
}

static bool enable_queue(struct virtio_device *device, struct virtio_queue *queue)
{
    struct virtio_pci *pci = pci_of(device);
    volatile void *common = common_of(device);
    const struct virtio_ring *ring = &queue->ring;
    uint64_t doorbell_offset;

    mmio_write16(common, COMMON_QUEUE_SELECT, queue->index);
    doorbell_offset = (uint64_t)mmio_read16(common, COMMON_QUEUE_NOTIFY_OFFSET) * pci->notify_stride;
    if (doorbell_offset + sizeof(uint16_t) > pci->notify.size || doorbell_offset % sizeof(uint16_t) != 0)
        return false;
    queue->doorbell = (volatile uint8_t *)pci->notify.registers + doorbell_offset;
    queue->wakeup = route_interrupt(pci, queue->core);

    mmio_write16(common, COMMON_QUEUE_SIZE, ring->size);
    registers_write_halves(common, COMMON_QUEUE_DESCRIPTORS, virtio_ring_address(ring, ring->descriptors));
    registers_write_halves(common, COMMON_QUEUE_AVAILABLE, virtio_ring_address(ring, ring->available));
    registers_write_halves(common, COMMON_QUEUE_USED, virtio_ring_address(ring, ring->used));
    mmio_write16(common, COMMON_QUEUE_ENABLE, 1);
    return true;
}

/* Reading the register clears it (4.1.4.5). */
static void acknowledge(struct virtio_device *device)
{
    mmio_read8(pci_of(device)->interrupt.registers, 0);
}

static void notify(struct virtio_device *device, const struct virtio_queue *queue)
{
    (void)device;
    mmio_write16(queue->doorbell, 0, queue->index);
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

uint32_t virtio_pci_type(const struct pci_function *function)
{
    if (function->vendor != VENDOR_VIRTIO || function->device < TRANSITIONAL_FIRST || function->device > MODERN_LAST)
        return 0;
    return function->device < MODERN_FIRST ? pci_read(function, PCI_SUBSYSTEM) >> 16 : function->device - MODERN_FIRST;
}

/* Takes the first region of a kind that can be used (4.1.4.1). Returns where its capability is, or 0. */
static unsigned map_region(const struct pci_function *function, enum region_kind kind, uint32_t alignment,
                           struct virtio_pci_region *region)
{
    unsigned capability_size = kind == REGION_NOTIFY ? CAPABILITY_NOTIFY_SIZE : CAPABILITY_SIZE;
    struct pci_capability cursor = {0};

    while (pci_next_capability(function, CAPABILITY_VENDOR, capability_size, &cursor)) {
        uint8_t bar = (uint8_t)pci_read(function, cursor.offset + CAPABILITY_BAR);
        uint32_t offset = pci_read(function, cursor.offset + CAPABILITY_OFFSET);
        uint32_t size = MIN(pci_read(function, cursor.offset + CAPABILITY_LENGTH), REGION_SIZE_MAX);

        if (pci_read(function, cursor.offset) >> 24 != kind || offset % alignment != 0)
            continue;
        region->registers = pci_map(function, bar, offset, size);
        if (region->registers) {
            region->size = size;
            return cursor.offset;
        }
    }
    return 0;
}

bool virtio_pci_attach(struct virtio_pci *pci)
{
    struct virtio_device *device = &pci->device;
    struct pci_function *function = &pci->function;
    struct writer name = writer_of(device->name, sizeof device->name);
    unsigned notify_capability;

    write_format(&name, "%s PCI device %02x:%02x.%u", function->device < MODERN_FIRST ? "transitional" : "modern",
                 function->id >> 8, function->id >> 3 & (PCI_SLOTS - 1), function->id & 7);
    writer_string(&name);
    device->transport = &transport;

    pci_enable(function);
    map_region(function, REGION_COMMON, sizeof(uint32_t), &pci->common);
    map_region(function, REGION_INTERRUPT, sizeof(uint8_t), &pci->interrupt);
    map_region(function, REGION_CONFIG, sizeof(uint32_t), &pci->config);
    notify_capability = map_region(function, REGION_NOTIFY, sizeof(uint16_t), &pci->notify);
    if (pci->common.size < COMMON_SIZE || notify_capability == 0) {
        pci_change_command(function, 0, PCI_COMMAND_BUS_MASTER);
        return virtio_reject(device, "it has no virtio 1 registers (in QEMU, set disable-modern=off)");
    }
    pci->notify_stride = pci_read(function, notify_capability + CAPABILITY_NOTIFY_STRIDE);
    return true;
}
