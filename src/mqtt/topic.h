/* Topic names and topic filters (section 4.7), and the filters of shared subscriptions (4.8.2).
 *
 * Everything here takes text that is already known to be UTF-8, and borrows it.
 */
#pragma once

#include "base/bytes.h"

/* A cursor over the levels of a name or filter. "a/" has two, of which the second is empty. */
struct mqtt_levels {
    struct bytes rest;
    bool ended;
};

static inline struct mqtt_levels mqtt_levels_of(struct bytes topic)
{
    return (struct mqtt_levels){.rest = topic};
}

/* Levels are short, so a plain loop beats a call to memchr. */
static inline struct bytes mqtt_take_level(struct mqtt_levels *levels)
{
    struct bytes level = BYTES(levels->rest.data, 0);

    while (level.size < levels->rest.size && level.data[level.size] != '/')
        level.size++;
    levels->ended = level.size == levels->rest.size;
    levels->rest = bytes_after(levels->rest, level.size + 1);
    return level;
}

static inline bool mqtt_level_is(struct bytes level, char wildcard)
{
    return level.size == 1 && level.data[0] == (uint8_t)wildcard;
}

/* No wildcard in the first level matches these (MQTT-4.7.2-1). */
static inline bool mqtt_topic_is_reserved(struct bytes topic)
{
    return topic.size > 0 && topic.data[0] == '$';
}

bool mqtt_has_wildcard(struct bytes text);
bool mqtt_topic_is_valid(struct bytes topic);
bool mqtt_filter_is_valid(struct bytes filter);
bool mqtt_topic_is_deeper_than(struct bytes topic, uint32_t levels);

/* Whether `wide` matches every topic that `narrow` does. A topic name is a filter that matches only itself. */
bool mqtt_filter_covers(struct bytes wide, struct bytes narrow);

/* False only if no topic matches both. */
bool mqtt_filters_overlap(struct bytes a, struct bytes b);

/* What a SUBSCRIBE names: a filter, or "$share/GROUP/" and a filter. */
struct mqtt_filter {
    struct bytes group; /* empty unless shared */
    struct bytes topics;
};

MUST_USE bool mqtt_filter_parse(struct bytes text, struct mqtt_filter *out);
