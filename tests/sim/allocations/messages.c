/* What clients can ask of the broker, with a disk and without. */
#include <stdio.h>

#include "broker/targets.h"
#include "tests/sim/allocations/sweep.h"
#include "tests/unit/support/test.h"

#define MANY_FILTERS (3 * TABLE_PAGE_CHAINS)
#define LARGE_BYTES  (200 * KIB)
#define BURST        40

static struct visitor *writer;
static struct visitor *reader;
static struct visitor *crowd;
static unsigned crowd_size;

static void prepare(struct world *world)
{
    world->config.limits.role[ROLE_PLAIN].subscriptions = 0;
    world->config.limits.role[ROLE_DEVICE].messages_per_s = BURST / 4;
    writer = visitor_create(world->config.tls.port, "writer");
    reader = visitor_create(world->config.plain.port, NULL);
    crowd = visitor_create(world->config.plain.port, NULL);
    crowd_size = 0;
}

static bool reads(const char *topic, unsigned number)
{
    char text[64];

    snprintf(text, sizeof text, "%s #%u", topic, number);
    return visitor_hears(reader, text);
}

static bool both_connect(const char *filter)
{
    visitor_forget(reader);
    return visitor_connects(writer, "writer") && ASK(reader, "10[`MQTT` 05 02 0000 [22 0004] `reader`]") &&
           ASK(reader, "82[0001 [0b 07] `%s` 02]", filter);
}

static bool use_aliases_and_expiry(void)
{
    unsigned number = sweep_next_number();

    return both_connect("a/#") && ASK(writer, "32[`a/b` 0001 [23 0001] 'first']") &&
           ASK(writer, "34[`` 0002 [23 0001 02 0000003c] '#%u']", number) && ASK(writer, "62 02 0002") &&
           visitor_hears(reader, "first") && ASK(reader, "a2[0002 [] `a/#`]");
}

static bool share_a_subscription(void)
{
    return both_connect("$share/group/kept/+") && sweep_publish(writer) && visitor_hears(reader, "#");
}

static bool retain(void)
{
    unsigned number = sweep_next_number();

    return visitor_connects(writer, "writer") && ASK(writer, "33[`r/deep/down` 0001 [02 00000e10] '#%u']", number) &&
           visitor_connects(reader, "reader") && ASK(reader, "82[0001 [] `r/+/#` 01]") && reads("r/deep/down", number);
}

static bool leave_a_will(void)
{
    unsigned number = sweep_next_number();

    if (!visitor_connects(reader, "reader") || !ASK(reader, "82[0001 [] `will` 01]") ||
        !ASK(writer, "10[`MQTT` 05 2e 0000 [11 00000005] `mortal` [18 00000001] `will` `#%u`]", number))
        return false;
    visitor_hang_up(writer);
    return reads("will", number);
}

static bool shorten_a_session(void)
{
    if (!visitor_resumes(writer, "short"))
        return false;
    SAY(writer, "e0[00 [11 00000002]]");
    return visitor_is_shown_out(writer);
}

static bool break_the_protocol(void)
{
    if (!visitor_connects(writer, "writer"))
        return false;
    SAY(writer, "30 ff ff ff ff ff");
    return visitor_is_shown_out(writer);
}

static bool subscribe_to_many(void)
{
    static char filters[MANY_FILTERS * 16];
    struct writer out = writer_of(filters, sizeof filters);

    for (unsigned i = 0; i < MANY_FILTERS; i++)
        write_format(&out, "`m/%u` 00 ", i);
    return visitor_connects(reader, "reader") && ASK(reader, "82[0001 [] %s]", writer_string(&out));
}

static bool publish_to_a_crowd(void)
{
    for (; crowd_size <= TARGETS_WITHOUT_ALLOCATION; crowd_size++) {
        if (!ASK(crowd, "10[`MQTT` 05 00 0000 [11 00000258] `%u`]", crowd_size) || !ASK(crowd, "82[0001 [] `all` 00]"))
            return false;
    }
    return visitor_connects(writer, "writer") && ASK(writer, "32[`all` 0001 [] 'hello']");
}

/* It is above its rate, so the broker holds its packets. */
static bool publish_in_a_burst(void)
{
    if (!visitor_connects(writer, "writer"))
        return false;
    for (unsigned i = 0; i < BURST; i++)
        SAY(writer, "30[`burst` [] 'x']");
    return sweep_publish(writer);
}

static bool publish_a_large_one(void)
{
    unsigned number = sweep_next_number();

    if (!both_connect("kept/large") || !ASK(writer, "32[`kept/large` 0001 [] '#%u' 0a *%zu]", number, LARGE_BYTES))
        return false;
    sweep_note_promise("kept/large", number);
    return reads("kept/large", number);
}

static bool publish_a_large_one_in_a_full_heap(void)
{
    struct fake_heap *heap = &fleet.world.host.heap;
    size_t ballast = heap->heap.capacity / 2;
    bool went_well;

    heap->used += ballast;
    went_well = visitor_connects(writer, "writer") && ASK(writer, "32[`large` 0001 [] *%zu]", LARGE_BYTES);
    heap->used -= ballast;
    return went_well;
}

static bool publish_over_a_bad_link(void)
{
    bool went_well;

    fleet.world.faults.inward.late = fleet.world.faults.outward.late = 200;
    went_well = both_connect("late") && ASK(writer, "32[`late` 0001 [] *20000]") && visitor_hears(reader, "late");
    fleet.world.faults = (struct world_faults){0};
    return went_well;
}

/* It leaves messages unacknowledged, and others queued, for the next boot to load. */
static bool fall_behind(void)
{
    if (!visitor_resumes(reader, "slow") || !ASK(reader, "82[0001 [0b 01] `kept/#` 02]"))
        return false;
    reader->withholds_acknowledgements = true;
    visitor_forget(reader);
    return visitor_resumes(writer, "halfway") && ASK(writer, "35[`kept/two` 0009 [02 00000e10] *100000]") &&
           sweep_publish(writer) && visitor_hears(reader, "kept/");
}

static bool catch_up(void)
{
    return visitor_resumes(reader, "slow") && visitor_hears(reader, "kept/two") && visitor_resumes(writer, "halfway") &&
           (ASK(writer, "62 02 0009") || buffer_holds(&writer->answer, "\x92")); /* an earlier attempt released it */
}

static const struct sweep_step steps[] = {
    STEP(use_aliases_and_expiry),
    STEP(share_a_subscription),
    STEP(retain),
    STEP(leave_a_will),
    STEP(shorten_a_session),
    STEP(break_the_protocol),
    STEP(subscribe_to_many),
    STEP(publish_in_a_burst),
    STEP(publish_a_large_one),
    STEP(publish_a_large_one_in_a_full_heap),
    STEP(publish_over_a_bad_link),
    STEP(fall_behind),
    STEP(sweep_cut_power),
    STEP(catch_up),
    {0},
};

TEST(messages_with_a_disk)
{
    sweep_node(&(struct scenario){.prepare = prepare, .steps = steps});
}

TEST(messages_without_a_disk)
{
    sweep_node(&(struct scenario){.prepare = prepare, .steps = steps, .has_no_disk = true});
}

TEST(a_crowd)
{
    sweep_node(&(struct scenario){.prepare = prepare, .steps = STEPS(STEP(publish_to_a_crowd)), .has_no_disk = true});
}
