#include "install/install.h"

#include "config/envelope.h"
#include "install/blocks.h"
#include "kit/fit.h"

static struct heap *heap_of(const struct installation *installation)
{
    return installation->volume->host->env->heap;
}

static bool lack_memory(struct volume *volume)
{
    return volume_fail(volume, "there is not enough memory");
}

/* A slot that cannot be read is one to replace, so that is no failure. */
static bool read_slot(struct installation *installation, unsigned index)
{
    struct installed_slot *slot = &installation->slots[index];
    struct volume *volume = installation->volume;
    uint64_t start = installation->places.efi.offset;
    struct writer unheard = {0};
    struct kit kit;
    uint8_t *copy;

    if (!slot_read(volume, start, index, &slot->record))
        return false;
    slot->is_whole = volume_read_disk(volume, start + ESP_KIT(index), installation->work, KIT_SIZE_MAX) &&
                     kit_open(&kit, BYTES(installation->work, KIT_SIZE_MAX), &unheard) && kit.config.size > 0;
    if (!slot->is_whole)
        return true;

    copy = heap_alloc(heap_of(installation), kit.config.size);
    if (!copy)
        return lack_memory(volume);
    bytes_copy(copy, kit.config);
    slot->config = BYTES(copy, kit.config.size);
    return true;
}

bool install_is_on(struct env *env, struct disk *disk)
{
    struct store_host host = {.env = env, .disk = disk};
    struct loader_places places;
    struct volume volume;
    bool is_on = volume_init(&volume, &host, false) && layout_open(&volume) &&
                 layout_find_boot(&volume, &places.bios, &places.efi) &&
                 esp_recognise(&volume, places.efi.offset) == OUTCOME_OK;

    volume_clear(&volume);
    return is_on;
}

bool install_open(struct installation *installation, struct volume *volume)
{
    enum outcome outcome;

    *installation = (struct installation){volume, .work = heap_alloc(volume->host->env->heap, KIT_SIZE_MAX)};
    if (!installation->work)
        return lack_memory(volume);
    if (!layout_find_boot(volume, &installation->places.bios, &installation->places.efi))
        return false;

    outcome = esp_recognise(volume, installation->places.efi.offset);
    installation->exists = outcome == OUTCOME_OK;
    return installation->exists ? read_slot(installation, 0) && read_slot(installation, 1) : outcome == OUTCOME_DAMAGED;
}

void install_close(struct installation *installation)
{
    for (struct installed_slot *slot = installation->slots; slot < installation->slots + ESP_SLOTS; slot++) {
        if (slot->config.data)
            wipe((void *)slot->config.data, slot->config.size);
        heap_free(heap_of(installation), (void *)slot->config.data);
    }
    heap_free(heap_of(installation), installation->work);
}

/* Of equals, the later one. */
static unsigned best_slot(const struct installation *installation, unsigned (*rank)(const struct installed_slot *slot))
{
    const struct installed_slot *a = &installation->slots[0];
    const struct installed_slot *b = &installation->slots[1];

    return rank(a) == rank(b) ? b->record.sequence > a->record.sequence : rank(b) > rank(a);
}

static unsigned rank_to_boot(const struct installed_slot *slot)
{
    bool is_wanted = slot->record.state == SLOT_GOOD || slot->record.state == SLOT_NEW;

    return 2 * slot->is_whole + is_wanted;
}

/* One that has served may still boot when it is not whole, since the damage may be in the other architecture's kernel.
 */
static unsigned rank_to_keep(const struct installed_slot *slot)
{
    return 2 * rank_to_boot(slot) + (slot->record.state == SLOT_GOOD);
}

const struct installed_slot *install_next_slot(const struct installation *installation)
{
    const struct installed_slot *slot = &installation->slots[best_slot(installation, rank_to_boot)];

    return slot->is_whole ? slot : NULL;
}

static unsigned rank_to_pin(const struct installed_slot *slot)
{
    return slot->record.state == SLOT_NONE ? 0 : 1 + rank_to_boot(slot);
}

/* Damage must not lift the pin. With no record left, it is the key that signed what the disk boots. */
static struct bytes pinned_key(const struct installation *installation)
{
    const struct slot_record *record = &installation->slots[best_slot(installation, rank_to_pin)].record;
    const struct installed_slot *next = install_next_slot(installation);
    struct writer unheard = {0};
    struct envelope envelope;

    if (record->state == SLOT_NONE && next && envelope_open(next->config, &envelope, &unheard))
        return envelope.signer;
    return BYTES(record->signer, record->has_signer ? sizeof record->signer : 0);
}

bool install_check(const struct installation *installation, struct delivery *delivery)
{
    const struct installed_slot *next = install_next_slot(installation);
    struct volume *volume = installation->volume;
    char memory[PROBLEM_SIZE];
    struct writer reason = writer_of(memory, sizeof memory);

    delivery->slot = installation->exists ? best_slot(installation, rank_to_keep) ^ 1 : 0;
    delivery->keeps_config = delivery->blob.size == 0;
    if (!loaders_are_in(delivery->kit))
        return volume_fail(volume, "the ISO lacks a boot loader");
    if (delivery->keeps_config && !next)
        return volume_fail(volume, "neither the ISO nor the disk has a configuration. "
                                   "Put one into the ISO with `keelmq image build`");
    if (delivery->keeps_config)
        delivery->blob = next->config;

    delivery->config = config_decode(heap_of(installation), delivery->blob, &reason);
    if (delivery->config &&
        (delivery->changes_signer ||
         envelope_check_signer(delivery->config->signer, pinned_key(installation), &reason)) &&
        kit_takes(delivery->kit, delivery->blob, delivery->config, &reason))
        return true;
    if (reason.size > 0 && reason.data[reason.size - 1] == '.')
        reason.size--;
    return volume_fail(volume, "%s", writer_string(&reason));
}

/* Without its first block, GRUB will not take a slot even as a last resort. */
static bool empty_slot(struct installation *installation, unsigned slot)
{
    struct volume *volume = installation->volume;
    uint64_t start = installation->places.efi.offset;

    return slot_write(volume, start, slot, &(struct slot_record){0}) &&
           volume_zero_disk(volume, start + ESP_KIT(slot), BLOCK_SIZE_MAX) && volume_flush(volume);
}

/* The rest of the slot is zeroed, since an earlier configuration there holds keys. */
static bool write_kit(struct installation *installation, const struct delivery *delivery)
{
    struct writer out = writer_of(memset(installation->work, 0, KIT_SIZE_MAX), KIT_SIZE_MAX);
    struct volume *volume = installation->volume;
    uint64_t offset = installation->places.efi.offset + ESP_KIT(delivery->slot);
    size_t size;

    write_bytes(&out, delivery->kit->release);
    if (!kit_write_end(&out, delivery->kit, delivery->blob, "live"))
        return volume_fail(volume, "the release and its configuration do not fit a slot of %zu MiB",
                           KIT_SIZE_MAX / MIB);
    size = ALIGN_UP(out.size, BLOCK_SIZE_MAX);
    return (size == KIT_SIZE_MAX || volume_zero_disk(volume, offset + size, KIT_SIZE_MAX - size)) &&
           blocks_put(volume, offset, BYTES(installation->work, size));
}

/* With nothing to fall back on, there is nothing to try. */
static struct slot_record make_record(const struct installation *installation, const struct delivery *delivery)
{
    const struct installed_slot *kept = &installation->slots[delivery->slot ^ 1];
    struct slot_record record = {
        .state = installation->exists ? SLOT_NEW : SLOT_GOOD,
        .sequence = kept->record.sequence + 1,
        .has_signer = delivery->config->signer.size > 0,
    };

    memcpy(record.origin, delivery->kit->id, sizeof record.origin);
    bytes_copy(record.signer, bytes_first(delivery->config->signer, sizeof record.signer));
    return record;
}

/* A first installation begins to exist with the file system's boot sector, which is the last thing written. */
bool install_write(struct installation *installation, const struct delivery *delivery)
{
    struct slot_record record = make_record(installation, delivery);
    struct volume *volume = installation->volume;
    uint64_t start = installation->places.efi.offset;

    return (installation->exists || empty_slot(installation, delivery->slot ^ 1)) &&
           empty_slot(installation, delivery->slot) && write_kit(installation, delivery) &&
           slot_write(volume, start, delivery->slot, &record) &&
           loaders_ensure(volume, &installation->places, delivery->kit, !installation->exists, installation->work) &&
           esp_ensure(volume, start);
}

/* Leaves the slot in `to->work`, and `kit` open on it. */
static bool copy_kit(const struct installation *from, struct installation *to, unsigned slot, struct kit *kit)
{
    struct writer unheard = {0};
    size_t size = KIT_SIZE_MAX;

    if (!volume_read_disk(from->volume, from->places.efi.offset + ESP_KIT(slot), to->work, size) ||
        !kit_open(kit, BYTES(to->work, size), &unheard))
        return volume_fail(to->volume, "slot %c of the original cannot be read again", slot_letter(slot));
    while (to->work[size - 1] == 0)
        size--;
    return blocks_put(to->volume, to->places.efi.offset + ESP_KIT(slot),
                      BYTES(to->work, ALIGN_UP(size, BLOCK_SIZE_MAX)));
}

bool install_copy(const struct installation *from, struct installation *to)
{
    uint64_t start = to->places.efi.offset;

    for (unsigned index = 0; index < ESP_SLOTS; index++) {
        const struct installed_slot *slot = &from->slots[index];
        struct kit kit;

        if (!slot_write(to->volume, start, index, &slot->record) ||
            (slot->is_whole && !copy_kit(from, to, index, &kit)) ||
            (slot->is_whole && index == best_slot(from, rank_to_keep) && loaders_are_in(&kit) &&
             !loaders_ensure(to->volume, &to->places, &kit, true, from->work)))
            return false;
    }
    return esp_ensure(to->volume, start);
}
