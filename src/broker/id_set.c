#include "broker/id_set.h"

#define ID_SIZE sizeof(uint16_t)

static uint8_t *place_at(const struct id_set *set, size_t index)
{
    return buffer_data(&set->ids) + index * ID_SIZE;
}

static size_t count_below(const struct id_set *set, uint16_t id)
{
    size_t low = 0;
    size_t high = id_set_count(set);

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (load_le16(place_at(set, middle)) < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool id_set_contains(const struct id_set *set, uint16_t id)
{
    size_t index = count_below(set, id);

    return index < id_set_count(set) && load_le16(place_at(set, index)) == id;
}

bool id_set_add(struct id_set *set, struct heap *heap, uint16_t id)
{
    size_t above = id_set_count(set) - count_below(set, id);
    uint8_t *end = buffer_extend(&set->ids, heap, ID_SIZE);
    uint8_t *place;

    if (!end)
        return false;
    place = end - above * ID_SIZE;
    memmove(place + ID_SIZE, place, above * ID_SIZE);
    store_le16(place, id);
    return true;
}

bool id_set_remove(struct id_set *set, struct heap *heap, uint16_t id)
{
    if (!id_set_contains(set, id))
        return false;
    memmove(place_at(set, 1), place_at(set, 0), count_below(set, id) * ID_SIZE);
    buffer_consume(&set->ids, heap, ID_SIZE);
    return true;
}
