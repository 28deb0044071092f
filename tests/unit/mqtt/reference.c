#include "tests/unit/mqtt/reference.h"

#include <stdio.h>

static const char *const words[] = {"a", "b", "", "$s", "other"};

#define WORDS        ARRAY_SIZE(words)
#define RANDOM_WORDS (WORDS - 1)

static bool matches_from(const char *filter, const char *topic)
{
    if (*filter == '#' || (*topic == '\0' && strcmp(filter, "/#") == 0))
        return true;
    if (*filter == '+')
        return matches_from(filter + 1, topic + strcspn(topic, "/"));
    return *filter == *topic && (*filter == '\0' || matches_from(filter + 1, topic + 1));
}

bool reference_matches(const char *filter, const char *topic)
{
    return !(*topic == '$' && (*filter == '+' || *filter == '#')) && matches_from(filter, topic);
}

static void add_level(struct topic_text *name, unsigned index, const char *word)
{
    size_t size = strlen(name->text);

    snprintf(name->text + size, sizeof name->text - size, "%s%s", index > 0 ? "/" : "", word);
}

static struct topic_text random_name(struct fake_env *fake, unsigned max_levels, bool wildcards)
{
    struct topic_text name = {""};
    unsigned levels = 1 + fake_env_pick(fake, max_levels);

    for (unsigned i = 0; i < levels; i++) {
        if (wildcards && fake_env_pick(fake, 3) == 0)
            add_level(&name, i, i == levels - 1 && fake_env_pick(fake, 3) > 0 ? "#" : "+");
        else
            add_level(&name, i, words[fake_env_pick(fake, RANDOM_WORDS)]);
    }
    return name.text[0] ? name : random_name(fake, max_levels, wildcards);
}

struct topic_text reference_random_topic(struct fake_env *fake, unsigned max_levels)
{
    return random_name(fake, max_levels, false);
}

struct topic_text reference_random_filter(struct fake_env *fake, unsigned max_levels)
{
    return random_name(fake, max_levels, true);
}

const struct topic_text *reference_all_topics(size_t *count)
{
    static struct topic_text topics[WORDS * (1 + WORDS * (1 + WORDS * (1 + WORDS)))];

    *count = 0;
    for (size_t levels = 1, combinations = WORDS; levels <= 4; levels++, combinations *= WORDS) {
        for (size_t number = 0; number < combinations; number++) {
            struct topic_text topic = {""};

            for (size_t i = 0, digits = number; i < levels; i++, digits /= WORDS)
                add_level(&topic, (unsigned)i, words[digits % WORDS]);
            if (topic.text[0])
                topics[(*count)++] = topic;
        }
    }
    return topics;
}
