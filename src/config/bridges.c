#include "config/bridges.h"

bool config_is_bridge_name(struct bytes name)
{
    for (size_t i = 0; i < name.size; i++) {
        uint8_t letter = name.data[i] | ('a' - 'A');

        if ((letter < 'a' || letter > 'z') && !bytes_contain(BYTES_OF("0123456789-_"), name.data[i]))
            return false;
    }
    return name.size <= BRIDGE_NAME_MAX;
}

const struct config_bridge *config_find_bridge(const struct config *config, struct bytes name)
{
    for (size_t i = 0; i < config->bridge.count; i++) {
        if (bytes_equal(config->bridge.items[i].name, name))
            return &config->bridge.items[i];
    }
    return NULL;
}

struct bytes config_join_filter(uint8_t room[BRIDGE_FILTER_MAX], struct bytes prefix, struct bytes filter)
{
    struct writer out = writer_of(room, BRIDGE_FILTER_MAX);

    write_bytes(&out, prefix);
    write_bytes(&out, filter);
    return writer_bytes(&out);
}

bool config_any_filter(struct bytes prefix, struct bytes_list filters, bool (*test)(struct bytes, struct bytes),
                       struct bytes other)
{
    uint8_t room[BRIDGE_FILTER_MAX];

    for (size_t i = 0; i < filters.count; i++) {
        if (test(config_join_filter(room, prefix, filters.items[i]), other))
            return true;
    }
    return false;
}
