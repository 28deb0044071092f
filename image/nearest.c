#include "image/nearest.h"

#include "base/text.h"

#define COMPARED_MAX 64

struct search {
    struct bytes name;
    bool is_table;
    struct bytes best;
    size_t best_score;
};

static bool same_letter(struct bytes a, size_t in_a, struct bytes b, size_t in_b)
{
    return text_equal_ignoring_case(BYTES(a.data + in_a, 1), BYTES(b.data + in_b, 1));
}

size_t nearest_distance(struct bytes a, struct bytes b)
{
    uint8_t cost[COMPARED_MAX + 1][COMPARED_MAX + 1] = {0};

    a = bytes_first(a, COMPARED_MAX);
    b = bytes_first(b, COMPARED_MAX);
    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            int least = (int)(i + j);

            if (i > 0 && j > 0)
                least =
                    MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + !same_letter(a, i - 1, b, j - 1));
            if (i > 1 && j > 1 && same_letter(a, i - 1, b, j - 2) && same_letter(a, i - 2, b, j - 1))
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)least;
        }
    }
    return cost[a.size][b.size];
}

/* A name that is cut short or drawn out, as `password` or `keyfile`, is as near as one slip. */
static size_t word_distance(struct bytes a, struct bytes b)
{
    size_t distance = nearest_distance(a, b);

    return bytes_start_with(a, b) || bytes_start_with(b, a) ? MIN(distance, (size_t)1) : distance;
}

/* The right key in the wrong table is a common slip, so the table weighs less than the key. */
static size_t score_of(const struct search *search, struct bytes known)
{
    if (search->is_table)
        return nearest_distance(search->name, known);
    return 2 * word_distance(config_leaf_of(search->name), config_leaf_of(known)) +
           MIN(nearest_distance(config_table_of(search->name), config_table_of(known)), (size_t)3);
}

static void search_schema(struct search *search, const struct config_schema *schema)
{
    for (const struct config_key *key = schema->keys; key < schema->keys + schema->count; key++) {
        struct bytes name = bytes_from_string(key->name);
        struct bytes known = search->is_table ? config_table_of(name) : name;
        size_t score = score_of(search, known);

        if (key->record) {
            search_schema(search, key->record);
        } else if (score < search->best_score) {
            search->best = known;
            search->best_score = score;
        }
    }
}

struct bytes nearest_key(struct bytes name, bool is_table)
{
    struct search search = {name, is_table, .best_score = SIZE_MAX};

    search_schema(&search, &config_schema);
    return search.best;
}
