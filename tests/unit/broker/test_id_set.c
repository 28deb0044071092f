#include "broker/id_set.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

#define IDS 300

TEST(a_set_agrees_with_an_array_of_flags)
{
    static struct fake_env fake;
    bool present[IDS] = {0};
    struct id_set set = {0};
    size_t count = 0;

    fake_env_init(&fake, 1);
    for (int round = 0; round < 20000; round++) {
        uint32_t index = fake_env_pick(&fake, IDS);
        uint16_t id = (uint16_t)(index * 251);

        assert_int_equal(id_set_contains(&set, id), present[index]);
        assert_int_equal(id_set_remove(&set, fake.env.heap, id), present[index]);
        count -= present[index];
        present[index] = fake_env_pick(&fake, 2);
        if (present[index])
            require(id_set_add(&set, fake.env.heap, id));
        count += present[index];
        assert_int_equal(id_set_count(&set), count);
    }
    id_set_clear(&set, fake.env.heap);
    assert_int_equal(fake.heap.blocks, 0);
}
