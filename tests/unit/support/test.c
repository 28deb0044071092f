#include "tests/unit/support/test.h"

#include <stdlib.h>

#define MAX_TESTS 512

static struct CMUnitTest tests[MAX_TESTS];
static size_t test_count;

void test_add(const char *name, CMUnitTestFunction run)
{
    ASSERT(test_count < MAX_TESTS);
    tests[test_count++] = (struct CMUnitTest){.name = name, .test_func = run};
}

void test_failed(const char *condition, const char *file, int line)
{
    _assert_true(false, condition, file, line);
    abort();
}

void test_compare_bytes(struct bytes actual, struct bytes expected, const char *file, int line)
{
    _assert_int_equal(actual.size, expected.size, file, line);
    if (expected.size > 0)
        _assert_memory_equal(actual.data, expected.data, expected.size, file, line);
}

/* An argument such as "retained_*" picks tests. */
int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return _cmocka_run_group_tests(argv[0], tests, test_count, NULL, NULL) != 0;
}
