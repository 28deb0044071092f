/* backup_steps DISK: has the store make one backup, and prints how many microseconds each of its turns took. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "config/schema.h"
#include "linux/store_files.h"
#include "store/offline.h"

static struct instant now(struct store_files *files)
{
    system_read_clocks(&files->system);
    return files->system.env.now;
}

static void wake_nobody(struct store_host *host)
{
    (void)host;
}

static int64_t newest_backup_time(const struct store *store)
{
    struct store_description description;

    store_describe(store, &description);
    return MAX(description.backups[0].unix_time_s, description.backups[1].unix_time_s);
}

/* Nothing else is asked of the store, so once it has opened its database, its turns are the backup's steps. */
static bool time_steps(struct store_files *files, struct store *store)
{
    static struct channel from_broker;
    static struct channel to_broker;
    static struct config config;
    int64_t before = newest_backup_time(store);
    bool is_entered = false;
    struct instant due;

    config_fill_defaults(&config_schema, &config);
    config.storage.backup_interval_s = 1;
    config.storage.scrub_kib_per_s = 0;
    store_attach(store, &config, &from_broker, &to_broker);
    due = store_turn(store);

    /* One step follows that which enters the backup: it writes the superblock's other copy. */
    while (!is_entered && due.us != NEVER.us) {
        struct instant start;

        is_entered = newest_backup_time(store) != before;
        usleep((useconds_t)instant_us_between(now(files), due));
        start = now(files);
        due = store_turn(store);
        printf("%" PRIu64 "\n", instant_us_between(start, now(files)));
    }
    return is_entered;
}

int main(int argc, char **argv)
{
    static struct store_files files;
    char text[KIB] = "";
    struct writer error = writer_of(text, sizeof text);
    struct store *store = NULL;
    bool timed;

    system_init(&files.system, NULL);
    files.system.log.level = LOG_WARNING;
    if (argc == 2 && store_files_open(&files, argv[1], true, &error)) {
        files.host.wake_broker = wake_nobody;
        store = store_open(&files.host, STORE_READ_WRITE, &error);
    }
    if (!store) {
        fprintf(stderr, "%s\n", argc == 2 ? writer_string(&error) : "usage: backup_steps DISK");
        return 1;
    }
    timed = time_steps(&files, store);
    store_close(store);
    store_files_close(&files);
    return timed ? 0 : 1;
}
