#include "tests/unit/store/bed.h"

static struct model_disk model;
static struct bed bed;

TEST(a_call_is_answered_after_earlier_groups_and_while_the_disk_fails)
{
    model_disk_init(&model, STORE_DISK_SIZE_MIN, 512, 4096);
    bed_init(&bed, &model.disk, bed_faulty_program());
    require(bed_boot(&bed));

    bed_enqueue(&bed, 1, 1, 100);
    require(store_send_commit(&bed.to_store, ++bed.group));
    require(store_call(&bed.line, NULL, CALL_SYNC, NO_BYTES));
    assert_int_equal(bed_call(&bed, CALL_SYNC, NO_BYTES), CALL_OK);
    assert_int_equal(bed.status.committed, bed.group);

    model.fails_writes = true;
    bed_enqueue(&bed, 1, 2, 100);
    assert_false(bed_commit(&bed));
    assert_int_equal(bed_call(&bed, CALL_SYNC, NO_BYTES), CALL_OK);

    require(store_call(&bed.line, &bed.call, CALL_SYNC, NO_BYTES));
    bed.call_result = CALL_FAILED;
    bed_stop(&bed);
    assert_int_equal(bed.call_result, CALL_OK);
    bed_clear(&bed);
    model_disk_clear(&model);
}
