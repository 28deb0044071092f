/* The audit log: its two rings, and what power cuts and damage leave of them. */
#include "store/audit.h"
#include "tests/unit/store/bed.h"

#define LONG_TEXT 900 /* four such entries fill a page of 4 KiB */

static struct model_disk model;
static struct bed bed;

struct found {
    uint64_t first;
    uint64_t last;
    uint64_t count;
    uint64_t changes;
    uint64_t begun;
};

static void begin(uint32_t physical_size)
{
    struct writer error = writer_of(bed.error, sizeof bed.error);

    model_disk_init(&model, STORE_DISK_SIZE_MIN, 512, physical_size);
    bed_init(&bed, &model.disk, child_sandbox_program());
    require(store_format(&bed.host, 1, &error) && bed_boot(&bed));
}

static void end(void)
{
    bed_clear(&bed);
    model_disk_clear(&model);
}

static enum call_result append(bool is_change, uint64_t ticket, const char *outcome, size_t size)
{
    uint8_t room[sizeof ticket + AUDIT_ENTRY_MAX];
    struct writer out = writer_of(room, sizeof room);

    write_le64(&out, ticket);
    audit_entry_write(&out, &(struct audit_entry){.is_change = is_change,
                                                  .operator_name = BYTES_OF("operator"),
                                                  .command = bed_pattern(size, size),
                                                  .outcome = bytes_from_string(outcome)});
    return bed_call(&bed, CALL_AUDIT_APPEND, writer_bytes(&out));
}

static bool count_entry(void *context, const struct audit_entry *entry)
{
    struct found *found = context;

    require(entry->number > found->last);
    assert_bytes_equal(entry->command, bed_pattern(entry->command.size, entry->command.size));
    found->first = found->first ?: entry->number;
    found->last = entry->number;
    found->count++;
    found->changes += entry->is_change;
    found->begun += bytes_equal(entry->outcome, BYTES_OF("begun"));
    return true;
}

static struct found read_live(void)
{
    struct found found = {0};

    do {
        struct audit_entry entry;

        require(bed_call(&bed, CALL_AUDIT_READ, BYTES(&found.last, sizeof found.last)) == CALL_OK);
        for (struct reader in = reader_of(buffer_bytes(&bed.reply)); in.left > 0; count_entry(&found, &entry))
            require(audit_entry_read(&in, &entry));
    } while (buffer_size(&bed.reply) > 0);
    return found;
}

static uint64_t ring_position(unsigned ring)
{
    struct store_description disk;

    store_describe(bed.store, &disk);
    return disk.partition_offset + (5 + ring) * (uint64_t)disk.chunk_size;
}

TEST(reads_never_push_out_a_change)
{
    struct found found;

    begin(4096);
    require(append(true, 0, "ok", 10) == CALL_OK);
    for (int i = 0; i < 1500; i++)
        require(append(false, 0, "ok", LONG_TEXT) == CALL_OK);
    require(bed_boot(&bed) && append(true, 0, "ok", 10) == CALL_OK);

    found = read_live();
    assert_int_equal(found.first, 1);
    assert_int_equal(found.last, 1502);
    assert_int_equal(found.count, 2 + 255 * 4);
    assert_int_equal(bed.status.damage_found, 0);
    end();
}

TEST(an_outcome_replaces_its_beginning_unless_another_change_came_between)
{
    struct found found;

    begin(4096);
    append(true, 7, "begun", 10);
    append(false, 0, "ok", 10);
    append(true, 7, "ok", 10);
    found = read_live();
    assert_true(found.count == 2 && found.last == 2 && found.begun == 0);

    append(true, 8, "begun", 10);
    append(true, 9, "begun", 10);
    append(true, 8, "ok", 10);
    require(bed_boot(&bed));
    append(true, 8, "ok", 10);
    found = read_live();
    assert_true(found.count == 6 && found.last == 6 && found.begun == 2);
    end();
}

static uint64_t acknowledged;

static void imagine_cuts(struct model_disk *cut)
{
    static struct model_disk after;
    static uint64_t seed;
    struct store_host host = {&bed.fake.env, &after.disk, .yield = bed.host.yield};
    struct writer error = writer_of(bed.error, sizeof bed.error);
    struct found found = {0};
    struct store *store;

    model_disk_imagine_cut(cut, &after, seed++);
    store = store_open(&host, STORE_READ_ONLY, &error);
    require(store);
    assert_int_equal(store_walk_audit(store, count_entry, &found), 0);
    assert_in_range(found.last, acknowledged, acknowledged + 1);
    assert_int_equal(found.count, found.last > 0 ? found.last + 1 - found.first : 0);
    store_close(store);
    model_disk_clear(&after);
}

TEST(a_cut_at_any_write_keeps_all_that_was_acknowledged)
{
    begin(4096);
    for (acknowledged = 0; acknowledged < 900; acknowledged++) {
        bool is_near_an_end = acknowledged < 30 || acknowledged > 860;

        model.after_write = is_near_an_end ? imagine_cuts : NULL;
        require(append(true, 0, "ok", acknowledged % 3 ? AUDIT_TEXT_MAX : 1000) == CALL_OK);
    }
    model.after_write = NULL;
    assert_true(read_live().first > 1);
    end();
}

TEST(entries_that_come_together_share_their_writes)
{
    static uint8_t room[64 * KIB];
    struct writer out = writer_of(room, sizeof room);
    uint64_t flushes;

    begin(4096);
    append(false, 0, "ok", 10);
    write_le64(&out, 0);
    for (int i = 0; i < 100; i++)
        audit_entry_write(&out, &(struct audit_entry){.command = bed_pattern(100, 100)});
    flushes = model.flushes;
    assert_int_equal(bed_call(&bed, CALL_AUDIT_APPEND, writer_bytes(&out)), CALL_OK);
    assert_int_equal(model.flushes - flushes, 5);
    model_disk_cut_power(&model, 0);
    require(bed_boot(&bed));
    assert_int_equal(read_live().count, 101);
    end();
}

TEST(old_bytes_are_no_entries_and_damage_costs_only_its_page)
{
    struct found found = {0};

    begin(4096);
    model_disk_poke(&model, ring_position(0) + 64 * KIB, bed_pattern(1, 60000));
    for (int i = 0; i < 20; i++)
        append(true, 0, "ok", LONG_TEXT);
    model_disk_flip_bit(&model, ring_position(0) + 4096 + 100);
    require(bed_open(&bed, STORE_READ_ONLY));
    assert_int_equal(store_walk_audit(bed.store, count_entry, &found), 1);
    assert_true(found.count == 16 && found.last == 20);
    assert_int_equal(store_verify(bed.store), 1);

    require(bed_boot(&bed));
    model.bad_offset = ring_position(0) + 2 * 4096 + 100;
    assert_int_equal(append(true, 0, "ok", LONG_TEXT), CALL_OK);
    assert_int_equal(read_live().count, 13);
    end();
}

TEST(a_failing_disk_is_reported_and_loses_nothing)
{
    begin(64 * KIB);
    append(true, 0, "ok", 10);
    require(bed_boot(&bed));
    model.fails_reads = true;
    assert_int_equal(append(true, 0, "ok", 10), CALL_FAILED);
    model.fails_reads = false;
    append(true, 0, "ok", 10);
    model.fails_flushes = true;
    assert_int_equal(append(true, 0, "ok", 10), CALL_FAILED);
    model.fails_flushes = false;
    append(true, 0, "ok", 10);
    assert_int_equal(read_live().count, 3);
    end();
}
