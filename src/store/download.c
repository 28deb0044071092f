#include "store/download.h"

#include "store/internal.h"
#include "store/requests.h"

/* A backup is given up when the worker restarts, as it does when the disk has grown. */
#define ATTEMPTS_MAX 3

#define HOLD_S 60

_Static_assert(DOWNLOAD_PIECE_SIZE % BLOCK_SIZE_MAX == 0, "a piece is whole pages");

static uint64_t size_of(const struct superblock *super, unsigned slot)
{
    return super->backups[slot].pages * super->block_size;
}

static bool begin_backup(struct store *store, struct download *download)
{
    if (store->has_failed || store->is_failing)
        return volume_fail(&store->volume, "the store is not working; its log says why");
    if (database_is_backing_up(&store->database) || !database_is_open(&store->database))
        return true;
    if (download->attempts++ == ATTEMPTS_MAX)
        return volume_fail(&store->volume, "the database cannot be copied; the log says why");
    store->chores_due[CHORE_BACKUP] = store->env->now;
    return database_back_up(&store->database) == OUTCOME_OK;
}

enum call_result download_answer_prepare(struct store *store, struct bytes request, struct writer *reply)
{
    const struct superblock *super = &store->volume.super;
    struct superblock_backup newest = super->backups[super->newest_backup];
    struct download download;

    memcpy(&download, request.data, sizeof download);
    if (!download.is_wanted)
        download = (struct download){.commits = store->volume.commits, .is_wanted = true};
    if (store->has_booted && newest.pages > 0 && newest.commits >= download.commits) {
        download.commits = newest.commits;
        download.size = size_of(super, super->newest_backup);
        download.unix_time_s = newest.unix_time_s;
    } else if (!begin_backup(store, &download)) {
        return requests_fail(store, reply);
    }
    write_bytes(reply, BYTES(&download, sizeof download));
    return CALL_OK;
}

static bool find_slot(const struct superblock *super, const struct download_piece *piece, unsigned *slot)
{
    for (*slot = 0; *slot < STORE_BACKUPS; (*slot)++) {
        if (super->backups[*slot].commits == piece->commits && size_of(super, *slot) == piece->size)
            return piece->offset < piece->size && piece->offset % DOWNLOAD_PIECE_SIZE == 0;
    }
    return false;
}

/* The next backup takes the older one's place. */
static void hold(struct store *store, unsigned slot)
{
    struct instant until = instant_plus_s(store->env->now, HOLD_S);

    if (slot != store->volume.super.newest_backup && instant_reached(store->chores_due[CHORE_BACKUP], until))
        store->chores_due[CHORE_BACKUP] = until;
}

enum call_result download_answer_read(struct store *store, struct bytes request, struct writer *reply)
{
    struct volume *volume = &store->volume;
    struct download_piece piece;
    enum outcome outcome;
    unsigned slot;
    size_t size;

    memcpy(&piece, request.data, sizeof piece);
    if (!find_slot(&volume->super, &piece, &slot)) {
        write_format(reply, "that copy has been replaced by newer ones; start again");
        return CALL_FAILED;
    }
    hold(store, slot);
    size = (size_t)MIN(piece.size - piece.offset, (uint64_t)DOWNLOAD_PIECE_SIZE);
    outcome = volume_read_pages(volume, backup_region(slot), piece.offset, write_room(reply, size), size);
    if (outcome != OUTCOME_DAMAGED)
        return outcome == OUTCOME_OK ? CALL_OK : requests_fail(store, reply);

    /* So that the next download makes a new one. */
    volume_report_damage(volume);
    requests_fail(store, reply);
    if (!database_is_backing_up(&store->database) && !store->has_failed &&
        !database_forget_backup(&store->database, slot))
        volume_report_damage(volume);
    return CALL_FAILED;
}
