#include <stdio.h>
#include <time.h>

#include "base/address.h"
#include "base/base64.h"
#include "base/date.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/utf8.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

static struct fake_env fake;

#define assert_formats_like_libc(...)                       \
    do {                                                    \
        char expected[80];                                  \
        char actual[80];                                    \
        struct writer out = writer_of(actual, 80);          \
        snprintf(expected, sizeof expected, __VA_ARGS__);   \
        write_format(&out, __VA_ARGS__);                    \
        assert_string_equal(writer_string(&out), expected); \
    } while (0)

TEST(formatting_agrees_with_the_c_library)
{
    assert_formats_like_libc("%d %d %u %x %X", 0, INT32_MIN, UINT32_MAX, 0xbeefu, 0xbeefu);
    assert_formats_like_libc("%lld %llu %zu %lx", (long long)INT64_MIN, (unsigned long long)UINT64_MAX, SIZE_MAX,
                             255ul);
    assert_formats_like_libc("[%5d] [%-5d] [%05d] [%*u]", -12, -12, -12, 4, 7u);
    assert_formats_like_libc("[%6s] [%-6s] [%.*s] [%c] 100%%", "ab", "ab", 2, "abcdef", 'x');
}

TEST(text_that_does_not_fit_is_cut)
{
    char memory[6];
    struct writer out = writer_of(memory, sizeof memory);

    write_format(&out, "a%s", "long string");
    assert_true(out.failed);
    assert_string_equal(writer_string(&out), "along");
}

TEST(a_reader_that_has_failed_stays_failed)
{
    struct reader in = reader_of(BYTES_OF("\x00\x05xy"));

    assert_int_equal(read_prefixed16(&in).size, 0);
    assert_int_equal(read_u8(&in), 0);
    assert_true(in.failed);
    assert_false(reader_finished(&in));
}

TEST(only_well_formed_utf8_is_text)
{
    const struct bytes bad[] = {
        BYTES_OF("\0"),          BYTES_OF("eight by\0es and more"), BYTES_OF("\x80"),
        BYTES_OF("\xc0\xaf"),    BYTES_OF("\xe0\x9f\xbf"),          BYTES_OF("\xed\xa0\x80"),
        BYTES_OF("\xe2\x82"),    BYTES_OF("\xf4\x90\x80\x80"),      BYTES_OF("\xff"),
        BYTES_OF("1234567\xc3"), BYTES_OF("\xf8\x88\x80\x80\x80"),
    };

    assert_true(utf8_is_text(NO_BYTES));
    assert_true(utf8_is_text(BYTES_OF("plain text, \xc5\xa1, \xe2\x82\xac, \xf4\x8f\xbf\xbf")));
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_false(utf8_is_text(bad[i]));
}

TEST(a_log_line_stays_one_printable_line)
{
    fake_env_init(&fake, 1);
    log_info(fake.env.log, "id \"%s\"", "a\nKEELMQ READY\x1b[2J\xff\xc5\xa1\xc2\x9b");
    assert_string_equal(fake.log.text, "id \"a\\x0aKEELMQ READY\\x1b[2J\\xff\xc5\xa1\\xc2\\x9b\"\n");
}

TEST(the_log_limit_allows_a_burst_and_then_counts_what_it_left_out)
{
    struct log_limit limit = {0};
    int allowed = 0;

    fake_env_init(&fake, 1);
    for (int i = 0; i < 150; i++)
        allowed += log_limit_allows(&limit, fake.env.log, fake.env.now);
    assert_int_equal(allowed, 100);

    fake_env_advance_ms(&fake, 100);
    assert_true(log_limit_allows(&limit, fake.env.log, fake.env.now));
    assert_true(fake_env_logged(&fake, "50 lines were left out"));
}

TEST(dates_agree_with_the_c_library)
{
    for (time_t moment = 0; moment < INT64_C(253402300799); moment += moment < INT32_MAX ? 86399 : 98765431) {
        struct date date = date_from_unix(moment);
        char expected[32];
        char actual[32];
        struct writer out = writer_of(actual, sizeof actual);

        strftime(expected, sizeof expected, "%FT%TZ", gmtime(&moment));
        write_date(&out, moment);
        assert_string_equal(writer_string(&out), expected);
        assert_int_equal(date_to_unix(&date), moment);
    }
}

TEST(addresses_are_written_in_their_canonical_form)
{
    static const char *const cases[][2] = {
        {"10.0.2.15", "10.0.2.15/32"},
        {"0.0.0.0/0", "0.0.0.0/0"},
        {"::", "::/128"},
        {"::1/64", "::1/64"},
        {"FE80::", "fe80::/128"},
        {"2001:db8:0:0:1:0:0:1", "2001:db8::1:0:0:1/128"},
        {"1:0:2:3:4:5:6:7", "1:0:2:3:4:5:6:7/128"},
        {"::ffff:1.2.3.4/120", "1.2.3.4/24"},
    };
    struct prefix prefix;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_true(prefix_parse(bytes_from_string(cases[i][0]), &prefix));
        assert_string_equal(prefix_text(&prefix).text, cases[i][1]);
    }
}

TEST(what_is_not_an_address_is_refused)
{
    static const char *const cases[] = {
        "",
        "1.2.3",
        "1.2.3.4.",
        "1.2.3.4.5",
        "256.0.0.1",
        "010.0.0.1",
        "1.2.3.4/33",
        "1.2.3.4/",
        "1..2.3",
        ":",
        ":::",
        "1::2::3",
        "1:2:3:4:5:6:7",
        "1:2:3:4:5:6:7:8:9",
        "1:2:3:4::5:6:7:8",
        "12345::",
        "::1/129",
        "1.2.3.4::",
        "::1:",
    };
    struct prefix prefix;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_false(prefix_parse(bytes_from_string(cases[i]), &prefix));
}

static bool contains(const char *network, const char *member)
{
    struct prefix prefix;
    struct address address;

    require(prefix_parse(bytes_from_string(network), &prefix) && address_parse(bytes_from_string(member), &address));
    return prefix_contains(&prefix, &address);
}

TEST(a_prefix_holds_its_own_family_only)
{
    assert_true(contains("10.0.0.0/9", "10.127.255.255"));
    assert_false(contains("10.0.0.0/9", "10.128.0.0"));
    assert_true(contains("::/0", "2001:db8::1"));
    assert_false(contains("::/0", "10.0.0.1"));
    assert_false(contains("0.0.0.0/0", "::1"));
}

TEST(numbers_stop_at_their_bound)
{
    uint64_t value;

    assert_true(text_parse_number(BYTES_OF("18446744073709551615"), 10, UINT64_MAX, &value) && value == UINT64_MAX);
    assert_false(text_parse_number(BYTES_OF("18446744073709551616"), 10, UINT64_MAX, &value));
    assert_false(text_parse_number(BYTES_OF("7"), 10, 5, &value));
    assert_false(text_parse_number(BYTES_OF("1a"), 10, 99, &value));
}

/* RFC 4648 section 10. */
TEST(base64_has_the_published_values)
{
    static const char *const encoded[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
    uint8_t memory[16];
    struct writer out;

    for (size_t size = 0; size < ARRAY_SIZE(encoded); size++) {
        out = writer_of(memory, sizeof memory);
        write_base64(&out, BYTES("foobar", size));
        assert_string_equal(writer_string(&out), encoded[size]);

        out = writer_of(memory, sizeof memory);
        assert_true(base64_decode(&out, bytes_from_string(encoded[size])));
        assert_bytes_equal(writer_bytes(&out), BYTES("foobar", size));
    }
    assert_false(base64_decode(&out, BYTES_OF("Zg=")));
    assert_false(base64_decode(&out, BYTES_OF("Z===")));
}

TEST(base64_takes_its_64_digits_and_no_other_byte)
{
    static const char digits[64] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    for (int code = 0; code <= UINT8_MAX; code++) {
        const char *digit = memchr(digits, code, sizeof digits);
        const uint8_t text[] = {(uint8_t)code, 'A', 'A', 'A'};
        uint8_t memory[3];
        struct writer out = writer_of(memory, sizeof memory);

        assert_int_equal(base64_decode(&out, BYTES(text, sizeof text)), digit != NULL);
        if (digit)
            assert_int_equal(memory[0] >> 2, digit - digits);
    }
}

/* Appendix A of Aumasson and Bernstein's paper. */
TEST(siphash_has_the_published_value)
{
    const struct hash_key key = {{0x0706050403020100, 0x0f0e0d0c0b0a0908}};
    const uint8_t message[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14};

    assert_int_equal(hash_bytes_strong(&key, BYTES(message, sizeof message)), 0xa129ca6149be45e5);
}
