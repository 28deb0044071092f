#include "kernel/sandbox/sandbox.h"

#include "kernel/clock.h"
#include "kernel/core.h"
#include "kernel/edition.h"
#include "kernel/image.h"
#include "kernel/memory/map.h"
#include "kernel/memory/pages.h"

#if defined(__x86_64__)
#define MACHINE PROGRAM_X86_64
#else
#define MACHINE PROGRAM_AARCH64
#endif

/* Each area but the data starts a slot, and the rest of the slot is the next one's guard. */
#define AREA_SLOT_SIZE ((uint64_t)(256 * MIB))

#define SLICE_US ((uint64_t)1000)

/* After PATIENCE_US without a slice of USEFUL_US, the worker is given a third as long as it waited. */
#define USEFUL_US     250
#define PATIENCE_US   750
#define SHARE_DIVISOR 3

/* A slice that took longer was not spent running: the host had stopped the vCPU. */
#define CHARGE_MAX_US (4 * SLICE_US)

#define WIPE_STEP_SIZE (256 * KIB)

/* carried.S */
extern const uint8_t sandbox_program[] __attribute__((visibility("hidden")));
extern const uint8_t sandbox_program_end[] __attribute__((visibility("hidden")));

static struct user_sandbox *sandbox_of(struct sandbox *sandbox)
{
    return CONTAINER_OF(sandbox, struct user_sandbox, sandbox);
}

static void wipe_area(struct user_sandbox *sandbox, enum sandbox_area area)
{
    size_t size = sandbox->areas[area].size;

    for (size_t done = 0; done < size; done += WIPE_STEP_SIZE) {
        memset(sandbox->areas[area].memory + done, 0, MIN(size - done, WIPE_STEP_SIZE));
        sandbox->core->yield(sandbox->core);
    }
}

static bool start(struct sandbox *lent, struct writer *error)
{
    struct user_sandbox *sandbox = sandbox_of(lent);
    const uintptr_t arguments[USER_ARGUMENTS] = {
        sandbox->areas[AREA_WINDOW].address,
        sandbox->areas[AREA_HEAP].address,
        sandbox->areas[AREA_HEAP].size,
    };

    (void)error;
    for (enum sandbox_area area = 0; area < AREAS; area++)
        wipe_area(sandbox, area);
    bytes_copy(sandbox->areas[AREA_DATA].memory, sandbox->program.segments[SEGMENT_DATA].content);
    user_reset(sandbox->user, sandbox->program.entry, sandbox->areas[AREA_STACK].address + SANDBOX_STACK_SIZE,
               arguments);
    sandbox->runnable = true;
    return true;
}

static bool is_owed_time(struct user_sandbox *sandbox)
{
    uint64_t waited_us = instant_us_between(sandbox->displaced, clock_now());

    if (waited_us >= PATIENCE_US) {
        sandbox->displaced = NEVER;
        sandbox->share_us = MIN(waited_us / SHARE_DIVISOR, SLICE_US);
    }
    return sandbox->share_us > 0;
}

static enum sandbox_event run_share(struct user_sandbox *sandbox, uint64_t *ran_us, struct fault *fault)
{
    struct instant begun = clock_now();
    enum sandbox_event event = core_lend_busy_time(sandbox->user, instant_plus_us(begun, sandbox->share_us), fault);

    *ran_us = instant_us_between(begun, clock_now());
    sandbox->share_us -= MIN(*ran_us, sandbox->share_us);
    return event;
}

static enum sandbox_event run_while_idle(struct user_sandbox *sandbox, uint64_t *ran_us, struct fault *fault)
{
    struct instant needed = sandbox->core->prepare_sleep(sandbox->core);
    struct instant begun = clock_now();
    struct instant ended = begun;
    enum sandbox_event event = SANDBOX_PREEMPTED;

    if (!instant_reached(needed, begun)) {
        event = core_lend_idle_time(sandbox->user, instant_earlier(needed, instant_plus_us(begun, SLICE_US)), fault);
        ended = clock_now();
    }
    *ran_us = instant_us_between(begun, ended);
    if (event == SANDBOX_PREEMPTED && *ran_us < USEFUL_US)
        sandbox->displaced = instant_earlier(sandbox->displaced, ended);
    else
        sandbox->displaced = NEVER;
    return event;
}

/* A place in the program is the same at every boot. Any other address may be made of stored data. */
static void describe_for_release(const struct fault *fault, struct writer *out)
{
    write_format(out, "%s", fault->access == ACCESS_NONE ? fault->kind : "page fault");
    if (fault->instruction - PROGRAM_START < PROGRAM_SIZE_MAX)
        write_format(out, " at 0x%lx", fault->instruction);
}

static void describe(const struct fault *fault, struct writer *out)
{
    if (!edition_shows_addresses)
        describe_for_release(fault, out);
    else if (fault->access == ACCESS_NONE)
        write_format(out, "%s at 0x%lx", fault->kind, fault->instruction);
    else
        write_format(out, "page fault at 0x%lx: %s 0x%lx", fault->instruction, fault_verb(fault->access),
                     fault->address);
}

static enum sandbox_event resume(struct sandbox *lent, uint64_t *work_us, struct writer *description)
{
    struct user_sandbox *sandbox = sandbox_of(lent);
    struct fault fault;
    enum sandbox_event event;
    uint64_t ran_us;

    ASSERT(sandbox->runnable);
    event = is_owed_time(sandbox) ? run_share(sandbox, &ran_us, &fault) : run_while_idle(sandbox, &ran_us, &fault);
    *work_us += MIN(ran_us, CHARGE_MAX_US);
    if (event == SANDBOX_FAULTED) {
        sandbox->runnable = false;
        describe(&fault, description);
    }
    if (event == SANDBOX_PREEMPTED)
        sandbox->core->yield(sandbox->core);
    return event;
}

static bool map_in_place(void *space, const void *start, const void *end, enum mapping mapping)
{
    return map_into(space, (uintptr_t)start, start, (uintptr_t)end - (uintptr_t)start, mapping);
}

static bool map_crossing(void *space, const void *user)
{
    return map_in_place(space, image_start, image_code_end, MAPPING_CODE) &&
           map_in_place(space, image_data, image_crossing_end, MAPPING_CONSTANT) &&
           map_in_place(space, user, (const uint8_t *)user + PAGE_SIZE, MAPPING_DATA);
}

static bool map_segment(void *space, const struct segment *segment, enum mapping mapping)
{
    return map_into(space, segment->address, segment->content.data, segment->size, mapping);
}

static bool map_area(struct user_sandbox *sandbox, void *space, enum sandbox_area area, size_t size)
{
    uintptr_t address =
        area == AREA_DATA ? sandbox->program.segments[SEGMENT_DATA].address : PROGRAM_START + area * AREA_SLOT_SIZE;
    uint8_t *memory = pages_alloc(size / PAGE_SIZE);

    sandbox->areas[area].address = address;
    sandbox->areas[area].memory = memory;
    sandbox->areas[area].size = size;
    return memory && map_into(space, address, memory, size, MAPPING_USER_DATA);
}

static bool map_all(struct user_sandbox *sandbox, void *space, size_t heap_size)
{
    const struct segment *segments = sandbox->program.segments;

    return map_crossing(space, sandbox->user) && map_segment(space, &segments[SEGMENT_CODE], MAPPING_USER_CODE) &&
           map_segment(space, &segments[SEGMENT_CONSTANTS], MAPPING_USER_CONSTANT) &&
           map_area(sandbox, space, AREA_DATA, segments[SEGMENT_DATA].size) &&
           map_area(sandbox, space, AREA_STACK, SANDBOX_STACK_SIZE) &&
           map_area(sandbox, space, AREA_WINDOW, SANDBOX_WINDOW_SIZE) && map_area(sandbox, space, AREA_HEAP, heap_size);
}

const char *user_sandbox_init(struct user_sandbox *sandbox, struct sandbox_core *core, size_t heap_size)
{
    struct bytes file = BYTES(sandbox_program, (uintptr_t)sandbox_program_end - (uintptr_t)sandbox_program);
    const char *problem;
    void *space;

    *sandbox = (struct user_sandbox){.sandbox = {.start = start, .resume = resume}, .core = core, .displaced = NEVER};
    problem = program_parse(file, MACHINE, &sandbox->program);
    if (problem)
        return problem;

    space = map_new_space();
    sandbox->user = pages_alloc_zeroed(1);
    if (!space || !sandbox->user || !map_all(sandbox, space, heap_size))
        return "there is too little memory";
    user_init(sandbox->user, space);
    sandbox->sandbox.window = sandbox->areas[AREA_WINDOW].memory;
    return NULL;
}
