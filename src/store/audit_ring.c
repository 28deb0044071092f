#include "store/audit_ring.h"

#define FIRST_CHUNK 5

/* What the checksum's key has in place of a region's number. */
#define CHECKSUM_DOMAIN ((enum region)6)

#define READ_TRIES 2
#define RUN_SIZE   (256 * KIB)

struct header {
    uint64_t checksum; /* of the rest of the header, and the entries */
    uint64_t page;
    uint32_t version; /* of this page */
    uint32_t size;    /* of the entries */
};

_Static_assert(sizeof(struct header) + AUDIT_ENTRY_MAX <= BLOCK_SIZE_MIN, "any entry fits a page");

struct page {
    struct header header;
    uint8_t *entries;
    uint64_t last_number;
    uint32_t last_offset;
};

enum finding {
    PAGE_SOUND,
    PAGE_ABSENT,
    PAGE_UNREADABLE
};

static uint32_t slot_count(const struct audit_ring *ring)
{
    return AUDIT_RING_SIZE / ring->volume->super.block_size;
}

static uint32_t slot_of(const struct audit_ring *ring, uint64_t page)
{
    return (uint32_t)(page % slot_count(ring));
}

/* The slot after the newest page's is that page's too. */
static uint64_t oldest_page(const struct audit_ring *ring)
{
    return ring->page_count - MIN(ring->page_count, (uint64_t)slot_count(ring) - 1);
}

static uint32_t latest_slot(const struct audit_ring *ring, uint64_t page)
{
    return slot_of(ring, page + (page + 1 == ring->page_count && ring->newest_is_abroad));
}

static uint64_t position_of(const struct audit_ring *ring, uint32_t slot)
{
    const struct superblock *super = &ring->volume->super;

    return ring->volume->partition_offset + (uint64_t)(FIRST_CHUNK + ring->index) * super->chunk_size +
           (uint64_t)slot * super->block_size;
}

static uint64_t checksum_of(const struct audit_ring *ring, uint32_t slot, const uint8_t *block, uint32_t size)
{
    return superblock_checksum(&ring->volume->super, CHECKSUM_DOMAIN, (uint64_t)ring->index << 32 | slot,
                               bytes_after(BYTES(block, sizeof(struct header) + size), CHECKSUM_SIZE));
}

static bool find_last_entry(struct page *page)
{
    struct reader in = reader_of(BYTES(page->entries, page->header.size));
    struct audit_entry entry;

    for (page->last_number = 0; in.left > 0; page->last_number = entry.number) {
        page->last_offset = page->header.size - (uint32_t)in.left;
        if (!audit_entry_read(&in, &entry) || entry.number <= page->last_number)
            return false;
    }
    return page->last_number > 0;
}

static enum finding parse_slot(const struct audit_ring *ring, uint32_t slot, uint8_t *block, struct page *out)
{
    uint32_t block_size = ring->volume->super.block_size;
    struct header *header = &out->header;

    memcpy(header, block, sizeof *header);
    out->entries = block + sizeof *header;
    if (header->size > block_size - sizeof *header || header->checksum != checksum_of(ring, slot, block, header->size))
        return PAGE_ABSENT;
    return find_last_entry(out) ? PAGE_SOUND : PAGE_ABSENT;
}

static enum finding read_slot(struct audit_ring *ring, uint32_t slot, uint8_t *block, struct page *out)
{
    for (int tries = 0; tries < READ_TRIES; tries++) {
        if (volume_read_disk(ring->volume, position_of(ring, slot), block, ring->volume->super.block_size))
            return parse_slot(ring, slot, block, out);
    }
    return PAGE_UNREADABLE;
}

/* A bad sector must not end the log for good, but a disk that is away must not pass for an empty one. */
static bool disk_is_there(struct audit_ring *ring, uint8_t *spare)
{
    return volume_read_disk(ring->volume, ring->volume->partition_offset, spare, ring->volume->super.block_size);
}

static void report_lost(struct audit_ring *ring, uint64_t page)
{
    ring->last_numbers[slot_of(ring, page)] = 0;
    volume_fail(ring->volume, "the audit log is damaged at byte %llu of the disk",
                (unsigned long long)position_of(ring, latest_slot(ring, page)));
    volume_report_damage(ring->volume);
}

static void consider(struct audit_ring *ring, uint32_t slot, const struct page *page, uint32_t *newest_version)
{
    const struct header *header = &page->header;
    bool is_home = slot_of(ring, header->page) == slot;

    if (is_home)
        ring->last_numbers[slot] = page->last_number;
    if (header->page >= ring->page_count ||
        (header->page + 1 == ring->page_count && header->version > *newest_version)) {
        ring->page_count = header->page + 1;
        ring->newest_is_abroad = !is_home;
        ring->last_number = page->last_number;
        *newest_version = header->version;
    }
}

/* If the run cannot be read at once, its slots are read one by one. */
static bool load_run(struct audit_ring *ring, uint32_t first_slot, uint32_t *newest_version)
{
    struct volume *volume = ring->volume;
    bool is_read = volume_read_disk(volume, position_of(ring, first_slot), volume->scratch, RUN_SIZE);

    for (uint32_t slot = first_slot, at = 0; at < RUN_SIZE; slot++, at += volume->super.block_size) {
        uint8_t *block = volume->scratch + at;
        struct page page;
        enum finding finding = is_read ? parse_slot(ring, slot, block, &page) : read_slot(ring, slot, block, &page);

        if (finding == PAGE_UNREADABLE && !disk_is_there(ring, block))
            return false;
        if (finding == PAGE_SOUND)
            consider(ring, slot, &page, newest_version);
    }
    return true;
}

bool audit_ring_load(struct audit_ring *ring)
{
    struct volume *volume = ring->volume;
    uint32_t newest_version = 0;

    *ring = (struct audit_ring){.volume = volume, .index = ring->index};
    for (uint32_t slot = 0; slot < slot_count(ring); slot += RUN_SIZE / volume->super.block_size) {
        if (!load_run(ring, slot, &newest_version))
            return false;
        volume->host->yield(volume->host);
    }
    if (ring->page_count > 0)
        ring->last_numbers[slot_of(ring, ring->page_count - 1)] = ring->last_number;
    for (uint64_t page = oldest_page(ring); page < ring->page_count; page++) {
        if (ring->last_numbers[slot_of(ring, page)] == 0)
            report_lost(ring, page);
    }
    return true;
}

/* A page that has gone bad is reported once, and is missing from then on. */
static enum finding read_page(struct audit_ring *ring, uint64_t number, uint8_t *block, struct page *out)
{
    enum finding finding;

    if (ring->last_numbers[slot_of(ring, number)] == 0)
        return PAGE_ABSENT;
    finding = read_slot(ring, latest_slot(ring, number), block, out);
    if (finding == PAGE_SOUND && out->header.page == number)
        return PAGE_SOUND;
    if (finding == PAGE_UNREADABLE && !disk_is_there(ring, block))
        return PAGE_UNREADABLE;
    report_lost(ring, number);
    return PAGE_ABSENT;
}

static bool write_slot(struct audit_ring *ring, uint32_t slot, struct page *page)
{
    struct volume *volume = ring->volume;
    uint8_t *block = page->entries - sizeof page->header;

    page->header.version++;
    memset(page->entries + page->header.size, 0, volume->super.block_size - sizeof page->header - page->header.size);
    memcpy(block, &page->header, sizeof page->header);
    store_le64(block, checksum_of(ring, slot, block, page->header.size));
    if (!volume_write_disk(volume, position_of(ring, slot), block, volume->super.block_size) || !volume_flush(volume))
        return false;
    ring->page_count = page->header.page + 1;
    ring->newest_is_abroad = slot != slot_of(ring, page->header.page);
    ring->last_number = page->last_number;
    ring->last_numbers[slot_of(ring, page->header.page)] = page->last_number;
    return true;
}

/* Puts the entry at that offset of the page, as its last. False, with the page as it was, if it does not fit. */
static bool put_entry(const struct audit_ring *ring, struct page *page, uint32_t offset, struct audit_entry entry)
{
    uint8_t room[AUDIT_ENTRY_MAX];
    struct writer encoded = writer_of(room, sizeof room);

    if (offset < page->header.size)
        entry.number = page->last_number;
    audit_entry_write(&encoded, &entry);
    if (sizeof page->header + offset + encoded.size > ring->volume->super.block_size)
        return false;
    memcpy(page->entries + offset, room, encoded.size);
    page->header.size = offset + (uint32_t)encoded.size;
    page->last_number = entry.number;
    return true;
}

/* Where the next version of the newest page goes, or the first of a new one. */
static uint32_t next_slot(const struct audit_ring *ring, const struct page *page)
{
    return slot_of(ring, page->header.page + (page->header.version > 0 && !ring->newest_is_abroad));
}

static bool turn_page(struct audit_ring *ring, struct page *page, bool has_changed)
{
    if (has_changed && !write_slot(ring, next_slot(ring, page), page))
        return false;
    if (ring->newest_is_abroad && !write_slot(ring, next_slot(ring, page), page))
        return false;
    *page = (struct page){.header.page = ring->page_count, .entries = page->entries};
    return true;
}

bool audit_ring_append(struct audit_ring *ring, struct bytes entries, uint64_t number, bool replaces)
{
    uint8_t *block = ring->volume->scratch;
    struct page page;
    enum finding finding = ring->page_count > 0 ? read_page(ring, ring->page_count - 1, block, &page) : PAGE_ABSENT;
    struct reader in = reader_of(entries);
    struct audit_entry entry;

    if (finding == PAGE_UNREADABLE)
        return false;
    if (finding == PAGE_ABSENT)
        page = (struct page){.header.page = ring->page_count, .entries = block + sizeof page.header};
    for (bool has_changed = false; audit_entry_read(&in, &entry); has_changed = true) {
        entry.number = number++;
        if (!put_entry(ring, &page, replaces && !has_changed ? page.last_offset : page.header.size, entry) &&
            !(turn_page(ring, &page, has_changed) && put_entry(ring, &page, 0, entry)))
            return false;
    }
    return write_slot(ring, next_slot(ring, &page), &page);
}

bool audit_ring_read_after(struct audit_ring *ring, uint64_t number, uint8_t *block, struct reader *entries)
{
    *entries = reader_of(NO_BYTES);
    for (uint64_t index = oldest_page(ring); index < ring->page_count; index++) {
        struct page page;
        enum finding finding =
            ring->last_numbers[slot_of(ring, index)] > number ? read_page(ring, index, block, &page) : PAGE_ABSENT;

        if (finding == PAGE_SOUND)
            *entries = reader_of(BYTES(page.entries, page.header.size));
        if (finding != PAGE_ABSENT)
            return finding == PAGE_SOUND;
    }
    return true;
}
