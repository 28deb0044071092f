/* The scrubber: one pass rereads each region in turn, then the access state, audit log, GPT and superblock. */
#include "store/access.h"
#include "store/internal.h"
#include "store/layout.h"

#define STEP_SIZE (256 * KIB)

static uint64_t pages_in_use(const struct store *store, enum region region)
{
    uint32_t wal_pages = store->database.supervisor.report.wal_pages;

    if (region == REGION_DATABASE)
        return store->database.settled_pages;
    if (region == REGION_WAL)
        return wal_pages > 0 ? wal_pages + 1 : 0;
    return store->volume.super.backups[region - REGION_BACKUP_A].pages;
}

/* While the database is sound, so can a new backup be. */
static void replace_backup(struct store *store, unsigned slot)
{
    if (!database_forget_backup(&store->database, slot))
        volume_report_damage(&store->volume);
    store->chores_due[CHORE_BACKUP] = store->env->now;
}

static uint64_t scrub_pages(struct store *store)
{
    struct scrub *scrub = &store->scrub;
    uint32_t page_size = store->volume.super.block_size;
    uint64_t pages = pages_in_use(store, scrub->region);
    uint64_t count = MIN(pages - MIN(scrub->next, pages), STEP_SIZE / page_size);

    if (volume_check_pages(&store->volume, scrub->region, scrub->next, count) != OUTCOME_OK &&
        scrub->region >= REGION_BACKUP_A && !database_is_backing_up(&store->database))
        replace_backup(store, scrub->region - REGION_BACKUP_A);
    scrub->next += count;
    return count * page_size;
}

static uint64_t scrub_telemetry(struct store *store)
{
    const struct superblock_ring *ring = &store->volume.super.ring;
    uint64_t index = MAX(store->scrub.next, ring->first_sequence) - ring->first_sequence;

    if (index >= ring->count)
        return 0;
    telemetry_read_segment(&store->telemetry, (uint32_t)index, NULL, NULL);
    store->scrub.next = ring->first_sequence + index + 1;
    return store->volume.super.chunk_size;
}

static uint64_t scrub_some(struct store *store)
{
    struct scrub *scrub = &store->scrub;

    for (; scrub->region < REGION_COUNT; *scrub = (struct scrub){.region = scrub->region + 1}) {
        uint64_t size = scrub->region == REGION_TELEMETRY ? scrub_telemetry(store) : scrub_pages(store);

        if (size > 0)
            return size;
    }
    store_check_access(store);
    store_walk_audit(store, NULL, NULL);
    if (!layout_check(&store->volume))
        chores_grow(store);
    *scrub = (struct scrub){0};
    return 0;
}

uint64_t scrub_step(struct store *store)
{
    uint64_t size;

    store->volume.reads_uncached = true;
    size = scrub_some(store);
    store->volume.reads_uncached = false;
    return size;
}
