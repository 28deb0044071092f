/* `keelmq disk import`. A file is known by what it starts with, and not by its name. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "image/encoding.h"
#include "tool/disk.h"
#include "tool/disk_records.h"

#define SQLITE_MAGIC                 "SQLite format 3\0"
#define SQLITE_APPLICATION_ID_OFFSET 68
#define APPLICATION_ID               "KEEL"

#define SNIFF_SIZE    512
#define FRAMING_SIZE  32 /* more than the log adds to a record */
#define EXPORT_WRITES "It takes what `keelmq disk export` writes: a SQLite file, JSON Lines or CSV."

struct input_file {
    const char *path;
    int fd;
    struct bytes contents; /* mapped */
};

struct import {
    struct offline_disk *disk;
    bool appends; /* the first pass only checks and counts */
    uint64_t records;
    uint64_t size;
    size_t largest_size;
};

/* Returns NULL, or why it could not. */
static const char *map_input(struct input_file *input)
{
    struct stat status;
    void *memory;

    if (input->fd < 0 || fstat(input->fd, &status) != 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return "It is not a regular file";
    if (status.st_size == 0)
        return NULL;
    memory = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, input->fd, 0);
    if (memory == MAP_FAILED)
        return strerror(errno);
    input->contents = BYTES(memory, (size_t)status.st_size);
    return NULL;
}

/* While SQLite has one of these beside a database, the database alone is old or half-changed. */
static bool check_settled(struct tool *tool, const char *path)
{
    static const char *const suffixes[] = {"-wal", "-journal"};

    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        struct stat status;

        if (stat(tool_format(tool, "%s%s", path, suffixes[i]), &status) == 0 && status.st_size > 0)
            return tool_refuse(tool_format(tool,
                                           "Close what has it open, and run: sqlite3 %s 'PRAGMA journal_mode = DELETE'",
                                           tool_quote(tool, path)),
                               "%s has unfinished changes in %s%s.", path, path, suffixes[i]);
    }
    return true;
}

/* The store would refuse it too, but only after giving up its older backup to make room. */
static bool check_ours(const struct input_file *input)
{
    return bytes_start_with(bytes_after(input->contents, SQLITE_APPLICATION_ID_OFFSET), BYTES_OF(APPLICATION_ID)) ||
           tool_refuse("Start from a file that `keelmq disk export` wrote. Note that sqlite3's .dump leaves out the "
                       "application id.",
                       "%s is a SQLite file, but not a database of KeelMQ's.", input->path);
}

/* It only reads, since a disk that may be written gets a database as soon as it is asked about one. */
static bool check_unused(struct tool *tool, const char *path)
{
    struct offline_disk disk;
    uint64_t used = 0;
    bool is_unused;

    if (!disk_open(tool, &disk, path, STORE_READ_ONLY))
        return false;
    is_unused = store_measure(disk.store, &used, &disk.error) && used == 0;
    disk_close(&disk);
    return is_unused || tool_refuse("Add --replace to give it up, or import into a disk from `keelmq disk create`.",
                                    "%s already holds a database.", path);
}

static bool import_database(struct tool *tool, const char *path, const struct input_file *input)
{
    struct offline_disk disk;
    bool imported;

    if (!check_settled(tool, input->path) || !check_ours(input) ||
        (!tool_has_flag(tool, FLAG_REPLACE) && !check_unused(tool, path)) ||
        !disk_open(tool, &disk, path, STORE_READ_WRITE))
        return false;
    imported = disk_import_database(&disk, input->fd, tool_format(tool, "import %s", input->path),
                                    "Remove the cause, and try again.");
    if (imported)
        printf("%s: the database is now that of %s.\n", path, input->path);
    disk_close(&disk);
    return imported;
}

static bool take_record(struct import *import, struct telemetry record)
{
    struct bytes rest = record.part;

    import->records++;
    do {
        record.part = bytes_first(rest, ROW_PART_SIZE);
        if (import->appends && !store_append_telemetry(import->disk->store, &record, &import->disk->error))
            return disk_refuse(import->disk, "write the telemetry log", "Some of the records may be in it.");
        import->size += FRAMING_SIZE + telemetry_size(&record);
        import->largest_size = MAX(import->largest_size, FRAMING_SIZE + telemetry_size(&record));
        record.part_offset += (uint32_t)record.part.size;
        rest = bytes_after(rest, ROW_PART_SIZE);
    } while (rest.size > 0);
    return true;
}

static bool read_records(struct import *import, struct record_source source, const struct record_format *format)
{
    if (format->read_header && !format->read_header(&source))
        return false;
    while (source.rest.size > 0) {
        struct telemetry record;

        source.record_offset = source.text.size - source.rest.size;
        source.fields.present = 0;
        if (!format->read(&source))
            return false;
        if (source.fields.present && (!record_from_fields(&source, &record) || !take_record(import, record)))
            return false;
    }
    return true;
}

/* A full log would drop its oldest records. None spans two segments, so the end of each may stay empty. */
static bool check_room(struct tool *tool, const struct import *import)
{
    const struct store_description *layout = &import->disk->description;
    uint64_t filled_size = layout->chunk_size - layout->block_size - import->largest_size;
    uint64_t needed = (import->size + filled_size - 1) / filled_size * layout->chunk_size;
    uint64_t room = layout->telemetry_room;

    if (needed <= room)
        return true;
    return tool_refuse("Nothing was imported. Make room with `keelmq disk grow` or `migrate`.",
                       "the records need %s, and the telemetry log of %s has %s free.", disk_size_text(tool, needed),
                       import->disk->path, disk_size_text(tool, room));
}

static bool import_telemetry(struct tool *tool, struct offline_disk *disk, const struct input_file *input)
{
    struct record_source source = {tool, input->path, .text = encoding_to_utf8(&tool->arena, input->contents)};
    struct import checking = {.disk = disk};
    struct import writing = {.disk = disk, .appends = true};
    const struct record_format *format;
    struct bytes start;
    sigset_t signals;
    bool written;

    if (bytes_start_with(source.text, BYTES_OF(UTF8_BYTE_ORDER_MARK)))
        source.text = bytes_after(source.text, strlen(UTF8_BYTE_ORDER_MARK));
    source.rest = source.text;
    start = text_trim(source.text);
    format = start.size == 0 || start.data[0] == '{' ? &jsonl_format : &csv_format;
    if (bytes_contain(bytes_first(start, SNIFF_SIZE), '\0') || bytes_start_with(start, BYTES_OF("[")))
        return tool_refuse(EXPORT_WRITES, "%s is %s, which `disk import` does not read.", input->path,
                           start.data[0] == '[' ? "a JSON array" : "some other binary file");
    if (tool_has_flag(tool, FLAG_REPLACE))
        return tool_refuse("Telemetry is added to the log. Leave --replace out.",
                           "--replace is for a database, and %s is none.", input->path);
    if (!read_records(&checking, source, format) || !check_room(tool, &checking))
        return false;

    signals = files_hold_signals();
    written = read_records(&writing, source, format) &&
              (store_flush_telemetry(disk->store, &disk->error) ||
               disk_refuse(disk, "write the telemetry log", "Some of the records may be in it."));
    sigprocmask(SIG_SETMASK, &signals, NULL);
    if (written)
        printf("%s: added %" PRIu64 " telemetry record%s.\n", disk->path, writing.records, plural(writing.records));
    return written;
}

enum exit_code disk_import_run(struct tool *tool)
{
    const char *path = tool_flag(tool, FLAG_INPUT, "");
    struct input_file input = {path, .fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    const char *failure = map_input(&input);
    struct offline_disk disk;
    bool imported = false;

    if (failure) {
        tool_refuse("Name a file that `keelmq disk export` wrote.", "cannot read %s: %s.", path, failure);
    } else if (bytes_start_with(input.contents, BYTES_OF(SQLITE_MAGIC))) {
        imported = import_database(tool, tool->invocation.operand, &input);
    } else if (disk_open(tool, &disk, tool->invocation.operand, STORE_READ_WRITE)) {
        imported = import_telemetry(tool, &disk, &input);
        disk_close(&disk);
    }
    if (input.contents.size > 0)
        munmap((void *)input.contents.data, input.contents.size);
    if (input.fd >= 0)
        close(input.fd);
    return imported ? EXIT_DONE : EXIT_FAILED;
}
