/* Finding, opening and closing a store. */
#include "store/internal.h"
#include "store/layout.h"

enum store_finding store_probe(struct env *env, struct disk *disk)
{
    struct store_host host = {.env = env, .disk = disk};
    struct volume volume;
    enum store_finding finding = volume_init(&volume, &host, false) ? layout_probe(&volume) : STORE_FOUND_UNREADABLE;

    volume_clear(&volume);
    return finding;
}

bool store_format(struct store_host *host, unsigned telemetry_shares, struct writer *error)
{
    struct volume volume;
    bool done = volume_init(&volume, host, true) && layout_format(&volume, telemetry_shares);

    if (!done)
        volume_explain(&volume, error);
    volume_clear(&volume);
    return done;
}

static bool open_volume(struct volume *volume, enum store_mode mode)
{
    struct log *log = volume->host->env->log;
    enum store_finding finding = layout_probe(volume);

    if (finding == STORE_FOUND_BLANK && mode == STORE_SERVE) {
        log_info(log, "store: formatting %s, since %s", volume->disk->name, volume->problem);
        return layout_format(volume, STORE_TELEMETRY_SHARES_DEFAULT);
    }
    if (finding == STORE_FOUND_FOREIGN)
        return volume_fail(volume, "%s. It is left as it is: KeelMQ takes only a blank disk or one of its own",
                           volume->problem);
    if (finding != STORE_FOUND_OURS || !layout_open(volume))
        return false;

    if (volume->writable && volume->disk->physical_size > volume->super.block_size)
        log_warning(log,
                    "store: %s has larger physical blocks than it was formatted for, so a power cut can damage "
                    "it; `keelmq disk migrate` makes a copy that suits them",
                    volume->disk->name);

    /* What can be read is still of use, and a store that serves tries again. */
    if (volume->writable && !layout_maintain(volume))
        log_warning(log, "store: %s: %s", volume->disk->name, volume->problem);
    return true;
}

struct store *store_open(struct store_host *host, enum store_mode mode, struct writer *error)
{
    struct store *store = HEAP_NEW(host->env->heap, struct store);

    if (!store) {
        write_format(error, "%s: there is not enough memory", host->disk->name);
        return NULL;
    }
    store->host = host;
    store->env = host->env;
    store->telemetry.volume = &store->volume;
    database_init(&store->database, &store->volume);
    if (volume_init(&store->volume, host, mode != STORE_READ_ONLY) && open_volume(&store->volume, mode))
        return store;

    volume_explain(&store->volume, error);
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    struct heap *heap = store->env->heap;

    backlog_drop(&store->changes, heap, store->changes.end);
    backlog_drop(&store->records, heap, store->records.end);
    backlog_drop(&store->scans, heap, store->scans.end);
    volume_clear(&store->volume);
    heap_free(heap, store);
}

struct volume *store_volume(struct store *store)
{
    return &store->volume;
}
