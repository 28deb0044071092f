/* What the tool uses, on real files. Python's sqlite3 stands for every ordinary reader and writer. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "linux/disk.h"
#include "tests/unit/store/bed.h"

#define PYTHON "/usr/bin/python3"

static char folder[64];
static char disk_path[80];
static char export_path[80];
static int export_descriptor;

static struct file_disk file;
static struct bed bed;
static char error_text[512];
static struct writer error;

static bool read_export(struct store_file *exported, uint64_t offset, void *to, size_t size)
{
    (void)exported;
    return pread(export_descriptor, to, size, (off_t)offset) == (ssize_t)size;
}

static bool write_export(struct store_file *exported, uint64_t offset, const void *from, size_t size)
{
    (void)exported;
    return pwrite(export_descriptor, from, size, (off_t)offset) == (ssize_t)size;
}

static void assert_said(const char *words)
{
    if (!strstr(writer_string(&error), words))
        fail_msg("\"%s\" lacks \"%s\"", error_text, words);
    error = writer_of(error_text, sizeof error_text);
}

static void begin(uint32_t sector_size)
{
    snprintf(folder, sizeof folder, "/tmp/keelmq-test-XXXXXX");
    require(mkdtemp(folder));
    snprintf(disk_path, sizeof disk_path, "%s/disk", folder);
    snprintf(export_path, sizeof export_path, "%s/export", folder);
    export_descriptor = open(export_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    error = writer_of(error_text, sizeof error_text);

    require(export_descriptor >= 0 && file_disk_create(disk_path, STORE_DISK_SIZE_MIN, &error) &&
            file_disk_open(&file, disk_path, true, &error));
    file.disk.sector_size = sector_size;
    bed_init(&bed, &file.disk, child_sandbox_program());
    require(store_format(&bed.host, STORE_TELEMETRY_SHARES_DEFAULT, &error));
}

static void end(void)
{
    bed_clear(&bed);
    file_disk_close(&file);
    close(export_descriptor);
    require(unlink(disk_path) == 0 && unlink(export_path) == 0 && rmdir(folder) == 0);
}

static void run(char *const *arguments)
{
    int status = -1;
    pid_t child;

    require(posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ) == 0);
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

/* Runs the script on the exported file. The query after it must give a true value. */
static void run_sql(char *script, char *query)
{
    char program[] = "import sqlite3, sys\n"
                     "db = sqlite3.connect(sys.argv[1])\n"
                     "db.executescript(sys.argv[2])\n"
                     "assert db.execute('PRAGMA integrity_check').fetchall() == [('ok',)]\n"
                     "assert db.execute(sys.argv[3]).fetchone()[0]\n"
                     "db.close()\n";

    run((char *[]){PYTHON, "-c", program, export_path, script, query, NULL});
}

static void export(void)
{
    require(bed_open(&bed, STORE_READ_ONLY) &&
            store_export(bed.store, &(struct store_file){.write = write_export}, &error));
}

static bool import(void)
{
    struct store_file source = {.read = read_export, .size = (uint64_t)lseek(export_descriptor, 0, SEEK_END)};

    require(bed_open(&bed, STORE_READ_WRITE));
    return store_import(bed.store, &source, &error);
}

static void add_messages(int count)
{
    require(bed_boot(&bed));
    for (int id = 1; id <= count; id++)
        bed_enqueue(&bed, 1, id, 5000);
    require(bed_commit(&bed));
}

static void assert_messages(uint64_t count)
{
    require(bed_boot(&bed));
    assert_int_equal(bed_count(&bed, TABLE_MESSAGES), count);
    require(bed_open(&bed, STORE_READ_ONLY));
    assert_int_equal(store_verify(bed.store), 0);
}

TEST(an_export_is_an_ordinary_file_that_can_be_edited_and_imported)
{
    begin(512);
    add_messages(400);
    export();
    run_sql("DELETE FROM queue WHERE position > 300; PRAGMA page_size = 1024; VACUUM; PRAGMA journal_mode = WAL;",
            "SELECT count(*) = 300 AND min(topic) = 'a/topic' AND min(length(content)) = 5000 FROM messages");
    assert_true(import());
    assert_messages(300);
    end();
}

TEST(a_disk_that_was_never_used_exports_empty_tables)
{
    uint64_t used = 1;

    begin(512);
    export();
    assert_true(store_measure(bed.store, &used, &error));
    assert_int_equal(store_verify(bed.store), 0);
    run_sql("", "SELECT count(*) = 0 FROM queue");
    end();
}

TEST(an_import_that_fails_leaves_the_database_as_it_was)
{
    static const struct {
        char *script;
        const char *words;
    } cases[] = {
        {"WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT 300) "
         "INSERT INTO parts SELECT 1, i, zeroblob(60000) FROM n",
         "do not fit"},
        {"ALTER TABLE messages RENAME COLUMN topic TO subject", "no such column"},
        {"PRAGMA user_version = 99", "schema has version 99"},
        {"PRAGMA application_id = 0", "not a database of KeelMQ's"},
    };

    begin(512);
    add_messages(3);
    export();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        run_sql(cases[i].script, "SELECT 1");
        assert_false(import());
        assert_said(cases[i].words);
    }
    require(write_export(NULL, 0, "this is text", 12));
    assert_false(import());
    assert_said("not a database");
    assert_messages(3);
    end();
}

static bool write_and_lose_backups(struct disk *disk, uint64_t offset, const void *from, size_t size)
{
    struct store_description description;

    store_describe(bed.store, &description);
    return offset == bed_position(&description, REGION_BACKUP_B, 0) ||
           pwrite(CONTAINER_OF(disk, struct file_disk, disk)->descriptor, from, size, (off_t)offset) == (ssize_t)size;
}

TEST(an_import_that_does_not_read_back_replaces_nothing)
{
    begin(512);
    add_messages(3);
    export();
    file.disk.write = write_and_lose_backups;
    assert_false(import());
    assert_said("backup B is damaged");
    assert_messages(3);
    end();
}

TEST(a_read_past_the_cache_takes_any_sectors_and_any_memory)
{
    const uint64_t size = STORE_DISK_SIZE_MIN + 512;
    const uint64_t offsets[] = {MIB, MIB + 3584, size - 1024};
    uint8_t found[1 + 1024];

    begin(512);
    require(file_disk_extend(&file, size, &error));
    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
        struct bytes pattern = bed_pattern(i, 1024);

        assert_true(file.disk.write(&file.disk, offsets[i], pattern.data, pattern.size));
        assert_true(file.disk.read_uncached(&file.disk, offsets[i], found + 1, pattern.size));
        assert_memory_equal(found + 1, pattern.data, pattern.size);
    }
    assert_false(file.disk.read_uncached(&file.disk, size - 512, found, 1024));
    end();
}

TEST(a_file_keeps_its_sector_size_grows_and_takes_telemetry)
{
    struct telemetry record = {.topic = BYTES_OF("1"), .payload_size = 9, .part = bed_pattern(1, 9)};
    struct store_description description;

    begin(4096);
    file_disk_close(&file);
    require(file_disk_open(&file, disk_path, true, &error) && bed_open(&bed, STORE_READ_WRITE));
    assert_false(file_disk_extend(&file, MIB, &error));
    assert_said("never made smaller");
    assert_true(file_disk_extend(&file, STORE_DISK_SIZE_MIN + 6 * MIB, &error) && store_grow(bed.store, &error));
    assert_true(store_append_telemetry(bed.store, &record, &error) && store_flush_telemetry(bed.store, &error));

    require(bed_open(&bed, STORE_READ_ONLY));
    store_describe(bed.store, &description);
    assert_int_equal(description.sector_size, 4096);
    assert_int_equal(description.database_capacity, 14 * MIB);
    assert_int_equal(bed_walk(&bed).count, 1);
    assert_false(store_grow(bed.store, &error));
    assert_said("only for reading");
    end();
}

TEST(partx_reads_either_partition_table_of_a_grown_disk)
{
    static const uint8_t zeros[512];
    char script[] = "test \"$(partx --raw --noheadings --output START,SECTORS,TYPE \"$0\")\" = \"$1\"";
    char expected[] = "2048 2048 21686148-6449-6e6f-744e-656564454649\n"
                      "4096 81920 c12a7328-f81f-11d2-ba4b-00a0c93ec93b\n"
                      "86016 436224 6b65656c-6d71-4d3e-9a57-d10b7c42e815";

    begin(512);
    require(file_disk_extend(&file, 256 * MIB, &error) && bed_open(&bed, STORE_READ_WRITE));
    run((char *[]){"/bin/sh", "-c", script, disk_path, expected, NULL});
    require(file.disk.write(&file.disk, 512, zeros, sizeof zeros));
    run((char *[]){"/bin/sh", "-c", script, disk_path, expected, NULL});
    end();
}

TEST(a_disk_has_one_user_and_is_never_created_over_a_file)
{
    struct file_disk second;

    begin(512);
    assert_false(file_disk_open(&second, disk_path, false, &error));
    assert_said("another program is using this disk");
    assert_false(file_disk_create(disk_path, STORE_DISK_SIZE_MIN, &error));
    assert_said("exists");
    assert_false(file_disk_open(&second, folder, false, &error));
    assert_said("neither a file nor a block device");
    end();
}

TEST(regions_are_aligned_to_the_optimal_size_of_io)
{
    static struct model_disk model;
    struct store_description description;

    model_disk_init(&model, 1024 * (uint64_t)MIB, 512, 64 * KIB);
    model.disk.optimal_io_size = 768 * KIB;
    bed_init(&bed, &model.disk, child_sandbox_program());
    add_messages(400);
    store_describe(bed.store, &description);
    assert_int_equal(description.chunk_size, 3 * MIB);
    assert_int_equal(description.partition_offset % (3 * MIB), 0);
    assert_int_equal(description.block_size, 64 * KIB);
    assert_messages(400);
    bed_clear(&bed);
    model_disk_clear(&model);
}
