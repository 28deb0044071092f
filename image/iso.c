#include "image/iso.h"

#include "config/schema.h"
#include "kit/fit.h"
#include "kit/iso9660.h"

static bool open_file(struct bytes iso, struct bytes *file, struct kit *kit, struct writer *error)
{
    return iso_find_kit(iso, file, error) && kit_open(kit, *file, error);
}

bool iso_open(struct bytes iso, struct kit *kit, struct writer *error)
{
    struct bytes file;

    return open_file(iso, &file, kit, error);
}

/* The menu knows its entries by the words of boot.default. */
static const char *default_entry(const struct config *config)
{
    const struct config_key *key = config_schema.keys;

    while (key->offset != offsetof(struct config, boot.default_entry))
        key++;
    return key->choices[config->boot.default_entry];
}

bool iso_configure(uint8_t *iso, size_t size, struct bytes blob, const struct config *config, struct writer *error)
{
    struct bytes file;
    struct writer end;
    struct kit kit;

    if (!open_file(BYTES(iso, size), &file, &kit, error) || !kit_takes(&kit, blob, config, error))
        return false;

    end = writer_of(iso + (file.data - iso) + kit.release.size, file.size - kit.release.size);
    if (!kit_write_end(&end, &kit, blob, default_entry(config))) {
        write_format(error, "there is too little room in it, or too little memory");
        return false;
    }
    write_zeros(&end, end.capacity - end.size);
    return true;
}
