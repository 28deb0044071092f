#include "kernel/diag/inventory.h"

#include "kernel/drivers/devices.h"
#include "kernel/drivers/pci/host.h"
#include "kernel/drivers/virtio_pci.h"
#include "kernel/randomness.h"
#include "net/nic.h"

#define PCI_CLASS     0x08 /* the class and the subclass are its upper half */
#define PCI_FUNCTIONS 8
#define NICS_MAX      64

/* virtio 1.2, sections 5.1.3 and 5.1.4 */
#define NET_FEATURE_CHECKSUM VIRTIO_FEATURE(0)
#define NET_FEATURE_MTU      VIRTIO_FEATURE(3)
#define NET_FEATURE_MAC      VIRTIO_FEATURE(5)
#define NET_FEATURE_STATUS   VIRTIO_FEATURE(16)
#define NET_FEATURE_QUEUES   VIRTIO_FEATURE(22)
#define NET_CONFIG_MAC       0
#define NET_CONFIG_STATUS    6
#define NET_CONFIG_PAIRS     8
#define NET_CONFIG_MTU       10
#define NET_LINK_UP          1

/* virtio 1.2, section 5 */
static const char *name_of_virtio(uint32_t type)
{
    static const char *const names[] = {
        [1] = "net", "blk",        "console",      "rng",   "balloon",    [8] = "scsi",
        "9p",        [16] = "gpu", [18] = "input", "vsock", [24] = "mem", [26] = "fs",
    };

    return type < ARRAY_SIZE(names) ? names[type] : NULL;
}

/* PCI Code and ID Assignment Specification, chapter 1 */
static const char *name_of_class(uint16_t code)
{
    static const struct {
        uint16_t code;
        const char *name;
    } subclasses[] = {
        {0x0100, "SCSI"},        {0x0101, "IDE"},        {0x0106, "SATA"}, {0x0108, "NVMe"},  {0x0200, "Ethernet"},
        {0x0600, "host bridge"}, {0x0601, "ISA bridge"}, {0x0c03, "USB"},  {0x0c05, "SMBus"},
    };
    static const char *const classes[] = {"other",  "storage", "network", "display", "multimedia",
                                          "memory", "bridge",  "serial",  "system",  "input"};

    for (size_t i = 0; i < ARRAY_SIZE(subclasses); i++) {
        if (subclasses[i].code == code)
            return subclasses[i].name;
    }
    return classes[code >> 8 < ARRAY_SIZE(classes) ? code >> 8 : 0];
}

static void list_function(const struct pci_function *function, void *context)
{
    struct diag_report *report = context;
    struct diag_function *item = DIAG_ADD(&report->pci);
    const char *virtio = name_of_virtio(virtio_pci_type(function));

    if (!item)
        return;
    DIAG_SET(item->address, "%02x:%02x.%u", function->id >> 8, function->id / PCI_FUNCTIONS % PCI_SLOTS,
             function->id % PCI_FUNCTIONS);
    DIAG_SET(item->id, "%04x:%04x", function->vendor, function->device);
    if (virtio)
        DIAG_SET(item->kind, "virtio-%s", virtio);
    else
        DIAG_SET(item->kind, "%s", name_of_class(pci_read(function, PCI_CLASS) >> 16));
}

void inventory_list_pci(struct diag_report *report, const struct machine *machine)
{
    pci_host_scan(machine, list_function, report);
}

static uint32_t read_field(struct virtio_device *device, uint64_t feature, uint32_t offset, uint32_t size,
                           uint32_t otherwise)
{
    uint32_t value;

    return virtio_has(device, feature) && device->transport->read_config(device, offset, size, &value) ? value
                                                                                                       : otherwise;
}

/* A driver may read the configuration once it knows the features (3.1.1), so no queue is set up. */
static void describe_nic(struct diag_nic *nic, struct virtio_device *device)
{
    uint32_t mac[MAC_SIZE];

    DIAG_SET(nic->name, "virtio-net on %s", device->name);
    if (!virtio_begin(device)) {
        DIAG_SET(nic->problem, "it cannot be used; see the log");
        return;
    }
    for (uint32_t i = 0; i < MAC_SIZE; i++)
        mac[i] = read_field(device, NET_FEATURE_MAC, NET_CONFIG_MAC + i, sizeof(uint8_t), 0);
    if (virtio_has(device, NET_FEATURE_MAC))
        DIAG_SET(nic->mac, "%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2], mac[3], mac[4], mac[5]);
    if (virtio_has(device, NET_FEATURE_STATUS)) {
        uint32_t status = read_field(device, NET_FEATURE_STATUS, NET_CONFIG_STATUS, sizeof(uint16_t), 0);

        DIAG_SET(nic->link, "%s", status & NET_LINK_UP ? "up" : "down");
    }
    nic->queue_pairs = read_field(device, NET_FEATURE_QUEUES, NET_CONFIG_PAIRS, sizeof(uint16_t), 1);
    nic->mtu = read_field(device, NET_FEATURE_MTU, NET_CONFIG_MTU, sizeof(uint16_t), 0);
    nic->checksum_offload = virtio_has(device, NET_FEATURE_CHECKSUM);
}

void inventory_list_network(struct diag_report *report)
{
    struct virtio_device *taken[NICS_MAX];
    size_t count = 0;

    while (count < NICS_MAX && (taken[count] = devices_take(VIRTIO_TYPE_NET)))
        count++;
    for (size_t i = 0; i < count; i++) {
        struct diag_nic *nic = DIAG_ADD(&report->network);

        if (nic)
            describe_nic(nic, taken[i]);
        if (virtio_abandon(taken[i]))
            devices_give_back(taken[i]);
    }
}

static void list_source(struct diag_entropy *entropy, const char *name, unsigned bits, const char *fault)
{
    struct diag_source *item = DIAG_ADD(&entropy->sources);

    if (!item)
        return;
    DIAG_SET(item->name, "%s", name);
    DIAG_SET(item->problem, "%s", fault ?: bits == 0 ? "gave nothing" : "");
    item->credited_bits = bits;
}

void inventory_list_entropy(struct diag_report *report)
{
    const struct entropy_pool *pool = randomness_pool();

    LIST_FOR_EACH (link, &pool->sources) {
        const struct entropy_source *source = CONTAINER_OF(link, struct entropy_source, link);

        list_source(&report->entropy, source->name, source->credited_bits, source->fault);
    }
    list_source(&report->entropy, "CPU jitter", pool->jitter_bits, NULL);
}
