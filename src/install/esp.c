/* Structures are those of Microsoft's FAT specification, 2005. */
#include "install/esp.h"

#include "install/blocks.h"

#define FILE_SYSTEM_SIZE (40 * MIB)
#define CLUSTER_SIZE     (4 * KIB)
#define FIRST_CLUSTER    2
#define END_OF_CHAIN     0xffff
#define MEDIA_FIXED      0xf8
#define LABEL            "KEELMQ     "
#define NAME_SIZE        11
#define DATE_2026_01_01  (46 << 9 | 1 << 5 | 1)

#define ATTRIBUTE_LABEL     0x08
#define ATTRIBUTE_DIRECTORY 0x10

/* The boot sector has a block to itself. The next two are the catalogue: all else that is not a file's contents. */
#define TABLE_COPIES   2
#define TABLE_SIZE     (24 * KIB)
#define ROOT_SIZE      (16 * KIB)
#define CATALOGUE_AT   BLOCK_SIZE_MAX
#define CATALOGUE_SIZE (2 * BLOCK_SIZE_MAX)
#define ROOT_AT        (CATALOGUE_AT + TABLE_COPIES * TABLE_SIZE)
#define CLUSTERS_AT    (ROOT_AT + ROOT_SIZE)
#define EFI_AT         CLUSTERS_AT
#define BOOT_AT        (EFI_AT + CLUSTER_SIZE)
#define NOTICE_AT      (BOOT_AT + CLUSTER_SIZE)

/* The ISO's menu knows an installed disk by this file. */
#define NOTICE "KeelMQ boots from these files, and writes them in place. Do not move or replace them.\r\n"

struct PACKED boot_sector {
    uint8_t jump[3];
    char maker[8];
    uint16_t sector_size;
    uint8_t cluster_sectors;
    uint16_t reserved_sectors;
    uint8_t table_copies;
    uint16_t root_entries;
    uint16_t few_sectors;
    uint8_t media;
    uint16_t table_sectors;
    uint16_t track_sectors;
    uint16_t heads;
    uint32_t sectors_before;
    uint32_t many_sectors;
    uint8_t drive;
    uint8_t dirty;
    uint8_t extension;
    uint32_t id;
    char label[NAME_SIZE];
    char kind[8];
    uint8_t code[448];
    uint16_t signature;
};

struct PACKED entry {
    char name[NAME_SIZE];
    uint8_t attributes;
    uint8_t other_times[10];
    uint16_t time;
    uint16_t date;
    uint16_t cluster;
    uint32_t size;
};

/* In the order of their directories. */
static const struct file {
    uint32_t directory;
    const char *name;
    uint8_t attributes;
    uint32_t offset; /* 0 for the root, and for the label */
    uint32_t size;
} files[] = {
    {ROOT_AT, LABEL, ATTRIBUTE_LABEL, 0, 0},
    {ROOT_AT, "EFI        ", ATTRIBUTE_DIRECTORY, EFI_AT, 0},
    {ROOT_AT, "KEELMQ  TXT", 0, NOTICE_AT, sizeof NOTICE - 1},
    {ROOT_AT, "SLOT-A  ENV", 0, ESP_STATE(0), ESP_STATE_SIZE},
    {ROOT_AT, "SLOT-B  ENV", 0, ESP_STATE(1), ESP_STATE_SIZE},
    {ROOT_AT, "SLOT-A  TAR", 0, ESP_KIT(0), KIT_SIZE_MAX},
    {ROOT_AT, "SLOT-B  TAR", 0, ESP_KIT(1), KIT_SIZE_MAX},
    {EFI_AT, ".          ", ATTRIBUTE_DIRECTORY, EFI_AT, 0},
    {EFI_AT, "..         ", ATTRIBUTE_DIRECTORY, 0, 0},
    {EFI_AT, "BOOT       ", ATTRIBUTE_DIRECTORY, BOOT_AT, 0},
    {BOOT_AT, ".          ", ATTRIBUTE_DIRECTORY, BOOT_AT, 0},
    {BOOT_AT, "..         ", ATTRIBUTE_DIRECTORY, EFI_AT, 0},
    {BOOT_AT, "BOOTX64 EFI", 0, ESP_LOADER_X86_64, ESP_LOADER_SIZE},
    {BOOT_AT, "BOOTAA64EFI", 0, ESP_LOADER_AARCH64, ESP_LOADER_SIZE},
};

_Static_assert(CATALOGUE_AT + CATALOGUE_SIZE <= ESP_STATE(0) && ESP_KIT(ESP_SLOTS) <= FILE_SYSTEM_SIZE, "all fits");

static struct boot_sector make_boot_sector(const struct volume *volume, uint64_t start)
{
    uint32_t sector_size = volume->disk->sector_size;
    uint32_t sectors = FILE_SYSTEM_SIZE / sector_size;

    return (struct boot_sector){
        .jump = {0xeb, offsetof(struct boot_sector, code) - 2, 0x90},
        .maker = "KEELMQ  ",
        .sector_size = (uint16_t)sector_size,
        .cluster_sectors = (uint8_t)(CLUSTER_SIZE / sector_size),
        .reserved_sectors = (uint16_t)(CATALOGUE_AT / sector_size),
        .table_copies = TABLE_COPIES,
        .root_entries = ROOT_SIZE / sizeof(struct entry),
        .few_sectors = sectors <= UINT16_MAX ? (uint16_t)sectors : 0,
        .media = MEDIA_FIXED,
        .table_sectors = (uint16_t)(TABLE_SIZE / sector_size),
        .track_sectors = 32,
        .heads = 8,
        .sectors_before = (uint32_t)(start / sector_size),
        .many_sectors = sectors <= UINT16_MAX ? 0 : sectors,
        .drive = 0x80,
        .extension = 0x29,
        .id = load_le32(volume->super.id),
        .label = LABEL,
        .kind = "FAT16   ",
        .code = {0xcd, 0x18}, /* tells a BIOS to try something else */
        .signature = 0xaa55,
    };
}

enum outcome esp_recognise(struct volume *volume, uint64_t start)
{
    struct boot_sector ours = make_boot_sector(volume, start);
    struct boot_sector found;

    if (!volume_read_disk(volume, start, volume->scratch, volume->disk->sector_size))
        return OUTCOME_IO_ERROR;
    memcpy(&found, volume->scratch, sizeof found);
    ours.dirty = found.dirty; /* a system that mounts it sets this */
    return memcmp(&found, &ours, sizeof ours) == 0 ? OUTCOME_OK : OUTCOME_DAMAGED;
}

static uint16_t cluster_at(uint32_t offset)
{
    return offset == 0 ? 0 : (uint16_t)(FIRST_CLUSTER + (offset - CLUSTERS_AT) / CLUSTER_SIZE);
}

/* Each of these makes a part of the catalogue right, and returns whether it was so already. */

static bool set_link(uint8_t *catalogue, uint16_t cluster, uint16_t next)
{
    uint8_t *link = catalogue + cluster * sizeof next;
    bool was_right = load_le16(link) == next;

    for (unsigned copy = 0; copy < TABLE_COPIES; copy++)
        store_le16(link + copy * TABLE_SIZE, next);
    return was_right;
}

static bool set_chain(uint8_t *catalogue, const struct file *file)
{
    uint16_t last = cluster_at(file->offset + MAX(file->size, 1u) - 1);
    bool was_right = true;

    for (uint16_t cluster = cluster_at(file->offset); cluster <= last; cluster++)
        was_right &= set_link(catalogue, cluster, cluster == last ? END_OF_CHAIN : cluster + 1);
    return was_right;
}

static bool set_entry(uint8_t *catalogue, const struct file *file, size_t index)
{
    struct entry *entry = (struct entry *)(catalogue + file->directory - CATALOGUE_AT) + index;
    bool was_right = memcmp(entry->name, file->name, NAME_SIZE) == 0 && entry->cluster == cluster_at(file->offset) &&
                     entry->size == file->size;

    *entry = (struct entry){
        .attributes = file->attributes,
        .date = DATE_2026_01_01,
        .cluster = cluster_at(file->offset),
        .size = file->size,
    };
    memcpy(entry->name, file->name, NAME_SIZE);
    return was_right;
}

static bool set_files(uint8_t *catalogue)
{
    bool were_right = true;
    size_t index = 0;

    for (const struct file *file = files; file < files + ARRAY_SIZE(files); file++) {
        index = file > files && file->directory == file[-1].directory ? index + 1 : 0;
        were_right &= set_entry(catalogue, file, index);
        if (file->offset != 0)
            were_right &= set_chain(catalogue, file);
    }
    return were_right;
}

static bool write_catalogue(struct volume *volume, uint64_t start)
{
    uint8_t *catalogue = memset(volume->scratch, 0, CATALOGUE_SIZE);

    set_link(catalogue, 0, 0xff00 | MEDIA_FIXED);
    set_link(catalogue, 1, END_OF_CHAIN);
    set_files(catalogue);
    bytes_copy(catalogue + NOTICE_AT - CATALOGUE_AT, BYTES_OF(NOTICE));
    return blocks_put(volume, start + CATALOGUE_AT, BYTES(catalogue, CATALOGUE_SIZE));
}

/* Firmware may have added files of its own. They stay unless ours are out of place. */
bool esp_ensure(struct volume *volume, uint64_t start)
{
    struct boot_sector sector = make_boot_sector(volume, start);
    enum outcome outcome = esp_recognise(volume, start);

    if (outcome == OUTCOME_DAMAGED)
        return write_catalogue(volume, start) && blocks_put(volume, start, BYTES(&sector, sizeof sector));
    return outcome == OUTCOME_OK && volume_read_disk(volume, start + CATALOGUE_AT, volume->scratch, CATALOGUE_SIZE) &&
           (set_files(volume->scratch) || write_catalogue(volume, start));
}
