#include "mqtt/topic.h"

#define EVERY_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

/* The two differ in one bit. With that set, either becomes a zero byte, which gets its top bit by borrowing. */
static bool word_has_wildcard(uint64_t word)
{
    uint64_t difference = (word | EVERY_BYTE('+' ^ '#')) ^ EVERY_BYTE('+');

    _Static_assert(__builtin_popcount('+' ^ '#') == 1 && '+' > '#', "ASCII");
    return (difference - EVERY_BYTE(0x01)) & ~difference & EVERY_BYTE(0x80);
}

bool mqtt_has_wildcard(struct bytes text)
{
    bool found = false;

    if (text.size < sizeof(uint64_t)) {
        for (size_t i = 0; i < text.size; i++)
            found |= text.data[i] == '+' || text.data[i] == '#';
        return found;
    }
    for (size_t i = 0; i + sizeof(uint64_t) < text.size; i += sizeof(uint64_t))
        found |= word_has_wildcard(load_le64(text.data + i));
    return found || word_has_wildcard(load_le64(text.data + text.size - sizeof(uint64_t)));
}

bool mqtt_topic_is_valid(struct bytes topic)
{
    return topic.size > 0 && !mqtt_has_wildcard(topic); /* MQTT-4.7.3-1, MQTT-4.7.0-1 */
}

bool mqtt_filter_is_valid(struct bytes filter)
{
    struct mqtt_levels levels = mqtt_levels_of(filter);

    while (!levels.ended) {
        struct bytes level = mqtt_take_level(&levels);

        if (mqtt_level_is(level, '#')) /* MQTT-4.7.1-1 */
            return levels.ended;
        if (level.size > 1 && mqtt_has_wildcard(level)) /* MQTT-4.7.1-2 */
            return false;
    }
    return filter.size > 0; /* MQTT-4.7.3-1 */
}

bool mqtt_topic_is_deeper_than(struct bytes topic, uint32_t levels)
{
    size_t separators = 0;

    if (topic.size < levels)
        return false;
    for (size_t i = 0; i < topic.size; i++)
        separators += topic.data[i] == '/';
    return separators >= levels;
}

static bool skips_reserved(struct bytes filter, struct bytes other)
{
    return mqtt_topic_is_reserved(other) && mqtt_has_wildcard(bytes_first(filter, 1));
}

/* "#" matches its parent too, but no topic is empty. So these two mean "+/#" and "/+/#". */
static bool has_no_parent(struct bytes filter)
{
    return bytes_equal(filter, BYTES_OF("#")) || bytes_equal(filter, BYTES_OF("/#"));
}

bool mqtt_filter_covers(struct bytes wide, struct bytes narrow)
{
    struct mqtt_levels wide_levels = mqtt_levels_of(wide);
    struct mqtt_levels narrow_levels = mqtt_levels_of(narrow);

    if (skips_reserved(wide, narrow))
        return false;
    while (!wide_levels.ended) {
        struct bytes wanted = mqtt_take_level(&wide_levels);

        if (mqtt_level_is(wanted, '#'))
            return true;
        if (narrow_levels.ended)
            return false;

        struct bytes level = mqtt_take_level(&narrow_levels);

        if (mqtt_level_is(level, '#'))
            return has_no_parent(narrow) && mqtt_level_is(wanted, '+') && mqtt_level_is(wide_levels.rest, '#');
        if (!mqtt_level_is(wanted, '+') && !bytes_equal(wanted, level))
            return false;
    }
    return narrow_levels.ended;
}

bool mqtt_filters_overlap(struct bytes a, struct bytes b)
{
    struct mqtt_levels a_levels = mqtt_levels_of(a);
    struct mqtt_levels b_levels = mqtt_levels_of(b);

    if (skips_reserved(a, b) || skips_reserved(b, a))
        return false;
    while (!mqtt_level_is(a_levels.rest, '#') && !mqtt_level_is(b_levels.rest, '#')) {
        if (a_levels.ended || b_levels.ended)
            return a_levels.ended && b_levels.ended;

        struct bytes a_level = mqtt_take_level(&a_levels);
        struct bytes b_level = mqtt_take_level(&b_levels);

        if (!mqtt_level_is(a_level, '+') && !mqtt_level_is(b_level, '+') && !bytes_equal(a_level, b_level))
            return false;
    }
    return true;
}

bool mqtt_filter_parse(struct bytes text, struct mqtt_filter *out)
{
    struct mqtt_levels levels = mqtt_levels_of(text);

    *out = (struct mqtt_filter){.topics = text};
    if (bytes_equal(mqtt_take_level(&levels), BYTES_OF("$share"))) {
        out->group = mqtt_take_level(&levels);
        out->topics = levels.rest;
        if (!mqtt_topic_is_valid(out->group)) /* MQTT-4.8.2-1, MQTT-4.8.2-2 */
            return false;
    }
    return mqtt_filter_is_valid(out->topics);
}
