#include "base/json_reader.h"
#include "tests/unit/support/test.h"

static struct json parsed(const char *text)
{
    struct json value;

    require(json_parse(bytes_from_string(text), &value, NULL));
    return value;
}

TEST(members_and_elements_are_found)
{
    struct json root = parsed(" {\"a\" : [1, {\"b\":\"]\"} ,true], \"\\u0063\":{\"d\":null}, \"e\":[ ]}\r\n");
    struct json_items items = json_items_of(json_member(root, "a"));
    struct json item;

    assert_true(json_next(&items, NULL, &item) && item.type == JSON_NUMBER);
    assert_true(json_next(&items, NULL, &item) && json_is(json_member(item, "b"), "]"));
    assert_true(json_next(&items, NULL, &item) && item.type == JSON_BOOL);
    assert_false(json_next(&items, NULL, &item));
    assert_int_equal(json_member(json_member(root, "c"), "d").type, JSON_NULL);
    assert_int_equal(json_member(json_member(root, "b"), "d").type, JSON_MISSING);
    items = json_items_of(json_member(root, "e"));
    assert_false(json_next(&items, NULL, &item));
}

TEST(numbers_are_whole_and_in_range)
{
    uint64_t count = 0;
    int64_t offset = 0;

    assert_true(json_read_unsigned(parsed("18446744073709551615"), UINT64_MAX, &count) && count == UINT64_MAX);
    assert_false(json_read_unsigned(parsed("18446744073709551616"), UINT64_MAX, &count));
    assert_false(json_read_unsigned(parsed("-1"), UINT64_MAX, &count));
    assert_false(json_read_unsigned(parsed("1.5E-3"), UINT64_MAX, &count));
    assert_false(json_read_unsigned(parsed("\"1\""), UINT64_MAX, &count));
    assert_true(json_read_signed(parsed("-9223372036854775808"), &offset) && offset == INT64_MIN);
    assert_false(json_read_signed(parsed("9223372036854775808"), &offset));
}

TEST(strings_are_unescaped_and_cut_between_characters)
{
    struct json value = parsed("\"\\n\\u0000\\u00e9\u6c34\\ud83d\\ude00\\/\"");
    uint8_t memory[16];
    struct writer out = writer_of(memory, sizeof memory);

    assert_true(json_read_string(value, &out));
    assert_bytes_equal(writer_bytes(&out), BYTES_OF("\n\0\u00e9\u6c34\U0001f600/"));
    out = writer_of(memory, 6);
    assert_false(json_read_string(value, &out));
    assert_int_equal(out.size, 4);
    assert_false(json_is(value, "\n"));
}

TEST(errors_name_the_place_and_the_cause)
{
    static const struct {
        const char *text;
        size_t offset;
        const char *cause;
    } cases[] = {
        {"", 0, "ends too early"},
        {"[1,]", 3, "value is missing"},
        {"{\"a\":1,}", 7, "name in double quotes"},
        {"{\"a\" 1}", 5, "colon"},
        {"[01]", 2, "comma or ]"},
        {"[1.]", 3, "digit"},
        {"[nul]", 1, "value is missing"},
        {"\"\\x\"", 2, "escape"},
        {"\"\\ud800a\"", 7, "surrogate"},
        {"\"\\udc00\\udc00\"", 7, "surrogate"},
        {"\"a\nb\"", 2, "control"},
        {"\"\xc0\x80\"", 1, "UTF-8"},
        {"{} x", 3, "more text"},
        {"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", JSON_DEPTH_MAX, "deeply"},
    };
    struct json value;
    struct json_error error;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_false(json_parse(bytes_from_string(cases[i].text), &value, &error));
        assert_int_equal(error.offset, cases[i].offset);
        assert_non_null(strstr(error.cause, cases[i].cause));
    }
}

TEST(no_part_of_a_document_is_one)
{
    struct bytes text = BYTES_OF("{\"a\":[-1.5e+3,false,\"\\ud83d\\ude00\u00e9\"]} and more");
    struct json value;

    require(json_parse_start(text, &value, NULL));
    for (size_t size = value.text.size; size-- > 0;)
        assert_false(json_parse_start(bytes_first(text, size), &value, NULL));
}
