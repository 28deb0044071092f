#include "store/gpt.h"

#include "base/crc32.h"

#define SIGNATURE      "EFI PART"
#define REVISION       0x00010000
#define PRIMARY_SECTOR 1
#define ENTRIES_SIZE   (GPT_ENTRIES * sizeof(struct gpt_entry))

#define MBR_RECORDS_OFFSET 446
#define MBR_SIZE           512

struct PACKED header {
    uint8_t signature[8];
    uint32_t revision;
    uint32_t size;
    uint32_t crc;
    uint32_t reserved;
    uint64_t own_sector;
    uint64_t other_sector;
    uint64_t first_usable_sector;
    uint64_t last_usable_sector;
    uint8_t guid[GPT_GUID_SIZE];
    uint64_t entries_sector;
    uint32_t entry_count;
    uint32_t entry_size;
    uint32_t entries_crc;
};

/* One partition of type 0xee from sector 1. It claims the largest size, so growth leaves the boot code alone. */
static const uint8_t mbr_records[MBR_SIZE - MBR_RECORDS_OFFSET] = {0, 0, 2, 0,    0xee, 0xff, 0xff, 0xff,        1,
                                                                   0, 0, 0, 0xff, 0xff, 0xff, 0xff, [64] = 0x55, 0xaa};

/* Version 4 of RFC 9562, in the byte order of UEFI's appendix A. */
static void make_guid(uint8_t *guid, struct volume *volume)
{
    random_fill(volume->host->env->random, guid, GPT_GUID_SIZE);
    guid[7] = (guid[7] & 0x0f) | 0x40;
    guid[8] = (guid[8] & 0x3f) | 0x80;
}

static uint64_t entry_sectors(const struct volume *volume)
{
    return ENTRIES_SIZE / volume->disk->sector_size;
}

void gpt_init(struct gpt *gpt, struct volume *volume)
{
    memset(gpt, 0, sizeof *gpt);
    gpt->first_usable_sector = PRIMARY_SECTOR + 1 + entry_sectors(volume);
    gpt->backup_sector = volume->disk_size / volume->disk->sector_size - 1;
    gpt->entry_count = GPT_ENTRIES;
    make_guid(gpt->guid, volume);
}

bool gpt_entry_is_used(const struct gpt_entry *entry)
{
    return (load_le64(entry->type) | load_le64(entry->type + sizeof(uint64_t))) != 0;
}

void gpt_add(struct gpt *gpt, struct volume *volume, const uint8_t *type, const char *name, uint64_t offset,
             uint64_t size)
{
    struct gpt_entry *entry = gpt->entries;

    while (gpt_entry_is_used(entry))
        entry++;
    memcpy(entry->type, type, GPT_GUID_SIZE);
    make_guid(entry->guid, volume);
    entry->first_sector = offset / volume->disk->sector_size;
    entry->last_sector = (offset + size) / volume->disk->sector_size - 1;
    for (size_t i = 0; name[i]; i++)
        entry->name[i] = (uint8_t)name[i];
}

/* Leaves the entries in the scratch memory. */
static enum outcome read_copy_at(struct volume *volume, uint64_t sector, uint64_t sectors, struct header *header)
{
    uint32_t sector_size = volume->disk->sector_size;
    uint8_t *scratch = volume->scratch;

    if (sector >= sectors || sectors < entry_sectors(volume))
        return OUTCOME_DAMAGED;
    if (!volume_read_disk(volume, sector * sector_size, scratch, sector_size))
        return OUTCOME_IO_ERROR;
    memcpy(header, scratch, sizeof *header);
    store_le32(scratch + offsetof(struct header, crc), 0);

    if (!bytes_start_with(BYTES(scratch, sector_size), BYTES_OF(SIGNATURE)) || header->size < sizeof *header ||
        header->size > sector_size || header->crc != crc32_of(scratch, header->size) || header->own_sector != sector ||
        header->entry_size != sizeof(struct gpt_entry) || header->entry_count > GPT_ENTRIES ||
        header->entries_sector > sectors - entry_sectors(volume))
        return OUTCOME_DAMAGED;

    if (!volume_read_disk(volume, header->entries_sector * sector_size, scratch, ENTRIES_SIZE))
        return OUTCOME_IO_ERROR;
    return header->entries_crc == crc32_of(scratch, header->entry_count * header->entry_size) ? OUTCOME_OK
                                                                                              : OUTCOME_DAMAGED;
}

static void adopt(struct gpt *gpt, const struct header *header, const uint8_t *entries)
{
    memset(gpt, 0, sizeof *gpt);
    memcpy(gpt->guid, header->guid, sizeof gpt->guid);
    memcpy(gpt->entries, entries, header->entry_count * sizeof *gpt->entries);
    gpt->entry_count = header->entry_count;
    gpt->first_usable_sector = header->first_usable_sector;
    gpt->backup_sector = MAX(header->own_sector, header->other_sector);
}

static bool is_protective(const uint8_t *mbr)
{
    const uint8_t *records = mbr + MBR_RECORDS_OFFSET;

    return records[4] == mbr_records[4] && load_le16(records + 64) == load_le16(mbr_records + 64);
}

enum outcome gpt_read(struct gpt *gpt, struct volume *volume, uint64_t disk_size)
{
    uint64_t sectors = disk_size / volume->disk->sector_size;
    struct header primary;
    struct header backup;
    enum outcome outcome = read_copy_at(volume, PRIMARY_SECTOR, sectors, &primary);

    if (outcome != OUTCOME_OK) {
        if (read_copy_at(volume, sectors - 1, sectors, &backup) != OUTCOME_OK)
            return outcome;
        adopt(gpt, &backup, volume->scratch);
        gpt->backup_is_sound = true;
        return OUTCOME_OK;
    }
    adopt(gpt, &primary, volume->scratch);
    gpt->backup_is_sound = read_copy_at(volume, gpt->backup_sector, sectors, &backup) == OUTCOME_OK &&
                           backup.entries_crc == primary.entries_crc;
    gpt->primary_is_sound =
        volume_read_disk(volume, 0, volume->scratch, volume->disk->sector_size) && is_protective(volume->scratch);
    return OUTCOME_OK;
}

/* Patches a copy into the whole physical blocks that it lies in. */
static bool write_copy(const struct gpt *gpt, struct volume *volume, bool is_primary)
{
    uint32_t sector_size = volume->disk->sector_size;
    uint64_t backup_entries = gpt->backup_sector - entry_sectors(volume);
    struct header header = {
        .revision = REVISION,
        .size = sizeof header,
        .own_sector = is_primary ? PRIMARY_SECTOR : gpt->backup_sector,
        .other_sector = is_primary ? gpt->backup_sector : PRIMARY_SECTOR,
        .first_usable_sector = gpt->first_usable_sector,
        .last_usable_sector = backup_entries - 1,
        .entries_sector = is_primary ? PRIMARY_SECTOR + 1 : backup_entries,
        .entry_count = gpt->entry_count,
        .entry_size = sizeof(struct gpt_entry),
        .entries_crc = crc32_of(gpt->entries, gpt->entry_count * sizeof(struct gpt_entry)),
    };
    uint64_t header_at = header.own_sector * sector_size;
    uint64_t entries_at = header.entries_sector * sector_size;
    uint64_t unit = MIN(volume->disk->physical_size, BLOCK_SIZE_MAX);
    uint64_t start = is_primary ? 0 : ALIGN_DOWN(entries_at, unit);
    uint64_t end = is_primary ? ALIGN_UP(entries_at + ENTRIES_SIZE, unit) : header_at + sector_size;
    uint8_t *scratch = volume->scratch;

    bytes_copy(header.signature, BYTES_OF(SIGNATURE));
    memcpy(header.guid, gpt->guid, sizeof header.guid);
    header.crc = crc32_of(&header, sizeof header);
    if (!volume_read_disk(volume, start, scratch, (size_t)(end - start)))
        return false;

    if (is_primary && !is_protective(scratch))
        memcpy(scratch + MBR_RECORDS_OFFSET, mbr_records, sizeof mbr_records);
    memset(scratch + (header_at - start), 0, sector_size);
    memcpy(scratch + (header_at - start), &header, sizeof header);
    memcpy(scratch + (entries_at - start), gpt->entries, ENTRIES_SIZE);
    return volume_write_disk(volume, start, scratch, (size_t)(end - start)) && volume_flush(volume);
}

bool gpt_write_primary(struct gpt *gpt, struct volume *volume)
{
    gpt->primary_is_sound = write_copy(gpt, volume, true);
    return gpt->primary_is_sound;
}

bool gpt_write_backup(struct gpt *gpt, struct volume *volume)
{
    gpt->backup_is_sound = write_copy(gpt, volume, false);
    return gpt->backup_is_sound;
}
