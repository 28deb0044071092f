#include "kernel/console/screen.h"

#include "kernel/chores.h"
#include "kernel/console/console.h"
#include "kernel/console/view.h"
#include "kernel/core.h"
#include "kernel/drivers/devices.h"
#include "kernel/drivers/virtio/gpu.h"
#include "kernel/memory/map.h"
#include "kernel/memory/pages.h"

/* A frame is followed by a pause, so that a flood of lines takes at most a tenth of the core. */
#define PAUSE_MIN_US UINT64_C(50000)
#define PAUSE_FACTOR 9

#define GPU_PATIENCE_S 5

/* A virtio-gpu picture is in RAM: 1.8 MiB in a machine with less than this, and otherwise 3.9. */
#define SMALL_MEMORY_SIZE (96 * MIB)

static struct framebuffer framebuffer;
static volatile void *pixels; /* NULL while there is no screen */
static struct virtio_gpu gpu;
static bool uses_gpu;
static bool was_asked_for;
static struct view view;
static struct canvas taken;

/* What the latest frame was composed from, and when the next may start. */
static struct {
    uint64_t log_end;
    unsigned status_changes;
    bool is_stale;
    uint64_t drawing_us;
    struct instant next_frame;
} frame;

static void show(const struct canvas *canvas, struct rect place)
{
    if (canvas->pixels != pixels)
        framebuffer_put(&framebuffer, pixels, canvas, place.x, place.y);
    if (uses_gpu)
        virtio_gpu_change(&gpu, (struct virtio_gpu_band){(uint32_t)place.y, (uint32_t)(place.y + place.height)});
}

static struct instant start_frame(struct instant now)
{
    if (!frame.is_stale && frame.log_end == log_tail_end(&console_tail) &&
        frame.status_changes == console_status.changes)
        return NEVER;
    if (!instant_reached(frame.next_frame, now) && !chores_are_finishing())
        return frame.next_frame;
    frame.log_end = log_tail_end(&console_tail);
    frame.status_changes = console_status.changes;
    frame.is_stale = false;
    frame.drawing_us = 0;
    view_compose(&view);
    return now;
}

static struct instant step(void)
{
    struct instant start = chores_update_clock();
    struct instant due = NEVER;
    struct canvas piece;
    struct rect place;

    if (!taken.pixels && view_draw(&view, &piece, &place)) {
        struct instant now;

        show(&piece, place);
        now = chores_update_clock();
        frame.drawing_us += MIN(instant_us_between(start, now), (uint64_t)US_PER_MS); /* the host may stop us */
        frame.next_frame = instant_plus_us(now, MAX(PAUSE_FACTOR * frame.drawing_us, PAUSE_MIN_US));
        return start;
    }
    if (uses_gpu)
        due = virtio_gpu_run(&gpu);
    return taken.pixels ? due : instant_earlier(due, start_frame(start));
}

static size_t view_pages(const struct framebuffer *screen)
{
    return pages_for(view_memory_size((int)screen->width, (int)screen->height));
}

static bool use(const struct framebuffer *screen, volatile void *memory, const char *name)
{
    static struct chore chore = {.step = step, .shows_log = true};
    void *view_memory = memory ? pages_alloc_zeroed(view_pages(screen)) : NULL;

    if (!view_memory) {
        log_warning(&console_log, "screen: there is too little memory for %s", name);
        return false;
    }
    if (pixels)
        pages_free(view.tile, view_pages(&framebuffer));
    framebuffer = *screen;
    pixels = memory;
    view = (struct view){.status = &console_status, .tail = &console_tail};
    view_init(&view, (int)screen->width, (int)screen->height, view_memory);
    frame.is_stale = true;
    chores_add(&chore);
    log_info(&console_log, "screen: %u by %u, on %s", screen->width, screen->height, name);
    return true;
}

void screen_open_early(const struct machine *machine)
{
    const struct framebuffer *screen = &machine->framebuffer;
    const char *fault = framebuffer_fault(machine);

    if (screen->address != 0 && fault)
        log_warning(&console_log, "screen: not using the firmware's framebuffer: %s", fault);
    else if (screen->address != 0)
        use(screen, map_device(screen->address, (size_t)screen->pitch * screen->height), "the firmware's framebuffer");
}

/* False if the device is still not done after a while. */
static bool wait_for_gpu(void)
{
    struct instant limit = instant_plus_s(chores_update_clock(), GPU_PATIENCE_S);

    for (;;) {
        struct instant due = virtio_gpu_run(&gpu);

        if (gpu.stage <= VIRTIO_GPU_IDLE)
            return true;
        if (instant_reached(limit, gpu.device->env->now))
            return false;
        core_sleep(due);
        chores_update_clock();
    }
}

static bool use_gpu(void)
{
    struct framebuffer screen = {.pixel_size = sizeof(uint32_t), .red = {16, 8}, .green = {8, 8}, .blue = {0, 8}};
    char name[sizeof "virtio-gpu, " + sizeof gpu.device->name];
    struct writer out = writer_of(name, sizeof name);

    screen.width = gpu.width;
    screen.height = gpu.height;
    screen.pitch = gpu.width * screen.pixel_size;
    write_format(&out, "virtio-gpu, %s", gpu.device->name);
    return use(&screen, gpu.pixels.memory, writer_string(&out));
}

static bool open_gpu(struct virtio_device *device)
{
    bool is_small = pages_total_count() < pages_for(SMALL_MEMORY_SIZE);

    if (!virtio_gpu_init(&gpu, device, is_small ? 800 : 1280, is_small ? 600 : 800))
        return false;
    if (!wait_for_gpu())
        virtio_reject(device, "it does not answer");
    if (gpu.stage == VIRTIO_GPU_IDLE && use_gpu())
        return true;
    virtio_gpu_clear(&gpu);
    return false;
}

void screen_open(const struct machine *machine, struct env *env, const struct config *config)
{
    enum gpu_mode mode = config ? config->console.virtio_gpu : GPU_AUTO;
    struct virtio_device *device;

    was_asked_for = true;
    devices_discover(machine, env);
    if (mode == GPU_OFF || (mode == GPU_AUTO && pixels) || taken.pixels)
        return;
    while (!uses_gpu && (device = chores_take_device(VIRTIO_TYPE_GPU)))
        uses_gpu = open_gpu(device);
}

bool screen_is_open(void)
{
    return pixels;
}

bool screen_was_asked_for(void)
{
    return was_asked_for;
}

void screen_set_state(enum screen_state state)
{
    status_set_state(&console_status, state);
}

void screen_set_address(const char *text)
{
    STATUS_SET(&console_status, address, bytes_from_string(text));
    chores_nudge();
}

void screen_set_fingerprint(const char *text)
{
    STATUS_SET(&console_status, fingerprint, bytes_from_string(text));
}

void screen_scroll(unsigned key)
{
    if (!pixels)
        return;
    view_scroll(&view, key);
    frame.is_stale = true;
    chores_nudge();
}

void screen_flush(void)
{
    struct canvas piece;
    struct rect place;

    if (pixels && !taken.pixels) {
        frame.next_frame = (struct instant){0};
        start_frame(chores_update_clock());
        while (view_draw(&view, &piece, &place))
            show(&piece, place);
    }
    if (uses_gpu)
        wait_for_gpu();
}

static size_t canvas_pages(void)
{
    return pages_for((size_t)framebuffer.width * framebuffer.height * sizeof *taken.pixels);
}

struct canvas *screen_take(void)
{
    if (pixels && !taken.pixels) {
        void *memory = uses_gpu ? gpu.pixels.memory : pages_alloc_zeroed(canvas_pages());

        taken = (struct canvas){memory, (int)framebuffer.width, (int)framebuffer.height, framebuffer.width};
    }
    return taken.pixels ? &taken : NULL;
}

void screen_present(void)
{
    if (taken.pixels)
        show(&taken, canvas_bounds(&taken));
    screen_flush();
}

void screen_seize(void)
{
    taken.pixels = NULL;
    frame.is_stale = true;
    frame.next_frame = (struct instant){0};
    if (pixels)
        view_forget(&view);
}

void screen_release(void)
{
    if (taken.pixels && !uses_gpu)
        pages_free(taken.pixels, canvas_pages());
    screen_seize();
}
