#include "tool/disk.h"

#include <errno.h>
#include <unistd.h>

#include "base/text.h"

#define DEFAULT_SECTOR_SIZE 512
#define UNIT_BITS           10
#define SIZE_BITS_MAX       50
#define MAGIC_SIZE_MAX      8
#define UNCHANGED           "The disk was not changed."

/* Disks as hypervisors keep them, by the names that qemu-img has for them. */
static const struct {
    const char *name;
    const char *magic;
} containers[] = {{"qcow2", "QFI\xfb"}, {"vmdk", "KDMV"}, {"vhdx", "vhdxfile"}};

static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};

struct sqlite_file {
    struct store_file file;
    int fd;
    int failure; /* an errno */
};

static void log_complaint(struct log *log, enum log_level level, struct bytes line)
{
    (void)log;
    tool_complain("keelmq: %s%.*s", level == LOG_WARNING ? "warning: " : "", BYTES_ARG(line));
}

static const char *take_error(struct offline_disk *disk)
{
    const char *text = writer_string(&disk->error);

    disk->error = writer_of(disk->error_text, sizeof disk->error_text);
    return text;
}

bool disk_refuse(struct offline_disk *disk, const char *what, const char *remedy)
{
    return tool_refuse(remedy, "cannot %s: %s.", what, take_error(disk));
}

/* `name` is what messages call it. */
static bool open_files(struct offline_disk *disk, const char *path, const char *name, bool writable)
{
    *disk = (struct offline_disk){.path = name, .error = writer_of(disk->error_text, sizeof disk->error_text)};
    system_init(&disk->files.system, NULL);
    disk->files.system.log = (struct log){log_complaint, LOG_WARNING};
    if (!store_files_open(&disk->files, path, writable, &disk->error))
        return tool_refuse("Name a raw disk that you may use, and that no broker is running on.", "%s.",
                           take_error(disk));
    disk->files.file.disk.name = name;
    return true;
}

static bool check_raw(struct tool *tool, struct offline_disk *disk)
{
    uint8_t start[MAGIC_SIZE_MAX];
    ssize_t size = pread(disk->files.file.descriptor, start, sizeof start, 0);

    for (size_t i = 0; i < ARRAY_SIZE(containers) && size > 0; i++) {
        if (bytes_start_with(BYTES(start, (size_t)size), bytes_from_string(containers[i].magic)))
            return tool_refuse(tool_format(tool, "Convert it: qemu-img convert -f %s -O raw %s disk.raw",
                                           containers[i].name, tool_quote(tool, disk->path)),
                               "%s is a %s file, and this command takes a raw disk.", disk->path, containers[i].name);
    }
    return true;
}

static bool open_store(struct tool *tool, struct offline_disk *disk, enum store_mode mode)
{
    if (check_raw(tool, disk)) {
        disk->store = store_open(&disk->files.host, mode, &disk->error);
        if (!disk->store)
            tool_refuse(UNCHANGED, "%s.", take_error(disk));
    }
    if (disk->store)
        store_describe(disk->store, &disk->description);
    else
        store_files_close(&disk->files);
    return disk->store != NULL;
}

bool disk_open(struct tool *tool, struct offline_disk *disk, const char *path, enum store_mode mode)
{
    return open_files(disk, path, path, mode != STORE_READ_ONLY) && open_store(tool, disk, mode);
}

bool disk_open_draft(struct tool *tool, struct offline_disk *disk, const struct draft *draft, enum store_mode mode)
{
    return open_files(disk, draft->working_path, draft->path, mode != STORE_READ_ONLY) && open_store(tool, disk, mode);
}

bool disk_format_draft(const struct draft *draft, struct disk_shape shape)
{
    struct offline_disk disk;
    bool formatted;

    if (ftruncate(draft->fd, (off_t)shape.size) != 0)
        return files_refuse_write(draft->path);
    if (!open_files(&disk, draft->working_path, draft->path, true))
        return false;
    disk.files.file.disk.sector_size = shape.sector_size;
    formatted = store_format(&disk.files.host, shape.telemetry_shares, &disk.error) ||
                disk_refuse(&disk, "format the new disk", "Check that its folder has room, or choose another size.");
    store_files_close(&disk.files);
    return formatted;
}

void disk_close(struct offline_disk *disk)
{
    store_close(disk->store);
    store_files_close(&disk->files);
}

static bool read_sqlite(struct store_file *file, uint64_t offset, void *to, size_t size)
{
    return pread(CONTAINER_OF(file, struct sqlite_file, file)->fd, to, size, (off_t)offset) == (ssize_t)size;
}

static bool write_sqlite(struct store_file *file, uint64_t offset, const void *from, size_t size)
{
    struct sqlite_file *sqlite = CONTAINER_OF(file, struct sqlite_file, file);

    if (lseek(sqlite->fd, (off_t)offset, SEEK_SET) < 0 || !files_write_all(sqlite->fd, BYTES(from, size)))
        sqlite->failure = errno;
    return sqlite->failure == 0;
}

bool disk_export_database(struct offline_disk *disk, const struct draft *draft)
{
    struct sqlite_file sqlite = {{.write = write_sqlite}, draft->fd, 0};

    if (store_export(disk->store, &sqlite.file, &disk->error))
        return true;
    errno = sqlite.failure;
    if (sqlite.failure)
        return files_refuse_write(draft->path);
    return disk_refuse(disk, "read the database",
                       "`keelmq disk verify` finds damage, and a broker restores a damaged database from its backup.");
}

bool disk_import_database(struct offline_disk *disk, int fd, const char *what, const char *remedy)
{
    struct sqlite_file sqlite = {{.read = read_sqlite, .size = (uint64_t)MAX(lseek(fd, 0, SEEK_END), (off_t)0)}, fd, 0};

    return store_import(disk->store, &sqlite.file, &disk->error) || disk_refuse(disk, what, remedy);
}

/* As qemu-img has them, "G" is "GiB". "GB" could mean either, so it is not taken. */
static bool parse_size(const char *text, uint64_t *size)
{
    struct bytes digits = BYTES(text, strspn(text, "0123456789"));
    struct bytes unit = text_trim(bytes_from_string(text + digits.size));

    for (unsigned power = 2; power * UNIT_BITS < SIZE_BITS_MAX; power++) {
        unsigned bits = power * UNIT_BITS;

        if ((text_equal_ignoring_case(unit, BYTES(units[power], 1)) ||
             text_equal_ignoring_case(unit, bytes_from_string(units[power]))) &&
            text_parse_number(digits, 10, UINT64_C(1) << (SIZE_BITS_MAX - bits), size)) {
            *size <<= bits;
            return true;
        }
    }
    return false;
}

enum exit_code disk_size_flag(struct tool *tool, uint64_t *size)
{
    const char *text = tool_flag(tool, FLAG_SIZE, NULL);

    *size = 0;
    if (text && !parse_size(text, size))
        return command_misused(tool, "--size takes a whole number and M, G or T, such as 512M or 20G, not `%s`.", text);
    if (text && *size < STORE_DISK_SIZE_MIN)
        return command_misused(tool, "a disk has at least %s.", disk_size_text(tool, STORE_DISK_SIZE_MIN));
    return EXIT_DONE;
}

struct disk_shape disk_shape_flags(struct tool *tool, uint64_t size)
{
    return (struct disk_shape){size, tool_flag_number(tool, FLAG_SECTOR_SIZE, DEFAULT_SECTOR_SIZE),
                               tool_flag_number(tool, FLAG_TELEMETRY_SHARES, STORE_TELEMETRY_SHARES_DEFAULT)};
}

const char *disk_size_text(struct tool *tool, uint64_t size)
{
    unsigned power = size > 0 ? (unsigned)(63 - __builtin_clzll(size)) / UNIT_BITS : 0;
    uint64_t unit = UINT64_C(1) << (power * UNIT_BITS);

    return tool_format(tool, "%.*f %s", size % unit == 0 ? 0 : 1, (double)size / (double)unit, units[power]);
}
