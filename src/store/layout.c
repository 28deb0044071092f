#include "store/layout.h"

#include "base/text.h"
#include "store/gpt.h"

#define BOOT_PARTITION_SIZE (40 * MIB)
#define TAIL_SIZE           MIB /* at the end of the disk, for the second partition table */

/* The first write of a format puts a mark here, and the last erases it. Nothing is stored in between. */
#define MARK_OFFSET (512 * KIB)
#define MARK        "KeelMQ is formatting this disk. Nothing on it is of value yet.\n"

/* Beside its first and last MiB, a disk is read at so many places to tell that it is blank. */
#define SAMPLES 128

static const uint8_t bios_type[GPT_GUID_SIZE] = "Hah!IdontNeedEFI";
static const uint8_t efi_type[GPT_GUID_SIZE] = {0x28, 0x73, 0x2a, 0xc1, 0x1f, 0xf8, 0xd2, 0x11,
                                                0xba, 0x4b, 0x00, 0xa0, 0xc9, 0x3e, 0xc9, 0x3b};
static const uint8_t data_type[GPT_GUID_SIZE] = {0x6c, 0x65, 0x65, 0x6b, 0x71, 0x6d, 0x3e, 0x4d,
                                                 0x9a, 0x57, 0xd1, 0x0b, 0x7c, 0x42, 0xe8, 0x15};

/* What people attach by mistake. */
static const struct {
    size_t offset;
    const char *signature;
    const char *what;
} strangers[] = {
    {0, "QFI\xfb", "a qcow2 image, and not a raw one"},
    {0, "SQLite format 3", "an SQLite file"},
    {0, "LUKS", "an encrypted volume"},
    {0, "XFSB", "an XFS file system"},
    {32769, "CD001", "an ISO image"},
    {512, "EFI PART", "a partition table that is damaged, or is for sectors of 512 bytes"},
    {4096, "EFI PART", "a partition table that is damaged, or is for sectors of 4096 bytes"},
    {1080, "\x53\xef", "an ext2, ext3 or ext4 file system"},
    {510, "\x55\xaa", "a boot sector or an MBR partition table"},
};

static struct gpt_entry *find_data_partition(struct gpt *gpt)
{
    for (struct gpt_entry *entry = gpt->entries; entry < gpt->entries + GPT_ENTRIES; entry++) {
        if (memcmp(entry->type, data_type, sizeof data_type) == 0)
            return entry;
    }
    return NULL;
}

/* OUTCOME_DAMAGED if it is not all zeros. */
static enum outcome expect_zeros(struct volume *volume, uint64_t start, uint64_t end)
{
    for (uint64_t offset = start; offset < end; offset += SCRATCH_SIZE) {
        size_t size = (size_t)MIN(end - offset, SCRATCH_SIZE);

        if (!volume_read_disk(volume, offset, volume->scratch, size))
            return OUTCOME_IO_ERROR;
        if (volume->scratch[0] != 0 || memcmp(volume->scratch, volume->scratch + 1, size - 1) != 0) {
            volume_fail(volume, "it holds data of an unknown kind, near byte %llu", (unsigned long long)offset);
            return OUTCOME_DAMAGED;
        }
    }
    return OUTCOME_OK;
}

/* The first MiB from `start` on, but for the mark's block, which may be torn. */
static enum outcome expect_empty_gap(struct volume *volume, uint64_t start)
{
    enum outcome outcome = expect_zeros(volume, start, MARK_OFFSET);

    return outcome == OUTCOME_OK ? expect_zeros(volume, MARK_OFFSET + BLOCK_SIZE_MAX, MIB) : outcome;
}

static enum outcome expect_blank(struct volume *volume, uint64_t size)
{
    enum outcome outcome = expect_empty_gap(volume, 0);
    uint64_t step = MAX(ALIGN_DOWN(size / SAMPLES, MIB), MIB);

    if (outcome == OUTCOME_OK)
        outcome = expect_zeros(volume, MAX(size - TAIL_SIZE, MIB), size);

    /* Partitions start on a whole MiB, and mostly early. */
    for (uint64_t at = MIB; outcome == OUTCOME_OK && at + MIB <= size; at += at < SAMPLES * MIB ? MIB : step)
        outcome = expect_zeros(volume, at, at + BLOCK_SIZE_MIN);
    return outcome;
}

static enum outcome expect_torn_format(struct volume *volume)
{
    if (!volume_read_disk(volume, MARK_OFFSET, volume->scratch, BLOCK_SIZE_MIN))
        return OUTCOME_IO_ERROR;
    if (!bytes_start_with(BYTES(volume->scratch, BLOCK_SIZE_MIN), BYTES_OF(MARK)))
        return OUTCOME_DAMAGED;
    return expect_empty_gap(volume, BLOCK_SIZE_MAX);
}

/* Leaves `problem` as it is if the disk is none of them. */
static void name_stranger(struct volume *volume, uint64_t disk_size)
{
    size_t size = (size_t)MIN(disk_size, BLOCK_SIZE_MAX);

    if (size == 0 || !volume_read_disk(volume, 0, volume->scratch, size))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(strangers); i++) {
        struct bytes there = bytes_after(BYTES(volume->scratch, size), strangers[i].offset);

        if (bytes_start_with(there, bytes_from_string(strangers[i].signature))) {
            volume_fail(volume, "it holds %s", strangers[i].what);
            return;
        }
    }
}

/* As the first table does when it is damaged, or is for sectors of the other size. */
static bool names_data_partition(struct volume *volume, uint64_t disk_size)
{
    return disk_size >= MIB && volume_read_disk(volume, 0, volume->scratch, BLOCK_SIZE_MAX) &&
           text_find(BYTES(volume->scratch, BLOCK_SIZE_MAX), BYTES(data_type, sizeof data_type)) < BLOCK_SIZE_MAX;
}

static enum store_finding probe_without_table(struct volume *volume, uint64_t size)
{
    enum outcome outcome = size >= MIB ? expect_blank(volume, size) : OUTCOME_DAMAGED;

    if (size < MIB)
        volume_fail(volume, "it has only %llu bytes", (unsigned long long)size);
    if (outcome == OUTCOME_DAMAGED) {
        name_stranger(volume, size);
        return names_data_partition(volume, size) ? STORE_FOUND_TRACES : STORE_FOUND_FOREIGN;
    }
    if (outcome != OUTCOME_OK)
        return STORE_FOUND_UNREADABLE;
    volume_fail(volume, "it is blank");
    return STORE_FOUND_BLANK;
}

enum store_finding layout_probe(struct volume *volume)
{
    uint64_t size = volume->disk->size(volume->disk);
    struct gpt gpt;
    enum outcome table = gpt_read(&gpt, volume, size);
    enum outcome torn;

    if (table == OUTCOME_IO_ERROR)
        return STORE_FOUND_UNREADABLE;
    if (table == OUTCOME_OK && !find_data_partition(&gpt)) {
        volume_fail(volume, "it has a partition table, but no partition of KeelMQ's");
        return STORE_FOUND_FOREIGN;
    }

    /* Not knowing whether the mark is there, we might serve from a disk that the next boot formats. */
    torn = size >= MIB ? expect_torn_format(volume) : OUTCOME_DAMAGED;
    if (torn == OUTCOME_IO_ERROR)
        return STORE_FOUND_UNREADABLE;
    if (torn == OUTCOME_OK) {
        volume_fail(volume, "its first format was cut short");
        return STORE_FOUND_BLANK;
    }
    return table == OUTCOME_OK ? STORE_FOUND_OURS : probe_without_table(volume, size);
}

/* Returns our entry of the table, or NULL. */
static struct gpt_entry *read_table(struct volume *volume, struct gpt *gpt, uint64_t disk_size)
{
    enum outcome outcome = gpt_read(gpt, volume, disk_size);
    struct gpt_entry *entry = outcome == OUTCOME_OK ? find_data_partition(gpt) : NULL;
    uint64_t sectors = disk_size / volume->disk->sector_size;
    uint64_t margin = 1 + sizeof gpt->entries / volume->disk->sector_size; /* the second table */

    if (!entry) {
        if (outcome != OUTCOME_IO_ERROR)
            volume_fail(volume, "both copies of its partition table are damaged");
        return NULL;
    }
    if (gpt->backup_sector >= sectors) {
        volume_fail(volume, "it has %llu bytes, and its partition table was written for more: it has been cut short",
                    (unsigned long long)disk_size);
        return NULL;
    }
    if (entry->first_sector < MIB / volume->disk->sector_size || entry->last_sector >= gpt->backup_sector ||
        gpt->backup_sector - entry->last_sector < margin || entry->first_sector > entry->last_sector ||
        (entry->last_sector - entry->first_sector) * volume->disk->sector_size < MIB) {
        volume_fail(volume, "its partition table gives impossible bounds for KeelMQ's partition");
        return NULL;
    }
    return entry;
}

static void take_bounds(struct volume *volume, const struct gpt *gpt, const struct gpt_entry *entry)
{
    uint32_t sector_size = volume->disk->sector_size;

    volume->disk_size = (gpt->backup_sector + 1) * sector_size;
    volume->partition_offset = entry->first_sector * sector_size;
    volume->partition_size = (entry->last_sector + 1 - entry->first_sector) * sector_size;
}

/* False unless it has that type, and lies between the first MiB and our own partition. */
static bool take_boot_bounds(const struct volume *volume, const struct gpt_entry *entry, const uint8_t *type,
                             struct disk_extent *out)
{
    uint32_t sector_size = volume->disk->sector_size;

    *out = (struct disk_extent){entry->first_sector * sector_size,
                                (entry->last_sector + 1 - entry->first_sector) * sector_size};
    return memcmp(entry->type, type, GPT_GUID_SIZE) == 0 && entry->first_sector >= MIB / sector_size &&
           entry->first_sector <= entry->last_sector && entry->last_sector < volume->partition_offset / sector_size &&
           out->offset % MIB == 0;
}

bool layout_find_boot(struct volume *volume, struct disk_extent *bios, struct disk_extent *efi)
{
    struct gpt gpt;

    if (!read_table(volume, &gpt, volume->disk->size(volume->disk)))
        return false;
    if (!take_boot_bounds(volume, &gpt.entries[0], bios_type, bios) ||
        !take_boot_bounds(volume, &gpt.entries[1], efi_type, efi) || bios->size < MIB ||
        efi->offset < bios->offset + bios->size || efi->size < BOOT_PARTITION_SIZE)
        return volume_fail(volume, "its two boot partitions have been moved or removed; `keelmq disk migrate` makes a "
                                   "copy that has them");
    return true;
}

static enum superblock_verdict read_superblock(struct volume *volume, unsigned copy, struct superblock *out)
{
    uint64_t offset = volume->partition_offset + copy * SUPERBLOCK_STRIDE;

    if (!volume_read_disk(volume, offset, volume->scratch, SUPERBLOCK_SIZE))
        return SUPERBLOCK_DAMAGED;
    volume_fail(volume, "copy %c of its superblock is damaged, at byte %llu", 'A' + copy, (unsigned long long)offset);
    return superblock_parse(volume->scratch, out);
}

static bool refuse_newer(struct volume *volume, const struct superblock *super)
{
    if (super->version > STORE_FORMAT_VERSION)
        return volume_fail(volume, "its format has version %u, and this release knows version %d; use a newer release",
                           super->version, STORE_FORMAT_VERSION);
    return volume_fail(volume, "it needs features that this release does not know (0x%x); use a newer release",
                       super->required_features);
}

bool layout_open(struct volume *volume)
{
    struct gpt gpt;
    struct gpt_entry *entry = read_table(volume, &gpt, volume->disk->size(volume->disk));
    bool found = false;

    if (!entry)
        return false;
    take_bounds(volume, &gpt, entry);

    for (unsigned copy = 0; copy < SUPERBLOCK_COPIES; copy++) {
        struct superblock super;
        enum superblock_verdict verdict = read_superblock(volume, copy, &super);

        if (verdict == SUPERBLOCK_NEWER)
            return refuse_newer(volume, &super);
        if (verdict == SUPERBLOCK_SOUND && (!found || super.generation > volume->super.generation)) {
            volume->super = super;
            volume->stale_copy = copy ^ 1;
            found = true;
        }
    }
    if (!found)
        return volume_fail(volume, "both copies of its superblock are damaged or unreadable, from byte %llu on",
                           (unsigned long long)volume->partition_offset);
    if (superblock_stripes_in(&volume->super, volume->partition_size) < volume->super.stripes)
        return volume_fail(volume, "its partition has been made smaller than the data in it");

    volume->commits = volume->super.commits;

    /* What we read may be only in a cache, if it was a process that ended and not the power. */
    volume->unflushed = volume->writable;
    return true;
}

static uint32_t choose_chunk_size(const struct volume *volume)
{
    uint32_t optimal = volume->disk->optimal_io_size;
    uint64_t largest = MIN(volume->disk_size / (STORE_DISK_SIZE_MIN / MIB), CHUNK_SIZE_MAX);

    for (uint32_t size = MIB; optimal > 0 && size <= largest; size += MIB) {
        if (size % optimal == 0)
            return size;
    }
    return MIB;
}

static uint64_t round_down(uint64_t value, uint32_t unit)
{
    return value - value % unit;
}

static bool write_mark(struct volume *volume, struct bytes mark)
{
    memset(volume->scratch, 0, volume->super.block_size);
    bytes_copy(volume->scratch, mark);
    return volume_write_disk(volume, MARK_OFFSET, volume->scratch, volume->super.block_size) && volume_flush(volume);
}

/* A torn write leaves garbage, so neither the mark nor the zeros around it are written if they are there. */
static bool begin_format(struct volume *volume)
{
    enum outcome outcome = expect_torn_format(volume);

    if (outcome != OUTCOME_DAMAGED)
        return outcome == OUTCOME_OK;
    outcome = expect_empty_gap(volume, BLOCK_SIZE_MAX);
    if (outcome == OUTCOME_DAMAGED)
        outcome = io_outcome(volume_zero_disk(volume, 0, MIB) && volume_flush(volume));
    return outcome == OUTCOME_OK && write_mark(volume, BYTES_OF(MARK));
}

/* So that nothing that was here before is taken for boot code, a file system or reserved state. */
static bool erase_beginnings(struct volume *volume)
{
    uint32_t chunk_size = volume->super.chunk_size;
    bool done = volume_zero_disk(volume, 0, BLOCK_SIZE_MAX) && volume_zero_disk(volume, chunk_size, BLOCK_SIZE_MAX) &&
                volume_zero_disk(volume, 2 * chunk_size, BLOCK_SIZE_MAX);

    for (unsigned chunk = 1; done && chunk < FIXED_CHUNKS; chunk += 2)
        done = volume_zero_disk(volume, volume->partition_offset + chunk * chunk_size, BLOCK_SIZE_MAX);
    return done;
}

bool layout_format(struct volume *volume, unsigned telemetry_shares)
{
    struct superblock *super = &volume->super;
    struct env *env = volume->host->env;
    uint32_t chunk_size;
    uint64_t boot_size;
    struct gpt gpt;

    volume->disk_size = volume->disk->size(volume->disk);
    if (volume->disk_size < STORE_DISK_SIZE_MIN)
        return volume_fail(volume, "it has %llu MiB, and KeelMQ needs at least %llu",
                           (unsigned long long)(volume->disk_size / MIB),
                           (unsigned long long)(STORE_DISK_SIZE_MIN / MIB));
    if (telemetry_shares < 1 || telemetry_shares > STORE_TELEMETRY_SHARES_MAX)
        return volume_fail(volume, "telemetry can have from 1 to %d shares", STORE_TELEMETRY_SHARES_MAX);
    if (volume->disk->physical_size > BLOCK_SIZE_MAX)
        return volume_fail(volume, "its physical blocks are larger than %zu KiB", BLOCK_SIZE_MAX / KIB);

    chunk_size = choose_chunk_size(volume);
    boot_size = round_down(BOOT_PARTITION_SIZE + chunk_size - 1, chunk_size);
    volume->partition_offset = 2 * chunk_size + boot_size;
    volume->partition_size = round_down(volume->disk_size - TAIL_SIZE, chunk_size) - volume->partition_offset;
    *super = (struct superblock){
        .version = STORE_FORMAT_VERSION,
        .created_unix_time_s = env->unix_time_s,
        .block_size = MAX(volume->disk->physical_size, (uint32_t)BLOCK_SIZE_MIN),
        .chunk_size = chunk_size,
        .telemetry_shares = telemetry_shares,
    };
    super->stripes = superblock_stripes_in(super, volume->partition_size);
    super->ring.wrap = super->stripes * telemetry_shares;
    random_fill(env->random, super->id, sizeof super->id);

    gpt_init(&gpt, volume);
    gpt_add(&gpt, volume, bios_type, "BIOS boot", chunk_size, chunk_size);
    gpt_add(&gpt, volume, efi_type, "EFI system", 2 * chunk_size, boot_size);
    gpt_add(&gpt, volume, data_type, "KeelMQ", volume->partition_offset, volume->partition_size);

    return begin_format(volume) && erase_beginnings(volume) && volume_save(volume, *super) &&
           gpt_write_backup(&gpt, volume) && gpt_write_primary(&gpt, volume) && write_mark(volume, NO_BYTES);
}

static bool is_last(const struct gpt *gpt, const struct gpt_entry *ours)
{
    for (const struct gpt_entry *entry = gpt->entries; entry < gpt->entries + GPT_ENTRIES; entry++) {
        if (gpt_entry_is_used(entry) && entry->last_sector > ours->last_sector)
            return false;
    }
    return true;
}

static bool maintain_table(struct volume *volume)
{
    uint32_t sector_size = volume->disk->sector_size;
    uint64_t size = volume->disk->size(volume->disk);
    struct gpt gpt;
    struct gpt_entry *entry = read_table(volume, &gpt, size);
    uint64_t last_sector;

    if (!entry)
        return false;
    if (entry->first_sector * sector_size != volume->partition_offset)
        return volume_fail(volume, "its partition has been moved while in use");
    if ((!gpt.backup_is_sound && !gpt_write_backup(&gpt, volume)) ||
        (!gpt.primary_is_sound && !gpt_write_primary(&gpt, volume)))
        return false;

    /* The backup goes first: should the primary be torn, the end of the disk is where it is looked for. */
    last_sector = round_down(size - TAIL_SIZE, volume->super.chunk_size) / sector_size - 1;
    if (gpt.backup_sector < size / sector_size - 1 || (entry->last_sector < last_sector && is_last(&gpt, entry))) {
        gpt.backup_sector = size / sector_size - 1;
        if (is_last(&gpt, entry))
            entry->last_sector = MAX(entry->last_sector, last_sector);
        if (!gpt_write_backup(&gpt, volume) || !gpt_write_primary(&gpt, volume))
            return false;
    }
    take_bounds(volume, &gpt, entry);
    return true;
}

bool layout_maintain(struct volume *volume)
{
    struct superblock next = volume->super;
    bool must_save = false;

    if (!volume_flush(volume) || !maintain_table(volume))
        return false;

    for (unsigned copy = 0; copy < SUPERBLOCK_COPIES; copy++) {
        struct superblock found;
        bool is_sound = read_superblock(volume, copy, &found) == SUPERBLOCK_SOUND;

        if (!is_sound)
            volume->stale_copy = copy;
        must_save |= !is_sound || found.generation != next.generation;
    }
    next.stripes = MAX(next.stripes, superblock_stripes_in(&next, volume->partition_size));
    return (!must_save && next.stripes == volume->super.stripes) || volume_save(volume, next);
}

bool layout_check(struct volume *volume)
{
    uint64_t before = volume->damage_found;
    struct superblock super;
    struct gpt gpt;

    if (!read_table(volume, &gpt, volume->disk->size(volume->disk))) {
        volume_report_damage(volume);
    } else if (!gpt.primary_is_sound || !gpt.backup_is_sound) {
        volume_fail(volume, "the partition table at the %s of the disk is damaged",
                    gpt.primary_is_sound ? "end" : "start");
        volume_report_damage(volume);
    }
    for (unsigned copy = 0; copy < SUPERBLOCK_COPIES; copy++) {
        if (read_superblock(volume, copy, &super) != SUPERBLOCK_SOUND)
            volume_report_damage(volume);
    }
    return volume->damage_found == before;
}
