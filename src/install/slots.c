#include "install/slots.h"

#include "base/text.h"
#include "install/blocks.h"
#include "kit/variables.h"
#include "store/layout.h"

#define SEQUENCE_MAX (INT32_MAX - 1) /* GRUB compares them as 32-bit numbers */

static const char *const state_names[] = {"none", "new", "tried", "good"};

static bool parse(struct bytes block, struct slot_record *record)
{
    struct bytes signer = variables_get(block, "signer");
    uint64_t sequence = 0;
    bool has_sequence = text_parse_number(variables_get(block, "sequence"), 10, SEQUENCE_MAX, &sequence);

    *record = (struct slot_record){.sequence = (uint32_t)sequence, .has_signer = signer.size > 0};
    for (enum slot_state state = 0; state < ARRAY_SIZE(state_names); state++) {
        if (bytes_equal(variables_get(block, "state"), bytes_from_string(state_names[state])))
            record->state = state;
    }
    return has_sequence && text_parse_hex(variables_get(block, "origin"), record->origin, sizeof record->origin) &&
           (!record->has_signer || text_parse_hex(signer, record->signer, sizeof record->signer));
}

bool slot_read(struct volume *volume, uint64_t start, unsigned slot, struct slot_record *record)
{
    if (!volume_read_disk(volume, start + ESP_STATE(slot), volume->scratch, BLOCK_SIZE_MIN))
        return false;
    if (!parse(BYTES(volume->scratch, ESP_STATE_SIZE), record))
        *record = (struct slot_record){0};
    return true;
}

/* All of it is in the first sector, so that it changes at once wherever a sector does. */
bool slot_write(struct volume *volume, uint64_t start, unsigned slot, const struct slot_record *record)
{
    uint8_t block[ESP_STATE_SIZE];
    struct writer out = writer_of(memset(block, '#', sizeof block), sizeof block);

    write_format(&out, VARIABLES_SIGNATURE "sequence=%u\norigin=", record->sequence);
    write_hex(&out, BYTES(record->origin, sizeof record->origin));
    write_format(&out, "\nsigner=");
    write_hex(&out, BYTES(record->signer, record->has_signer ? sizeof record->signer : 0));
    write_format(&out, "\nstate=%s\n", state_names[record->state]);
    return blocks_put(volume, start + ESP_STATE(slot), BYTES(block, sizeof block));
}

bool slot_confirm(struct volume *volume, unsigned slot)
{
    struct disk_extent bios;
    struct disk_extent efi;
    struct slot_record record;

    if (!layout_find_boot(volume, &bios, &efi) || !slot_read(volume, efi.offset, slot, &record))
        return false;
    if (record.state == SLOT_NONE)
        return volume_fail(volume, "it has no record of slot %c", slot_letter(slot));
    record.state = SLOT_GOOD;
    return slot_write(volume, efi.offset, slot, &record);
}
