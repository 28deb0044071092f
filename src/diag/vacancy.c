#include "diag/vacancy.h"

#include "store/gpt.h"

#define UNREADABLE "it cannot be read"
#define UNSOUND    "it has no sound GPT"

#define BLANK_STEP (256 * KIB)

/* UEFI 2.10, tables 5.3 and 5.5 */
#define MBR_OTHER_RECORDS      462
#define MBR_OTHER_RECORDS_SIZE 48
#define HEADER_FIRST_USABLE    40
#define HEADER_LAST_USABLE     48
#define HEADER_ENTRIES         72

/* ECMA-119, 8.1 */
#define VOLUME_DESCRIPTOR (32 * KIB)
#define ISO_SIGNATURE     "CD001"

struct span {
    uint64_t first; /* sectors */
    uint64_t end;
};

bool vacancy_is_blank(struct bytes bytes)
{
    uint8_t seen = 0;

    for (size_t i = 0; i < bytes.size; i++)
        seen |= bytes.data[i];
    return seen == 0;
}

static const char *presume_blank(struct volume *volume, uint64_t size, struct vacancy *vacancy)
{
    for (uint64_t done = 0; done < 2 * MIB; done += BLANK_STEP) {
        if (!volume_read_disk(volume, done < MIB ? done : size - 2 * MIB + done, volume->scratch, BLANK_STEP))
            return UNREADABLE;
        if (!vacancy_is_blank(BYTES(volume->scratch, BLANK_STEP)))
            return UNSOUND;
    }
    *vacancy = (struct vacancy){MIB, ALIGN_DOWN(size, MIB) - 2 * MIB, .is_presumed = true};
    return NULL;
}

/* A hybrid MBR, or an ISO, may use space that the GPT does not know of. */
static const char *check_sole_table(struct volume *volume)
{
    uint8_t *start = volume->scratch;

    if (!volume_read_disk(volume, 0, start, 2 * VOLUME_DESCRIPTOR))
        return UNREADABLE;
    if (!vacancy_is_blank(BYTES(start + MBR_OTHER_RECORDS, MBR_OTHER_RECORDS_SIZE)))
        return "it has MBR partitions too";
    return memcmp(start + VOLUME_DESCRIPTOR + 1, ISO_SIGNATURE, strlen(ISO_SIGNATURE)) == 0 ? "it holds an ISO" : NULL;
}

/* Narrows `usable` to what one header allows, whose own entries must lie outside. */
static const char *heed_header(struct volume *volume, uint64_t sector, struct span *usable)
{
    uint32_t sector_size = volume->disk->sector_size;
    uint64_t entries;
    uint64_t last;

    if (!volume_read_disk(volume, sector * sector_size, volume->scratch, sector_size))
        return UNREADABLE;
    entries = load_le64(volume->scratch + HEADER_ENTRIES);
    last = load_le64(volume->scratch + HEADER_LAST_USABLE);
    usable->first = MAX(usable->first, load_le64(volume->scratch + HEADER_FIRST_USABLE));
    if (last >= usable->end)
        last = usable->end - 1;
    usable->end = last + 1;
    if (entries < usable->end && entries + GPT_ENTRIES * sizeof(struct gpt_entry) / sector_size > usable->first)
        return UNSOUND;
    return NULL;
}

/* The gap that starts at `first`. It is empty if that is in a partition. */
static struct span gap_from(const struct gpt *gpt, struct span usable, uint64_t first)
{
    struct span gap = {MAX(first, usable.first), usable.end};

    for (const struct gpt_entry *entry = gpt->entries; entry < gpt->entries + gpt->entry_count; entry++) {
        if (gpt_entry_is_used(entry) && entry->last_sector >= gap.first)
            gap.end = MIN(gap.end, entry->first_sector);
    }
    return gap;
}

static void consider(struct vacancy *best, struct span gap, uint32_t sector_size)
{
    if (gap.first >= gap.end)
        return;

    uint64_t start = ALIGN_UP(gap.first * sector_size, MIB);
    uint64_t end = ALIGN_DOWN(gap.end * sector_size, MIB);

    if (end > start && end - start > best->size)
        *best = (struct vacancy){.offset = start, .size = end - start};
}

static const char *find_gap(struct volume *volume, const struct gpt *gpt, struct vacancy *vacancy)
{
    uint32_t sector_size = volume->disk->sector_size;
    struct span usable = {MIB / sector_size, gpt->backup_sector};
    const char *problem = gpt->primary_is_sound && gpt->backup_is_sound ? check_sole_table(volume) : UNSOUND;

    problem = problem ?: heed_header(volume, 1, &usable);
    problem = problem ?: heed_header(volume, gpt->backup_sector, &usable);
    if (problem)
        return problem;

    consider(vacancy, gap_from(gpt, usable, usable.first), sector_size);
    for (const struct gpt_entry *entry = gpt->entries; entry < gpt->entries + gpt->entry_count; entry++) {
        if (!gpt_entry_is_used(entry))
            continue;
        if (entry->first_sector > entry->last_sector || entry->last_sector >= gpt->backup_sector)
            return UNSOUND;
        consider(vacancy, gap_from(gpt, usable, entry->last_sector + 1), sector_size);
    }
    return vacancy->size > 0 ? NULL : "it has no unallocated space";
}

static const char *survey(struct volume *volume, struct vacancy *vacancy)
{
    uint64_t size = volume->disk->size(volume->disk);
    struct gpt gpt;

    if (size < 3 * MIB)
        return "it is too small";
    switch (gpt_read(&gpt, volume, size)) {
    case OUTCOME_OK:
        return find_gap(volume, &gpt, vacancy);
    case OUTCOME_IO_ERROR:
        return UNREADABLE;
    default:
        return presume_blank(volume, size, vacancy);
    }
}

const char *vacancy_find(struct env *env, struct disk *disk, struct vacancy *vacancy)
{
    struct store_host host = {.env = env, .disk = disk};
    struct volume volume;
    const char *problem;

    *vacancy = (struct vacancy){0};
    problem = volume_init(&volume, &host, false) ? survey(&volume, vacancy) : "there is too little memory";
    volume_clear(&volume);
    if (problem)
        *vacancy = (struct vacancy){0};
    return problem;
}
