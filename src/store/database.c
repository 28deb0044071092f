#include "store/database.h"

#include "base/date.h"

#define BACKUP_STEP_SIZE       WINDOW_READ_SIZE
#define BACKUP_STEPS_PER_FLUSH 8
#define EXPORT_STEP_PAGES      1024
#define SECONDS_PER_MINUTE     60

void database_init(struct database *database, struct volume *volume)
{
    *database = (struct database){.volume = volume, .supervisor.volume = volume};
}

static enum outcome start_worker(struct database *database)
{
    database->is_open = false;
    database->backup_stage = BACKUP_NONE;
    return supervisor_start(&database->supervisor);
}

static enum outcome save_state(struct volume *volume, enum database_state state)
{
    struct superblock next = volume->super;

    next.database_state = state;
    return io_outcome(volume_save(volume, next));
}

/* The region holds a whole database, to which the WAL does not belong. */
static enum outcome adopt(struct volume *volume, uint64_t commits)
{
    if (!volume_zero_disk(volume, volume_position(volume, REGION_WAL, 0), volume->super.block_size))
        return OUTCOME_IO_ERROR;
    volume->commits = commits;
    return save_state(volume, DATABASE_PRESENT);
}

static enum outcome create(struct database *database, enum copy_target target, enum region region,
                           struct store_file *file)
{
    struct supervisor *supervisor = &database->supervisor;
    enum outcome outcome = start_worker(database);

    if (outcome != OUTCOME_OK)
        return outcome;
    supervisor->copy_target = target;
    supervisor->copy_region = region;
    supervisor->file = file;
    return supervisor_run(supervisor, JOB_CREATE, file && target == COPY_TO_REGION, 0);
}

static enum outcome finish_restore(struct volume *volume)
{
    struct superblock_backup backup = volume->super.backups[volume->super.newest_backup];
    enum region from = backup_region(volume->super.newest_backup);
    uint64_t end = backup.pages * volume->super.block_size;

    for (uint64_t offset = 0; offset < end; offset += SCRATCH_SIZE) {
        size_t size = (size_t)MIN(end - offset, SCRATCH_SIZE);
        enum outcome outcome = volume_read_pages(volume, from, offset, volume->scratch, size);

        if (outcome != OUTCOME_OK)
            return outcome;
        if (!volume_write_pages(volume, REGION_DATABASE, offset, volume->scratch, size))
            return OUTCOME_IO_ERROR;
        volume->host->yield(volume->host);
    }
    return adopt(volume, backup.commits);
}

static void announce_restore(struct volume *volume)
{
    struct env *env = volume->host->env;
    int64_t taken = volume->super.backups[volume->super.newest_backup].unix_time_s;
    uint64_t age_s = taken < env->unix_time_s ? (uint64_t)env->unix_time_s - (uint64_t)taken : 0;
    char date[32];
    struct writer out = writer_of(date, sizeof date);

    write_date(&out, taken);
    log_error(env->log,
              "store: %s: RESTORING the database from its backup of %s, which is %llu min %llu s old. "
              "What was stored since then is LOST.",
              volume->disk->name, writer_string(&out), (unsigned long long)(age_s / SECONDS_PER_MINUTE),
              (unsigned long long)(age_s % SECONDS_PER_MINUTE));
}

/* Gets a whole database into its region, if there is none. */
static enum outcome prepare(struct database *database)
{
    struct volume *volume = database->volume;
    enum database_state state = volume->super.database_state;
    enum outcome outcome;

    if (state == DATABASE_PRESENT || state == DATABASE_SUSPECT)
        return OUTCOME_OK;
    if (!volume->writable) {
        volume_fail(volume, "its database is not whole yet; a broker that starts on it will see to that");
        return OUTCOME_DAMAGED;
    }
    if (state == DATABASE_RESTORING) {
        announce_restore(volume);
        return finish_restore(volume);
    }
    outcome = create(database, COPY_TO_REGION, REGION_DATABASE, NULL);
    return outcome == OUTCOME_OK ? adopt(volume, 0) : outcome;
}

enum outcome database_checkpoint(struct database *database)
{
    enum outcome outcome = supervisor_run(&database->supervisor, JOB_CHECKPOINT, 0, 0);

    if (outcome == OUTCOME_OK)
        database->settled_pages = database->supervisor.report.pages;
    return outcome;
}

enum outcome database_open(struct database *database)
{
    enum outcome outcome = prepare(database);

    if (outcome == OUTCOME_OK)
        outcome = start_worker(database);
    if (outcome == OUTCOME_OK)
        outcome = supervisor_run(&database->supervisor, JOB_OPEN, 0, 0);
    if (outcome == OUTCOME_OK && database->volume->writable)
        outcome = database_checkpoint(database);
    database->is_open = outcome == OUTCOME_OK;
    return outcome;
}

bool database_has_all_commits(struct database *database)
{
    struct volume *volume = database->volume;
    uint64_t commits = database->supervisor.report.commits;

    if (commits >= volume->commits)
        return true;
    volume_fail(volume, "at least %llu commits are LOST: the WAL is damaged, or the disk ignores flushes",
                (unsigned long long)(volume->commits - commits));
    volume_report_damage(volume);
    return false;
}

void database_suspect(struct database *database)
{
    struct volume *volume = database->volume;

    volume_report_damage(volume);
    if (volume->super.database_state == DATABASE_PRESENT && save_state(volume, DATABASE_SUSPECT) != OUTCOME_OK)
        volume_report_damage(volume);
}

static enum outcome open_and_check(struct database *database)
{
    struct volume *volume = database->volume;
    const struct report *report = &database->supervisor.report;
    enum outcome outcome = database_open(database);
    bool is_suspect;

    if (outcome == OUTCOME_DAMAGED)
        volume_report_damage(volume);
    if (outcome == OUTCOME_OK)
        outcome = volume_check_pages(volume, REGION_DATABASE, 0, report->pages);
    if (outcome != OUTCOME_OK)
        return outcome;

    is_suspect = !database_has_all_commits(database) || volume->super.database_state == DATABASE_SUSPECT;
    if (is_suspect && report->commits < volume->super.backups[volume->super.newest_backup].commits)
        return OUTCOME_DAMAGED;
    if (is_suspect)
        outcome = supervisor_run(&database->supervisor, JOB_CHECK, 0, 0);
    if (outcome == OUTCOME_DAMAGED)
        volume_report_damage(volume);
    if (outcome != OUTCOME_OK)
        return outcome;

    volume->commits = report->commits;
    return is_suspect ? save_state(volume, DATABASE_PRESENT) : OUTCOME_OK;
}

/* Nothing is overwritten before a backup is known to be sound. */
static enum outcome begin_restore(struct volume *volume)
{
    struct superblock next = volume->super;

    for (unsigned tried = 0; tried < STORE_BACKUPS; tried++) {
        struct superblock_backup *backup = &next.backups[next.newest_backup];
        enum outcome outcome = volume_check_pages(volume, backup_region(next.newest_backup), 0, backup->pages);

        if (outcome == OUTCOME_IO_ERROR)
            return outcome;
        if (outcome == OUTCOME_OK && backup->pages > 0) {
            next.database_state = DATABASE_RESTORING;
            return io_outcome(volume_save(volume, next));
        }
        *backup = (struct superblock_backup){0};
        next.newest_backup ^= 1;
    }
    volume_fail(volume, "the database is damaged and has no sound backup; `keelmq disk import` can replace it");
    return OUTCOME_DAMAGED;
}

enum outcome database_boot(struct database *database)
{
    enum outcome outcome = open_and_check(database);

    if (outcome == OUTCOME_DAMAGED) {
        outcome = begin_restore(database->volume);
        if (outcome == OUTCOME_OK)
            outcome = open_and_check(database);
    }
    database->is_open = outcome == OUTCOME_OK;
    return outcome;
}

/* It is saved even if it seems to change nothing: a save that failed may have left the slot valid on the disk. */
static struct superblock without_backup(const struct volume *volume, unsigned slot)
{
    struct superblock next = volume->super;

    next.backups[slot] = (struct superblock_backup){0};
    next.newest_backup = slot ^ 1;
    return next;
}

bool database_forget_backup(struct database *database, unsigned slot)
{
    return volume_save(database->volume, without_backup(database->volume, slot));
}

static unsigned spare_slot(const struct volume *volume)
{
    return volume->super.newest_backup ^ 1;
}

static struct superblock_backup copy_just_made(const struct database *database)
{
    const struct report *report = &database->supervisor.report;

    return (struct superblock_backup){database->volume->host->env->unix_time_s, report->commits, report->pages};
}

static struct superblock with_new_backup(const struct volume *volume, struct superblock_backup backup)
{
    struct superblock next = volume->super;

    next.newest_backup = spare_slot(volume);
    next.backups[next.newest_backup] = backup;
    return next;
}

static enum outcome copy_some(struct database *database)
{
    struct supervisor *supervisor = &database->supervisor;
    struct volume *volume = database->volume;
    enum outcome outcome;

    supervisor->copy_target = COPY_TO_REGION;
    supervisor->copy_region = backup_region(spare_slot(volume));
    outcome = supervisor_run(supervisor, JOB_COPY, BACKUP_STEP_SIZE / volume->super.block_size, 0);

    /* The next flush, which may be a commit's, then has less to wait for. */
    if (volume->disk->begin_writeback)
        volume->disk->begin_writeback(volume->disk);
    database->unflushed_steps++;

    if (outcome != OUTCOME_OK || !supervisor->report.more) {
        supervisor->copy_target = COPY_TO_NONE;
        database->copied = copy_just_made(database);
        database->backup_stage = BACKUP_ENTER;
    }
    return outcome;
}

static enum outcome step_backup(struct database *database)
{
    struct volume *volume = database->volume;

    switch (database->backup_stage) {
    case BACKUP_NONE:
        database->backup_stage = BACKUP_MIRROR_DROP;
        return io_outcome(volume_save_once(volume, without_backup(volume, spare_slot(volume))));
    case BACKUP_MIRROR_DROP:
        database->backup_stage = BACKUP_COPY;
        return io_outcome(volume_mirror(volume));
    case BACKUP_COPY:
        /* While there are commits, their flushes do. */
        if (!volume->unflushed)
            database->unflushed_steps = 0;
        return database->unflushed_steps < BACKUP_STEPS_PER_FLUSH ? copy_some(database)
                                                                  : io_outcome(volume_flush(volume));
    case BACKUP_ENTER:
        if (volume->super.database_state == DATABASE_SUSPECT) { /* The copy may have the same damage. */
            database->backup_stage = BACKUP_NONE;
            return OUTCOME_OK;
        }
        if (volume->unflushed)
            return io_outcome(volume_flush(volume));
        database->backup_stage = BACKUP_MIRROR_ENTRY;
        return io_outcome(volume_save_once(volume, with_new_backup(volume, database->copied)));
    default:
        database->backup_stage = BACKUP_NONE;
        return io_outcome(volume_mirror(volume));
    }
}

enum outcome database_back_up(struct database *database)
{
    enum outcome outcome = step_backup(database);

    if (outcome != OUTCOME_OK)
        database->backup_stage = BACKUP_NONE;
    return outcome;
}

enum outcome database_export(struct database *database, struct store_file *file)
{
    struct supervisor *supervisor = &database->supervisor;
    uint32_t steps_left = supervisor->report.pages / EXPORT_STEP_PAGES + 1;
    enum outcome outcome;

    supervisor->copy_target = file ? COPY_TO_FILE : COPY_TO_NOWHERE;
    supervisor->file = file;
    do {
        outcome = supervisor_run(supervisor, JOB_COPY, EXPORT_STEP_PAGES, 0);
    } while (outcome == OUTCOME_OK && supervisor->report.more && --steps_left > 0);
    supervisor->copy_target = COPY_TO_NONE;

    if (steps_left > 0)
        return outcome;
    volume_fail(database->volume, "the worker copies without end");
    return OUTCOME_FAILED;
}

enum outcome database_export_empty(struct database *database, struct store_file *file)
{
    return create(database, COPY_TO_FILE, REGION_DATABASE, file);
}

/* The new database is made as a backup, and then restored. */
enum outcome database_import(struct database *database, struct store_file *file)
{
    struct volume *volume = database->volume;
    unsigned slot = spare_slot(volume);
    enum outcome outcome = io_outcome(database_forget_backup(database, slot));
    struct superblock next;

    if (outcome == OUTCOME_OK)
        outcome = create(database, COPY_TO_REGION, backup_region(slot), file);
    if (outcome != OUTCOME_OK)
        return outcome;

    /* From here on there is no other database. */
    if (volume_check_pages(volume, backup_region(slot), 0, database->supervisor.report.pages) != OUTCOME_OK)
        return OUTCOME_IO_ERROR;

    next = with_new_backup(volume, copy_just_made(database));
    next.backups[slot ^ 1] = (struct superblock_backup){0};
    next.database_state = DATABASE_RESTORING;
    return volume_save(volume, next) ? finish_restore(volume) : OUTCOME_IO_ERROR;
}
