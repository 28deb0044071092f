/* What a node reads from the streams of its backbone, against the real logic and a broker with subscribers. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/backbone/cluster.h"

static void check_message(const struct wire_message *message, struct bytes encoded)
{
    struct writer out = fuzz_writer(wire_message_size(message));

    wire_write_message(&out, message);
    require(!out.failed && out.size == out.capacity && out.size <= encoded.size);
}

/* What is read takes as much room as its size says, and can be written again. */
static bool check_record(struct bytes bytes)
{
    struct wire_record record;
    struct wire_item item;

    if (!wire_parse_record(bytes, &record))
        return false;
    if (record.head.kind == WIRE_RETAINED)
        check_message(&record.retained, bytes);
    for (struct reader in = reader_of(record.head.kind == WIRE_BATCH ? record.batch.items : NO_BYTES); in.left > 0;) {
        size_t left = in.left;

        if (!wire_read_item(&in, &item))
            return false;
        require(wire_item_size(&item) <= left - in.left);
        if (!item.is_arrival)
            check_message(&item.message, bytes);
    }
    return true;
}

static struct peer *set_scene(void)
{
    struct peer *subscriber;

    cluster_start();
    cluster_boot(1);
    subscriber = stage_connect(5, "a", false);
    stage_subscribe(subscriber, 5, "#", 1);
    stage_subscribe(subscriber, 5, "$share/g/s/+", 1);
    cluster_settle();
    return subscriber;
}

/* Each part is a record. Whatever they were, what subscribers get parses, and the node goes on sending. */
static bool run(struct bytes input)
{
    struct peer *subscriber = set_scene();
    bool is_sound = true;

    while (input.size > 0) {
        struct bytes part = fuzz_take_part(&input);

        is_sound &= check_record(BYTES(fuzz_copy(part), part.size));
        cluster_append(part.size > 1 && part.data[1] == WIRE_BATCH ? LINE_LOG : LINE_STATE, part);
    }
    cluster_settle();
    collect(subscriber);
    publish(stage_connect(5, "", false), 3, "s/b", "1");
    retained_on(1, "#");
    cluster_settle();
    require(cluster_status(1).is_connected && cluster_status(1).queued == 0);
    cluster_stop();
    return is_sound;
}

static struct writer all;

static void add_record(struct bytes record)
{
    write_bytes(&all, all.size > 0 ? BYTES_OF(NEXT) : NO_BYTES);
    write_bytes(&all, record);
}

static void sow(void)
{
    struct peer *publisher;

    set_scene();
    cluster_boot(2);
    publisher = stage_connect(5, "a", false);
    stage_send(publisher, "33[`s/a` 0001 [02 0000003c 03 `text` 26 `k` `v`] 'one'] 30[`s/b` [] 'two'] 31[`s/c` []]");
    cluster_revoke("lamp", false);
    cluster_settle();
    all = fuzz_writer(FUZZ_INPUT_MAX);
    cluster_visit(LINE_STATE, add_record);
    cluster_visit(LINE_LOG, add_record);
    cluster_stop();
    fuzz_seed(writer_bytes(&all));
}

FUZZ_TARGET(backbone, sow, run, 150)
