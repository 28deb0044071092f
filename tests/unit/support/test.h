/* What every unit test includes: cmocka, and a few assertions in our own types. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/bytes.h"

/* Defines a test and adds it to the program's list, in the order of the file. */
#define TEST(name)                                               \
    static void name(void);                                      \
    static void name##_run(void **state __attribute__((unused))) \
    {                                                            \
        name();                                                  \
    }                                                            \
    __attribute__((constructor)) static void name##_add(void)    \
    {                                                            \
        test_add(#name, name##_run);                             \
    }                                                            \
    static void name(void)

void test_add(const char *name, CMUnitTestFunction run);

/* Unlike cmocka's assertions, this one tells the compiler and the analyser that a failure ends the test. */
#define require(condition) ((condition) ? (void)0 : test_failed(#condition, __FILE__, __LINE__))

NORETURN void test_failed(const char *condition, const char *file, int line);

#define assert_bytes_equal(actual, expected) test_compare_bytes(actual, expected, __FILE__, __LINE__)

void test_compare_bytes(struct bytes actual, struct bytes expected, const char *file, int line);
