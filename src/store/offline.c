#include "store/offline.h"

#include "store/access.h"
#include "store/internal.h"
#include "store/layout.h"

static bool explain_unless(struct store *store, bool done, struct writer *error)
{
    if (!done)
        volume_explain(&store->volume, error);
    return done;
}

static bool is_writable(struct store *store)
{
    return store->volume.writable || volume_fail(&store->volume, "it was opened only for reading");
}

static bool has_no_database(const struct store *store)
{
    return store->volume.super.database_state == DATABASE_ABSENT;
}

static enum outcome open_once(struct store *store)
{
    return database_is_open(&store->database) ? OUTCOME_OK : database_open(&store->database);
}

/* A ring that goes round at the moment cannot yet use the slots that the disk has gained. */
static uint64_t telemetry_room(const struct superblock *super)
{
    const struct superblock_ring *ring = &super->ring;
    uint32_t slots =
        ring->first_slot + ring->count <= ring->wrap ? super->stripes * super->telemetry_shares : ring->wrap;

    return (uint64_t)(slots - ring->count) * super->chunk_size;
}

void store_describe(const struct store *store, struct store_description *out)
{
    const struct volume *volume = &store->volume;
    const struct superblock *super = &volume->super;

    *out = (struct store_description){
        .format_version = super->version,
        .generation = super->generation,
        .created_unix_time_s = super->created_unix_time_s,
        .sector_size = volume->disk->sector_size,
        .block_size = super->block_size,
        .chunk_size = super->chunk_size,
        .telemetry_shares = super->telemetry_shares,
        .disk_size = volume->disk_size,
        .partition_offset = volume->partition_offset,
        .partition_size = volume->partition_size,
        .database_capacity = volume_size(volume, REGION_DATABASE),
        .telemetry_capacity = volume_size(volume, REGION_TELEMETRY),
        .telemetry_used = telemetry_used_bytes(&store->telemetry),
        .telemetry_room = telemetry_room(super),
    };
    memcpy(out->id, super->id, sizeof out->id);
    for (unsigned slot = 0; slot < STORE_BACKUPS; slot++) {
        const struct superblock_backup *backup = &super->backups[slot];

        out->backups[slot] = (struct store_backup){backup->unix_time_s, backup->commits, (uint32_t)backup->pages};
    }
}

bool store_measure(struct store *store, uint64_t *database_used, struct writer *error)
{
    bool done = (has_no_database(store) && !store->volume.writable) || open_once(store) == OUTCOME_OK;

    *database_used = database_used_bytes(&store->database);
    return explain_unless(store, done, error);
}

/* The region alone lists every damaged page. Its first says how many the last checkpoint left there. */
static void report_all(struct volume *volume)
{
    uint32_t page_size = volume->super.block_size;
    uint64_t before = volume->damage_found;
    char first_problem[PROBLEM_SIZE];
    uint64_t pages = 1;

    memcpy(first_problem, volume->problem, sizeof first_problem);
    if (volume_read_pages(volume, REGION_DATABASE, 0, volume->scratch, page_size) == OUTCOME_OK)
        pages = MIN(load_be32(volume->scratch + SQLITE_HEADER_PAGE_COUNT),
                    volume_size(volume, REGION_DATABASE) / page_size);
    volume_check_pages(volume, REGION_DATABASE, 0, pages);
    if (volume->damage_found == before) {
        volume_fail(volume, "%s", first_problem);
        volume_report_damage(volume);
    }
}

/* The worker reads each page from the WAL or the database, whichever has it, and stops at the first that fails. */
static void verify_database(struct store *store)
{
    struct database *database = &store->database;
    struct volume *volume = &store->volume;
    enum outcome outcome = open_once(store);

    if (outcome == OUTCOME_OK) {
        database_has_all_commits(database);
        outcome = database_export(database, NULL);
    }
    if (outcome == OUTCOME_OK)
        outcome = supervisor_run(&database->supervisor, JOB_CHECK, 0, 0);
    if (outcome != OUTCOME_OK)
        report_all(volume);
}

uint64_t store_verify(struct store *store)
{
    struct volume *volume = &store->volume;
    uint64_t before = volume->damage_found;

    layout_check(volume);
    store_check_access(store);
    store_walk_audit(store, NULL, NULL);
    if (!has_no_database(store))
        verify_database(store);
    for (unsigned slot = 0; slot < STORE_BACKUPS; slot++)
        volume_check_pages(volume, backup_region(slot), 0, volume->super.backups[slot].pages);
    store_walk_telemetry(store, NULL, NULL);
    return volume->damage_found - before;
}

bool store_grow(struct store *store, struct writer *error)
{
    store->database.is_open = false;
    return explain_unless(store, is_writable(store) && layout_maintain(&store->volume), error);
}

bool store_export(struct store *store, struct store_file *file, struct writer *error)
{
    enum outcome outcome;

    if (has_no_database(store))
        return explain_unless(store, database_export_empty(&store->database, file) == OUTCOME_OK, error);
    outcome = open_once(store);
    if (outcome == OUTCOME_OK)
        outcome = database_export(&store->database, file);
    return explain_unless(store, outcome == OUTCOME_OK, error);
}

bool store_import(struct store *store, struct store_file *file, struct writer *error)
{
    enum outcome outcome = is_writable(store) ? database_import(&store->database, file) : OUTCOME_IO_ERROR;

    if (outcome == OUTCOME_FULL)
        volume_fail(&store->volume, "the rows do not fit in its database of %llu MiB; use a larger disk",
                    (unsigned long long)(volume_size(&store->volume, REGION_DATABASE) / MIB));
    else if (outcome == OUTCOME_DAMAGED || outcome == OUTCOME_NEWER)
        volume_fail(&store->volume, "nothing was imported. In the file, %s", store->volume.problem);
    return explain_unless(store, outcome == OUTCOME_OK, error);
}

uint64_t store_walk_telemetry(struct store *store, bool (*visit)(void *context, const struct telemetry *record),
                              void *context)
{
    uint64_t before = store->volume.damage_found;
    uint32_t index = 0;

    while (index < store->volume.super.ring.count && telemetry_read_segment(&store->telemetry, index, visit, context))
        index++;
    return store->volume.damage_found - before;
}

bool store_append_telemetry(struct store *store, const struct telemetry *record, struct writer *error)
{
    size_t size = telemetry_size(record);
    struct writer out = writer_of(size <= ROW_SIZE_MAX ? heap_alloc(store->env->heap, size) : NULL, size);
    bool done = out.data ? is_writable(store) : volume_fail(&store->volume, "there is no room for a telemetry record");

    if (done) {
        telemetry_write(&out, record);
        done = telemetry_append(&store->telemetry, writer_bytes(&out));
        if (!done)
            telemetry_rewind(&store->telemetry);
    }
    heap_free(store->env->heap, out.data);
    return explain_unless(store, done, error);
}

bool store_flush_telemetry(struct store *store, struct writer *error)
{
    struct telemetry_log *log = &store->telemetry;
    bool done = telemetry_write_batch(log) && volume_flush(&store->volume);

    if (done)
        telemetry_settle(log);
    telemetry_rewind(log);
    return explain_unless(store, done && telemetry_vouch(log), error);
}
