#include "tests/unit/support/test.h"
#include "crypto/self_test.h"
#include "tests/unit/support/fake_env.h"

static struct fake_env fake;

TEST(every_known_answer_is_right)
{
    const char *failure;

    fake_env_init(&fake, 1);
    failure = crypto_self_test(&fake.env);
    assert_string_equal(failure ? failure : "none", "none");
    assert_int_equal(fake.heap.blocks, 0);
}

TEST(a_test_that_cannot_run_is_a_failure_with_its_name)
{
    static const char *const names[] = {"memory for the tests", "PBKDF2", "CTR_DRBG"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        fake_env_init(&fake, 1);
        fake.heap.fail_in = i + 1;
        assert_string_equal(crypto_self_test(&fake.env), names[i]);
        assert_int_equal(fake.heap.blocks, 0);
    }
}
