#include "kernel/host.h"

#include "kernel/chores.h"
#include "kernel/clock.h"
#include "kernel/console/console.h"
#include "kernel/drivers/virtio/balloon.h"
#include "kernel/drivers/virtio/console.h"
#include "kernel/drivers/virtio/vsock.h"
#include "kernel/memory/map.h"
#include "kernel/memory/pages.h"
#include "node/address.h"

_Static_assert(BALLOON_PAGE_SIZE == PAGE_SIZE, "a page of the balloon is one of ours");

static struct virtio_console console;
static struct virtio_balloon balloon;
static struct virtio_vsock *vsock;
static size_t max_packet_size;
static const struct node_core *network_core;

static struct instant step_console(void)
{
    return virtio_console_run(&console);
}

static bool open_console(struct virtio_device *device)
{
    return virtio_console_init(&console, device, &console_tail);
}

static void write_status(struct writer *out)
{
    status_write(&console_status, out);
    write_format(out, "uptime_s: %lu\n", clock_now().us / US_PER_S);
    write_format(out, "memory_bytes: %zu\n", pages_total_count() * PAGE_SIZE);
    write_format(out, "memory_free_bytes: %zu\n", pages_free_count() * PAGE_SIZE);
}

static struct instant step_vsock(void)
{
    return virtio_vsock_run(vsock);
}

static bool open_vsock(struct virtio_device *device)
{
    if (!vsock)
        vsock = HEAP_NEW(device->env->heap, struct virtio_vsock);
    return vsock && virtio_vsock_init(vsock, device, &console_tail, write_status);
}

/* The pages are cleared, since the host may give them to another. It can name none from 16 TiB up. */
static bool take_pages(struct balloon_pages *pages, uint32_t count, struct balloon_run *out)
{
    void *start = pages_alloc_zeroed(count);
    uint64_t first = virtual_to_physical(start) / PAGE_SIZE;

    (void)pages;
    if (start && first + count > UINT32_MAX) {
        pages_free(start, count);
        return false;
    }
    *out = (struct balloon_run){(uint32_t)first, count};
    return start;
}

static void give_back_pages(struct balloon_pages *pages, struct balloon_run run)
{
    (void)pages;
    pages_free(physical_to_virtual((uint64_t)run.first * PAGE_SIZE), run.count);
}

static struct instant step_balloon(void)
{
    return virtio_balloon_run(&balloon);
}

static bool open_balloon(struct virtio_device *device)
{
    static struct balloon_pages pages = {take_pages, give_back_pages};

    return virtio_balloon_init(&balloon, device, &pages, max_packet_size);
}

static void open_first(enum virtio_type type, bool (*open)(struct virtio_device *device), struct chore *chore,
                       const char *key)
{
    for (struct virtio_device *device; (device = chores_take_device(type));) {
        if (open(device)) {
            chores_add(chore);
            return;
        }
    }
    log_warning(&console_log, "virtio: %s is set, but the machine has no such device that works", key);
}

void host_open(const struct config *config)
{
    static struct chore console_chore = {.step = step_console, .shows_log = true};
    static struct chore vsock_chore = {.step = step_vsock, .shows_log = true};
    static struct chore balloon_chore = {.step = step_balloon};

    max_packet_size = config->limits.max_packet_bytes;
    if (config->console.virtio_console)
        open_first(VIRTIO_TYPE_CONSOLE, open_console, &console_chore, "console.virtio_console");
    if (config->console.virtio_vsock)
        open_first(VIRTIO_TYPE_VSOCK, open_vsock, &vsock_chore, "console.virtio_vsock");
    if (config->memory.balloon)
        open_first(VIRTIO_TYPE_BALLOON, open_balloon, &balloon_chore, "memory.balloon");
}

static struct instant step_addresses(void)
{
    static struct address shown[2];
    struct address current[2] = {node_core_address(network_core, false), node_core_address(network_core, true)};
    char memory[STATUS_TEXT_SIZE];
    struct writer text = writer_of(memory, sizeof memory);

    if (memcmp(current, shown, sizeof shown) == 0)
        return NEVER;
    memcpy(shown, current, sizeof shown);
    for (size_t index = 0; index < ARRAY_SIZE(shown); index++) {
        if (!address_is_none(&shown[index]))
            write_format(&text, "%s%s", text.size > 0 ? ", " : "", address_text(&shown[index]).text);
    }
    screen_set_address(writer_string(&text));
    return NEVER;
}

void host_follow(const struct node_core *core, bool has_disk)
{
    static struct chore chore = {.step = step_addresses};

    network_core = core;
    if (!has_disk) /* the log's level may hide the warning */
        console_status.is_volatile = true;
    if (screen_is_open() || vsock)
        chores_add(&chore);
}
