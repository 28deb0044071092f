/* What the store does between commits, one short step at a time and each in its turn. */
#include "base/date.h"
#include "store/internal.h"
#include "store/layout.h"

#define CHECKPOINT_SIZE      (16 * MIB)
#define POLL_INTERVAL_S      1
#define RETRY_INTERVAL_S     60
#define SETTLE_INTERVAL_S    10
#define FIRST_BACKUP_DELAY_S 60
#define BACKUP_PAUSE_MS      1
#define SCRUB_DELAY_S        60
#define SCRUB_INTERVAL_S     SECONDS_PER_DAY

static const struct report *report_of(const struct store *store)
{
    return &store->database.supervisor.report;
}

static void again_in_us(struct store *store, enum chore chore, uint64_t us)
{
    store->chores_due[chore] = instant_plus_us(store->env->now, us);
}

static void again_in_s(struct store *store, enum chore chore, uint64_t s)
{
    again_in_us(store, chore, s * US_PER_S);
}

static bool wal_is_long(const struct store *store)
{
    uint64_t size = (uint64_t)report_of(store)->wal_pages * store->volume.super.block_size;

    return size >= MIN(volume_size(&store->volume, REGION_WAL) / 4, CHECKPOINT_SIZE);
}

static enum outcome checkpoint(struct store *store)
{
    return database_checkpoint(&store->database);
}

void chores_grow(struct store *store)
{
    struct volume *volume = &store->volume;
    uint32_t stripes = volume->super.stripes;

    if (!layout_maintain(volume)) {
        log_warning(store->env->log, "store: %s cannot be grown or mended now: %s", volume->disk->name,
                    volume->problem);
        again_in_s(store, CHORE_GROW, RETRY_INTERVAL_S);
    } else if (volume->super.stripes > stripes) {
        log_info(store->env->log, "store: %s has grown to %llu MiB", volume->disk->name,
                 (unsigned long long)(volume->disk_size / MIB));
        store->database.is_open = false;
        store->may_fit_now = true;
    }
}

static enum outcome watch_size(struct store *store)
{
    struct volume *volume = &store->volume;
    bool has_room = volume->disk->size(volume->disk) > volume->disk_size ||
                    superblock_stripes_in(&volume->super, volume->partition_size) > volume->super.stripes;

    again_in_s(store, CHORE_GROW, POLL_INTERVAL_S);
    if (has_room)
        chores_grow(store);
    return OUTCOME_OK;
}

static bool is_purging(const struct store *store)
{
    return report_of(store)->purging;
}

static enum outcome sweep(struct store *store)
{
    enum outcome outcome = commit_sweep(store);

    if (outcome != OUTCOME_FULL)
        return outcome;
    again_in_s(store, CHORE_SWEEP, POLL_INTERVAL_S);
    return checkpoint(store);
}

static bool is_unsettled(const struct store *store)
{
    return store->volume.commits != store->volume.super.commits;
}

enum outcome chores_settle(struct store *store)
{
    again_in_s(store, CHORE_SETTLE, SETTLE_INTERVAL_S);
    return io_outcome(!is_unsettled(store) || volume_save(&store->volume, store->volume.super));
}

static const struct superblock_backup *newest_backup(const struct store *store)
{
    return &store->volume.super.backups[store->volume.super.newest_backup];
}

static bool needs_backup(const struct store *store)
{
    bool has_changed = newest_backup(store)->pages == 0 || newest_backup(store)->commits != store->volume.commits;

    /* Restoring a backup of nothing would only hide the loss of everything. */
    bool is_worth_keeping = store->volume.commits > 0 && store->volume.super.database_state != DATABASE_SUSPECT;

    return database_is_backing_up(&store->database) ||
           (store->config->storage.backup_interval_s > 0 && has_changed && is_worth_keeping);
}

static enum outcome back_up(struct store *store)
{
    enum outcome outcome = database_back_up(&store->database);

    if (outcome == OUTCOME_IO_ERROR || outcome == OUTCOME_FAILED)
        again_in_s(store, CHORE_BACKUP, RETRY_INTERVAL_S);
    else if (database_is_backing_up(&store->database))
        again_in_us(store, CHORE_BACKUP, BACKUP_PAUSE_MS * US_PER_MS);
    else
        again_in_s(store, CHORE_BACKUP, store->config->storage.backup_interval_s);

    /* What is not damaged can still be served. */
    if (outcome == OUTCOME_DAMAGED) {
        database_suspect(&store->database);
        return OUTCOME_OK;
    }
    return outcome;
}

static bool has_retention(const struct store *store)
{
    const struct config_telemetry *config = &store->config->telemetry;

    return store->volume.super.ring.count > 0 && (config->max_age_s > 0 || config->max_size_mib > 0);
}

static bool oldest_has_expired(struct store *store)
{
    const struct config_telemetry *config = &store->config->telemetry;

    if (config->max_size_mib > 0 && store->volume.super.ring.count > 1 &&
        telemetry_used_bytes(&store->telemetry) / MIB > config->max_size_mib)
        return true;
    return config->max_age_s > 0 &&
           telemetry_oldest_is_before(&store->telemetry, (store->env->unix_time_s - config->max_age_s) * MS_PER_S);
}

static enum outcome expire(struct store *store)
{
    uint32_t mib_per_s = store->config->storage.discard_mib_per_s;

    again_in_s(store, CHORE_EXPIRE, POLL_INTERVAL_S);
    if (!oldest_has_expired(store))
        return OUTCOME_OK;
    again_in_us(store, CHORE_EXPIRE, mib_per_s > 0 ? store->volume.super.chunk_size / MIB * US_PER_S / mib_per_s : 0);
    return io_outcome(telemetry_drop_oldest(&store->telemetry, mib_per_s > 0));
}

static bool scrubs(const struct store *store)
{
    return store->config->storage.scrub_kib_per_s > 0;
}

static enum outcome scrub(struct store *store)
{
    uint64_t size = scrub_step(store);

    if (size > 0)
        again_in_us(store, CHORE_SCRUB, size / KIB * US_PER_S / store->config->storage.scrub_kib_per_s);
    else
        again_in_s(store, CHORE_SCRUB, SCRUB_INTERVAL_S);
    return OUTCOME_OK;
}

static const struct {
    bool (*is_wanted)(const struct store *store); /* NULL: always */
    enum outcome (*step)(struct store *store);
} chores[CHORE_COUNT] = {
    [CHORE_CHECKPOINT] = {wal_is_long, checkpoint},
    [CHORE_GROW] = {NULL, watch_size},
    [CHORE_SWEEP] = {is_purging, sweep},
    [CHORE_SETTLE] = {is_unsettled, chores_settle},
    [CHORE_BACKUP] = {needs_backup, back_up},
    [CHORE_EXPIRE] = {has_retention, expire},
    [CHORE_SCRUB] = {scrubs, scrub},
};

static struct instant due(const struct store *store, enum chore chore)
{
    return !chores[chore].is_wanted || chores[chore].is_wanted(store) ? store->chores_due[chore] : NEVER;
}

void chores_start(struct store *store)
{
    uint64_t interval_s = store->config->storage.backup_interval_s;
    uint64_t age_s = (uint64_t)store->env->unix_time_s - (uint64_t)newest_backup(store)->unix_time_s;
    uint64_t left_s = interval_s - MIN(age_s, interval_s);

    again_in_s(store, CHORE_BACKUP, MAX(left_s, MIN(interval_s, (uint64_t)FIRST_BACKUP_DELAY_S)));
    again_in_s(store, CHORE_SETTLE, SETTLE_INTERVAL_S);
    again_in_s(store, CHORE_SCRUB, SCRUB_DELAY_S);
}

struct instant chores_deadline(const struct store *store)
{
    struct instant deadline = NEVER;

    for (enum chore chore = 0; chore < CHORE_COUNT; chore++)
        deadline = instant_earlier(deadline, due(store, chore));
    return deadline;
}

enum outcome chores_run(struct store *store)
{
    for (unsigned i = 0; i < CHORE_COUNT; i++) {
        enum chore chore = store->next_chore;

        store->next_chore = (chore + 1) % CHORE_COUNT;
        if (instant_reached(due(store, chore), store->env->now))
            return chores[chore].step(store);
    }
    return OUTCOME_OK;
}
