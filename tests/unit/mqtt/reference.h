/* Topic matching as section 4.7 reads, with no thought for speed, and random names to try it on. */
#pragma once

#include "tests/unit/support/fake_env.h"

struct topic_text {
    char text[96];
};

bool reference_matches(const char *filter, const char *topic);

/* Valid, of up to `max_levels`, and from so few words that they often meet. */
struct topic_text reference_random_topic(struct fake_env *fake, unsigned max_levels);
struct topic_text reference_random_filter(struct fake_env *fake, unsigned max_levels);

/* Every topic of up to four levels from those words and one more: enough to tell apart any two filters
 * of up to three levels. */
const struct topic_text *reference_all_topics(size_t *count);
