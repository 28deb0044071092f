/* One node of a backbone. The other is made up: it beats when this one does, with the same share groups. */
#include <stdio.h>

#include "backbone/wire.h"
#include "tests/sim/allocations/jetstream.h"
#include "tests/sim/allocations/sweep.h"
#include "tests/unit/support/test.h"

#define OTHER       2 /* its origin and its boot. A real origin is odd. */
#define LARGE_BYTES (40 * KIB)
#define PATIENCE_S  600

static struct visitor *writer;
static struct visitor *reader;
static struct visitor *suspect;

static uint8_t record_memory[LARGE_BYTES + KIB];
static uint64_t batch_count;
static uint64_t beat_count;
static uint64_t origin;
static uint64_t group;
static struct wire_arrival last_arrival;

static enum line_stream awaited_stream;
static char awaited_text[32];

static struct writer begin_record(enum wire_kind kind)
{
    struct writer out = writer_of(record_memory, sizeof record_memory);

    wire_write_head(&out, &(struct wire_head){kind, OTHER, OTHER});
    if (kind == WIRE_BATCH)
        wire_write_batch(&out, &(struct wire_batch){.number = ++batch_count});
    else if (kind != WIRE_BEAT)
        write_le64(&out, 0);
    return out;
}

static void end_record(enum line_stream stream, const struct writer *out)
{
    require(!out->failed);
    jetstream_append(stream, writer_bytes(out));
}

static void send_item(struct wire_item item)
{
    struct writer out = begin_record(WIRE_BATCH);

    wire_write_item(&out, &item);
    end_record(LINE_LOG, &out);
}

static void answer_beat(const struct wire_record *record)
{
    struct writer out = begin_record(WIRE_BEAT);
    struct reader claims = reader_of(record->beat.claims);

    beat_count++;
    origin = record->head.origin;
    group = claims.left > 0 ? wire_read_claim(&claims).group : 0;
    write_bytes(&out, BYTES_OF("\x05other"));
    write_bytes(&out, record->beat.claims);
    end_record(LINE_STATE, &out);
}

static void watch(struct bytes bytes)
{
    struct wire_record record;
    struct wire_item item;

    require(wire_parse_record(arena_copy(sweep_arena(), bytes), &record));
    if (record.head.kind == WIRE_BEAT)
        answer_beat(&record);
    if (record.head.kind != WIRE_BATCH)
        return;
    for (struct reader items = reader_of(record.batch.items); items.left > 0;) {
        require(wire_read_item(&items, &item));
        if (item.is_arrival && bytes_equal(item.arrival.client_id, BYTES_OF("roamer")))
            last_arrival = item.arrival;
    }
}

static void prepare(struct world *world)
{
    static const struct bytes filters[] = {{(const uint8_t *)"far/#", 5}, {(const uint8_t *)"kept/far", 8}};

    jetstream_start(world, (struct bytes_list){filters, ARRAY_SIZE(filters)});
    jetstream.stored = watch;
    batch_count = 0;
    writer = visitor_create(world->config.plain.port, NULL);
    reader = visitor_create(world->config.plain.port, NULL);
    suspect = visitor_create(world->config.tls.port, "suspect");
}

static bool has_awaited(void)
{
    return jetstream_holds(awaited_stream, awaited_text);
}

/* What the node has acknowledged must get there, whatever fails. */
static void expect_in(enum line_stream stream, unsigned number)
{
    awaited_stream = stream;
    snprintf(awaited_text, sizeof awaited_text, "#%u\n", number);
    assert_true(fleet_run_until(has_awaited, PATIENCE_S));
}

static bool has_beaten_thrice(void)
{
    return beat_count >= 3;
}

/* After a failure, it may first have to connect again. */
static void let_it_read(void)
{
    beat_count = 0;
    assert_true(fleet_run_until(has_beaten_thrice, PATIENCE_S));
}

static bool listens(const char *filter)
{
    visitor_forget(reader);
    return visitor_connects(reader, "reader") && ASK(reader, "82[0001 [] `%s` 01]", filter);
}

static bool reads(const char *topic, unsigned number)
{
    char text[64];

    snprintf(text, sizeof text, "%s #%u\n", topic, number);
    return visitor_hears(reader, text);
}

static struct wire_message message_on(const char *topic, unsigned number)
{
    static char payload[LARGE_BYTES];

    memset(payload, '.', sizeof payload);
    snprintf(payload, sizeof payload, "#%u\n", number);
    return (struct wire_message){
        .id = number, .qos = 1, .content = {.topic = bytes_from_string(topic), .payload = BYTES(payload, LARGE_BYTES)}};
}

static bool cross_outwards(void)
{
    unsigned number = sweep_next_number();

    if (!visitor_connects(writer, "writer") || !ASK(writer, "32[`far/out` 0001 [] '#%u' 0a *%zu]", number, LARGE_BYTES))
        return false;
    expect_in(LINE_LOG, number);
    return true;
}

static bool cross_inwards(void)
{
    unsigned number = sweep_next_number();

    if (!listens("kept/far"))
        return false;
    send_item((struct wire_item){.message = message_on("kept/far", number)});
    sweep_note_promise("kept/far", number);
    return reads("kept/far", number);
}

static bool retains(unsigned number)
{
    return visitor_connects(writer, "writer") && ASK(writer, "33[`far/ours` 0001 [02 0000ffff] '#%u' 0a]", number);
}

static bool retain_outwards(void)
{
    unsigned number = sweep_next_number();

    if (!retains(number))
        return false;
    expect_in(LINE_STATE, number);
    return true;
}

static bool retain_inwards(void)
{
    unsigned number = sweep_next_number();
    struct wire_message message = message_on("far/theirs", number);
    struct writer out = begin_record(WIRE_RETAINED);

    wire_write_message(&out, &message);
    end_record(LINE_STATE, &out);
    let_it_read();
    return listens("far/theirs") && reads("far/theirs", number);
}

static bool has_group(void)
{
    return group != 0;
}

static void assign_to_node(unsigned number)
{
    uint8_t memory[WIRE_ASSIGNMENT_SIZE];
    struct writer assignments = writer_of(memory, sizeof memory);
    struct wire_message message = message_on("far/job", number);

    wire_write_assignment(&assignments, (struct wire_assignment){group, origin});
    message.assignments = writer_bytes(&assignments);
    send_item((struct wire_item){.message = message});
}

static bool share_a_subscription(void)
{
    unsigned number = sweep_next_number();

    if (!listens("$share/crew/far/job") || !fleet_run_until(has_group, PATIENCE_S))
        return false;
    assign_to_node(number);
    return reads("far/job", number) && visitor_connects(writer, "writer") && ASK(writer, "32[`far/job` 0001 [] 'job']");
}

static bool has_arrived(void)
{
    return last_arrival.stamp != 0;
}

static bool lose_a_client(void)
{
    last_arrival.stamp = 0;
    if (!visitor_connects(reader, "roamer") || !fleet_run_until(has_arrived, PATIENCE_S))
        return false;
    last_arrival.stamp++;
    send_item((struct wire_item){.is_arrival = true, .arrival = last_arrival});
    return visitor_is_shown_out(reader);
}

static bool adopt_a_revocation(void)
{
    struct access_entry entry = {ACCESS_REVOKED_NAME, .realm = REALM_CERTIFICATE, .name = BYTES_OF("suspect")};
    struct revocation revocation = revocation_of(&entry, false);
    struct writer out = begin_record(WIRE_REVOCATION);

    revocation_write(&out, &revocation);
    end_record(LINE_STATE, &out);
    let_it_read();
    return !visitor_connects(suspect, "suspect");
}

/* The queue comes back from the disk. */
static bool be_cut_off(void)
{
    unsigned number = sweep_next_number();
    bool is_promised;
    bool has_booted;

    jetstream.is_silent = true;
    is_promised = retains(number);
    has_booted = sweep_cut_power();
    jetstream.is_silent = false;
    if (is_promised) {
        expect_in(LINE_STATE, number);
        expect_in(LINE_LOG, number);
    }
    return is_promised && has_booted;
}

/* The node offers the new one all that it has. */
static bool replace_the_state(void)
{
    unsigned number = sweep_next_number();

    if (!retains(number))
        return false;
    expect_in(LINE_STATE, number);
    let_it_read();
    jetstream_replace(LINE_STATE);
    expect_in(LINE_STATE, number);
    return true;
}

TEST(backbone_with_a_disk)
{
    sweep_node(&(struct scenario){.prepare = prepare,
                                  .finish = jetstream_stop,
                                  .steps = STEPS(STEP(cross_outwards), STEP(cross_inwards), STEP(retain_outwards),
                                                 STEP(retain_inwards), STEP(share_a_subscription), STEP(lose_a_client),
                                                 STEP(adopt_a_revocation), STEP(be_cut_off), STEP(replace_the_state))});
}
