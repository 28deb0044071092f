/* The preview: the node's start-up on a 32-bit PC, which is all that a browser can emulate. See docs/preview.md. */
#include "base/built.h"
#include "kernel/chores.h"
#include "kernel/clock.h"
#include "kernel/console/console.h"
#include "kernel/console/keyboard.h"
#include "kernel/console/uart.h"
#include "kernel/core.h"
#include "kernel/edition.h"
#include "kernel/firmware/firmware.h"
#include "kernel/image.h"
#include "kernel/libc/libc.h"
#include "kernel/memory/pages.h"
#include "kernel/memory/slab.h"
#include "kernel/panic.h"
#include "kernel/preflight.h"
#include "preview/offline.h"
#include "preview/pc.h"
#include "preview/reports.h"

#define MULTIBOOT2_LOADER_MAGIC 0x36d76289
#define COM1                    0x3f8

/* So that no size of free memory overflows. */
#define RAM_END (UINT64_C(1) << 30)

static struct machine machine = {.uart = {.kind = UART_16550, .address = COM1, .is_port = true}};
static struct slab_heap heap;
static struct env env = {.heap = &heap.heap, .log = &console_log};
static struct randomness randomness;

static struct bytes view(struct physical_memory *memory, uint64_t address, size_t size)
{
    (void)memory;
    return address + size <= UINTPTR_MAX ? BYTES((const void *)(uintptr_t)address, size) : NO_BYTES;
}

static void open_heap(void)
{
    struct ranges free = machine_free_ram(&machine);

    for (unsigned i = 0; i < free.count; i++) {
        uint64_t start = ALIGN_UP(MAX(free.at[i].start, (uint64_t)(uintptr_t)image_end), (uint64_t)PAGE_SIZE);
        uint64_t end = MIN(free.at[i].end, RAM_END);

        if (start < end)
            pages_add((void *)(uintptr_t)start, (size_t)(end - start) / PAGE_SIZE);
    }
    slab_heap_init(&heap, core_count());
    clock_update(&env);
    libc_attach(&env);
}

static void introduce(void)
{
    screen_open_early(&machine);
    screen_set_address("none: this is a preview, with no network");
    keyboard_open(&machine, &env, NULL);
    log_announce(&console_log, "preview: this CPU is 32-bit, and KeelMQ needs a 64-bit one to serve.");
    log_announce(&console_log, "preview: the same broker starts here, but with no network and no disk.");
    screen_flush();
}

static void wake(struct node_platform *platform, unsigned core)
{
    (void)platform;
    core_wake(core);
}

static void offer_keys(struct node_platform *platform)
{
    (void)platform;
    log_announce(&console_log, "preview: no client can connect. " REPORTS_KEYS);
    STATUS_SET(&console_status, outlook,
               BYTES_OF("c  Configuration     s  Status     t  Self-tests     Page Up, Page Down  Scroll"));
}

static int64_t read_date(struct node_platform *platform, struct instant now)
{
    (void)platform;
    return clock_unix_time_us(now);
}

static void step_date(struct node_platform *platform, int64_t step_us)
{
    (void)platform;
    clock_step_date(step_us);
}

/* It needs no `end`: with no client, no button and no watchdog, nothing stops the node. */
static struct node_core *start_node(const struct config *config)
{
    static struct node_platform platform = {
        .wake = wake,
        .ready = offer_keys,
        .date_us = read_date,
        .step_date = step_date,
        .accepts = edition_accepts,
        .log_tail = &console_tail,
    };
    struct node *node;

    console_log.level = config->log.level;
    if (config->boot.default_entry != BOOT_LIVE)
        log_announce(&console_log, "preview: boot.default is not followed. This is the start of KeelMQ Live.");
    if (!preflight_entropy(&machine, &env, config, &platform.entropy_is_jitter))
        return NULL;
    if (!randomness_start(&randomness, &env)) {
        preflight_refuse("there is too little memory");
        return NULL;
    }
    platform.built_unix_time_s = built_unix_time_s;
    clock_update(&env);
    node = node_create(&env, config, core_count(), &platform);
    screen_flush();
    return node ? node_core_create(node, 0, &env, (struct node_link){.sockets = &offline_sockets}) : NULL;
}

/* After a refusal there is no `core`, but the log can still be read. */
static NORETURN void run(struct node_core *core, const struct config *config)
{
    for (;;) {
        unsigned key = keyboard_read();

        clock_update(&env);
        if (key != KEY_NONE)
            reports_take_key(&env, config, key);
        if (!core) {
            core_sleep(NEVER);
            continue;
        }
        randomness_keep_fresh(&randomness, &env);
        if (!node_core_turn(core))
            core_sleep(node_core_prepare_sleep(core));
    }
}

void preview_main(uint32_t magic, uint32_t information)
{
    static struct physical_memory memory = {view};
    const struct config *config;
    struct node_core *core;

    uart_open(&machine.uart);
    pc_init();
    if (magic != MULTIBOOT2_LOADER_MAGIC || !multiboot2_parse(&machine, &memory, information))
        panic("the loader's information is malformed");
    open_heap();
    introduce();

    config =
        preflight_config(&env, &machine.boot, view(&memory, machine.module.start, (size_t)range_size(machine.module)));
    core = config ? start_node(config) : NULL;
    run(core, core ? config : NULL);
}
