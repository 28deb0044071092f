#include "kernel/drivers/devices.h"

#include "base/list.h"
#include "kernel/drivers/pci/host.h"
#include "kernel/drivers/virtio_mmio.h"
#include "kernel/drivers/virtio_pci.h"
#include "kernel/memory/map.h"
#include "kernel/memory/pages.h"

struct found {
    struct link link;
    bool is_pci;
    bool is_attached;
    bool is_taken;
    union {
        struct virtio_device device; /* each transport starts with it */
        struct virtio_pci pci;
        struct virtio_mmio mmio;
    };
};

_Static_assert(offsetof(struct virtio_pci, device) == 0 && offsetof(struct virtio_mmio, device) == 0, "see above");

struct discovery {
    const struct machine *machine;
    struct env *env;
};

static struct list devices;
static bool are_listed;

static struct dma_block alloc_pages(struct dma *dma, size_t size)
{
    uint8_t *memory = pages_alloc_zeroed(pages_for(size));

    (void)dma;
    return memory ? (struct dma_block){memory, virtual_to_physical(memory), size} : (struct dma_block){0};
}

static void free_pages(struct dma *dma, struct dma_block block)
{
    (void)dma;
    pages_free(block.memory, pages_for(block.size));
}

static void keep(const struct found *candidate, struct env *env)
{
    static struct dma dma = {.alloc = alloc_pages, .free = free_pages};
    struct found *found = HEAP_NEW(env->heap, struct found);

    if (!found) {
        log_warning(env->log, "virtio: out of memory, so a device is left out");
        return;
    }
    *found = *candidate;
    found->device.env = env;
    found->device.dma = &dma;
    list_append(&devices, &found->link);
}

static void visit_function(const struct pci_function *function, void *context)
{
    struct discovery *discovery = context;
    struct found candidate = {
        .is_pci = true,
        .pci = {.device.type = virtio_pci_type(function), .machine = discovery->machine, .function = *function},
    };

    log_debug(discovery->env->log, "pci: function %04x is %04x:%04x", function->id, function->vendor, function->device);
    if (candidate.device.type != 0)
        keep(&candidate, discovery->env);
}

static void hand_untaken_to(struct env *env)
{
    LIST_FOR_EACH (link, &devices) {
        struct found *found = CONTAINER_OF(link, struct found, link);

        if (!found->is_taken)
            found->device.env = env;
    }
}

void devices_discover(const struct machine *machine, struct env *env)
{
    struct discovery discovery = {.machine = machine, .env = env};

    if (are_listed) {
        hand_untaken_to(env);
        return;
    }
    are_listed = true;
    list_init(&devices);
    pci_host_scan(machine, visit_function, &discovery);
    for (unsigned i = 0; i < machine->virtio_count; i++) {
        struct found candidate = {0};

        if (virtio_mmio_probe(&candidate.mmio, &machine->virtio[i]))
            keep(&candidate, env);
    }
}

struct virtio_device *devices_take(enum virtio_type type)
{
    LIST_FOR_EACH (link, &devices) {
        struct found *found = CONTAINER_OF(link, struct found, link);

        if (found->device.type != type || found->is_taken)
            continue;
        found->is_taken = true;
        found->is_attached = found->is_attached || !found->is_pci || virtio_pci_attach(&found->pci);
        if (found->is_attached)
            return &found->device;
    }
    return NULL;
}

void devices_give_back(struct virtio_device *device)
{
    struct found *found = CONTAINER_OF(device, struct found, device);

    found->is_taken = false;
    if (found->is_pci)
        found->pci.vectors_used = 0;
}
