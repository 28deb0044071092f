#include "base/utf8.h"
#include "mqtt/topic.h"
#include "tests/unit/mqtt/reference.h"
#include "tests/unit/support/test.h"

TEST(names_and_filters_are_told_apart)
{
    static const struct {
        const char *text;
        bool is_name;
        bool is_filter;
    } cases[] = {
        {"a", true, true},        {"/", true, true},      {"a b//$", true, true},
        {"", false, false},       {"#", false, true},     {"+", false, true},
        {"+/a/+/#", false, true}, {"a#", false, false},   {"a/#/", false, false},
        {"#/a", false, false},    {"a+/b", false, false}, {"a/+b", false, false},
        {"++", false, false},     {"a/##", false, false}, {"long/enough/for/words+", false, false},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(mqtt_topic_is_valid(bytes_from_string(cases[i].text)), cases[i].is_name);
        assert_int_equal(mqtt_filter_is_valid(bytes_from_string(cases[i].text)), cases[i].is_filter);
    }
}

TEST(a_wildcard_is_found_at_any_place_and_nothing_else_is)
{
    uint8_t text[20];

    for (size_t size = 1; size <= sizeof text; size++) {
        for (size_t place = 0; place < size; place++) {
            for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
                memset(text, 'x', sizeof text);
                text[place] = (uint8_t)byte;
                assert_int_equal(mqtt_has_wildcard(BYTES(text, size)), byte == '+' || byte == '#');
            }
        }
    }
}

TEST(empty_levels_count)
{
    assert_false(mqtt_topic_is_deeper_than(BYTES_OF("//"), 3));
    assert_true(mqtt_topic_is_deeper_than(BYTES_OF("///"), 3));
    assert_false(mqtt_topic_is_deeper_than(BYTES_OF("one"), 1));
}

TEST(a_shared_filter_has_a_group_and_topics)
{
    static const char *const invalid[] = {"$share", "$share/", "$share/g", "$share/g/", "$share//t", "$share/+/t"};
    struct mqtt_filter filter;

    assert_true(mqtt_filter_parse(BYTES_OF("$share/g//#"), &filter));
    assert_bytes_equal(filter.group, BYTES_OF("g"));
    assert_bytes_equal(filter.topics, BYTES_OF("/#"));
    assert_true(mqtt_filter_parse(BYTES_OF("$shared/g/t"), &filter));
    assert_int_equal(filter.group.size, 0);
    for (size_t i = 0; i < ARRAY_SIZE(invalid); i++)
        assert_false(mqtt_filter_parse(bytes_from_string(invalid[i]), &filter));
}

TEST(covering_and_overlapping_agree_with_the_sets_of_topics)
{
    static struct fake_env fake;
    size_t count;
    const struct topic_text *topics = reference_all_topics(&count);

    fake_env_init(&fake, 1);
    for (int round = 0; round < 3000; round++) {
        struct topic_text wide = reference_random_filter(&fake, 3);
        struct topic_text narrow = reference_random_filter(&fake, 3);
        bool covers = true;
        bool overlaps = false;

        for (size_t i = 0; i < count; i++) {
            if (!reference_matches(narrow.text, topics[i].text))
                continue;

            bool matches = reference_matches(wide.text, topics[i].text);

            assert_int_equal(mqtt_filter_covers(bytes_from_string(wide.text), bytes_from_string(topics[i].text)),
                             matches);
            covers &= matches;
            overlaps |= matches;
        }
        assert_int_equal(mqtt_filter_covers(bytes_from_string(wide.text), bytes_from_string(narrow.text)), covers);
        assert_true(!overlaps || mqtt_filters_overlap(bytes_from_string(wide.text), bytes_from_string(narrow.text)));
    }
    assert_false(mqtt_filters_overlap(BYTES_OF("a/+"), BYTES_OF("b/#")));
    assert_false(mqtt_filters_overlap(BYTES_OF("a/+"), BYTES_OF("a")));
}

TEST(every_byte_is_judged_at_every_place_of_a_word)
{
    uint8_t text[25];

    for (size_t size = 1; size <= sizeof text; size++) {
        for (size_t place = 0; place < size; place++) {
            for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
                memset(text, '*', sizeof text);
                text[place] = (uint8_t)byte;
                require(mqtt_has_wildcard(BYTES(text, size)) == (byte == '+' || byte == '#'));
                require(utf8_is_text(BYTES(text, size)) == (byte > 0 && byte <= INT8_MAX));
            }
        }
    }
}
