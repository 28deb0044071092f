#include "worker/vfs.h"

#include <sqlite3.h>

#include "worker/calls.h"

/* From "Database File Format", section 4.1. */
#define WAL_HEADER_SIZE   32
#define FRAME_HEADER_SIZE 24

#define BLOCK_SIZE_MAX WINDOW_READ_SIZE
#define NAME_SIZE_MAX  32

struct file {
    sqlite3_file base;
    enum worker_file kind;
    uint64_t size;
    uint64_t capacity;
};

/* Where an offset of SQLite's WAL lies: in its header (block 0), or so far into a frame. */
struct wal_place {
    uint64_t block;
    size_t within;
};

static size_t block_size;
static bool recovering;

/* What waits in the window's `write`. */
static struct {
    enum worker_file file;
    uint64_t offset;
    size_t size;
} run;

/* SQLite writes a frame's header just before its page, so the header waits here for it. */
static struct {
    uint64_t block; /* 0: none */
    uint8_t bytes[FRAME_HEADER_SIZE];
} held_header;

static struct {
    bool is_on;
    uint64_t offset;
    size_t size;
    uint8_t pages[WINDOW_READ_SIZE];
} ahead;

void vfs_set_block_size(uint32_t size)
{
    block_size = size;
}

void vfs_set_recovering(bool on)
{
    recovering = on;
}

void vfs_set_reading_ahead(bool on)
{
    ahead.is_on = on;
    ahead.size = 0;
}

static int result_of(enum outcome outcome)
{
    if (outcome == OUTCOME_OK)
        return SQLITE_OK;
    return outcome == OUTCOME_DAMAGED ? SQLITE_IOERR_DATA : SQLITE_IOERR;
}

static int write_run(void)
{
    size_t size = run.size;

    run.size = 0;
    return size > 0 ? result_of(call_write(run.file, run.offset, size)) : SQLITE_OK;
}

/* Finds room for a block at the end of the run. */
static int add_block(enum worker_file file, uint64_t block, uint8_t **room)
{
    uint64_t offset = block * block_size;
    int result = SQLITE_OK;

    if (run.size == 0 || run.file != file || run.offset + run.size != offset || run.size == WINDOW_WRITE_SIZE) {
        result = write_run();
        run.file = file;
        run.offset = offset;
    }
    *room = window->write + run.size;
    if (result == SQLITE_OK)
        run.size += block_size;
    return result;
}

/* Into the window's `read`. */
static int read_block(enum worker_file file, uint64_t block)
{
    uint64_t offset = block * block_size;

    if (run.file == file && offset >= run.offset && offset < run.offset + run.size) {
        memcpy(window->read, window->write + (offset - run.offset), block_size);
        return SQLITE_OK;
    }
    return result_of(call_read(file, offset, block_size));
}

static size_t usable_size(void)
{
    return block_size - PAGE_RESERVED_SIZE;
}

static int add_frame(uint64_t block, const uint8_t *header, const uint8_t *page)
{
    uint8_t *room;
    int result = add_block(FILE_WAL, block, &room);

    memcpy(room, page, usable_size());
    memcpy(room + usable_size(), header, FRAME_HEADER_SIZE);
    return result;
}

/* A header that no page follows belongs to a frame that the open transaction wrote earlier. */
static int release_header(void)
{
    uint64_t block = held_header.block;
    int result;

    if (block == 0)
        return SQLITE_OK;
    held_header.block = 0;
    result = read_block(FILE_WAL, block);
    return result == SQLITE_OK ? add_frame(block, held_header.bytes, window->read) : result;
}

int vfs_drain(void)
{
    int result = release_header();

    return result == SQLITE_OK ? write_run() : result;
}

static struct wal_place wal_place_of(uint64_t offset)
{
    size_t frame_size = FRAME_HEADER_SIZE + block_size;

    if (offset < WAL_HEADER_SIZE)
        return (struct wal_place){0, (size_t)offset};
    offset -= WAL_HEADER_SIZE;
    return (struct wal_place){1 + offset / frame_size, (size_t)(offset % frame_size)};
}

static int read_wal(uint8_t *to, size_t size, uint64_t offset)
{
    static uint8_t frame[FRAME_HEADER_SIZE + BLOCK_SIZE_MAX];
    struct wal_place place = wal_place_of(offset);
    int result = release_header();

    if (result == SQLITE_OK)
        result = read_block(FILE_WAL, place.block);
    if (result == SQLITE_IOERR_DATA && recovering) {
        memset(to, 0, size);
        return SQLITE_OK;
    }
    if (result != SQLITE_OK)
        return result;

    if (place.block == 0) {
        memcpy(frame, window->read, WAL_HEADER_SIZE);
    } else {
        memcpy(frame, window->read + usable_size(), FRAME_HEADER_SIZE);
        memcpy(frame + FRAME_HEADER_SIZE, window->read, usable_size());
    }
    ASSERT(place.within + size <= FRAME_HEADER_SIZE + block_size);
    memcpy(to, frame + place.within, size);
    return SQLITE_OK;
}

static int write_wal_header(const uint8_t *header)
{
    uint8_t *room;
    int result = add_block(FILE_WAL, 0, &room);

    memset(room, 0, block_size);
    memcpy(room, header, WAL_HEADER_SIZE);
    return result;
}

static int write_wal(const struct file *file, const uint8_t *from, size_t size, uint64_t offset)
{
    struct wal_place place = wal_place_of(offset);
    int result;

    if (place.block >= file->capacity / block_size)
        return SQLITE_FULL;
    if (place.block > 0 && place.block == held_header.block && size == block_size) {
        held_header.block = 0;
        return add_frame(place.block, held_header.bytes, from);
    }
    result = release_header();
    if (result != SQLITE_OK)
        return result;

    if (place.block == 0) {
        ASSERT(place.within == 0 && size == WAL_HEADER_SIZE);
        return write_wal_header(from);
    }
    if (place.within == 0) {
        ASSERT(size == FRAME_HEADER_SIZE);
        held_header.block = place.block;
        memcpy(held_header.bytes, from, size);
        return SQLITE_OK;
    }
    /* A page that the open transaction has changed again. */
    ASSERT(place.within == FRAME_HEADER_SIZE && size == block_size);
    result = read_block(FILE_WAL, place.block);
    return result == SQLITE_OK ? add_frame(place.block, window->read + usable_size(), from) : result;
}

static int read_source(uint8_t *to, size_t size, uint64_t offset)
{
    int result = result_of(call_read(FILE_SOURCE, offset, size));

    memcpy(to, window->read, size);

    /* The file comes alone, whatever its journal mode was. */
    if (offset == 0 && size >= SQLITE_HEADER_VERSIONS + sizeof(uint16_t))
        store_le16(to + SQLITE_HEADER_VERSIONS, SQLITE_VERSIONS_PLAIN);
    return result;
}

static int read_page(enum worker_file file, uint8_t *to, size_t size, uint64_t offset)
{
    size_t within = (size_t)(offset % block_size);
    int result = within + size <= block_size ? read_block(file, offset / block_size) : SQLITE_CORRUPT;

    if (result == SQLITE_OK)
        memcpy(to, window->read + within, size);

    /* SQLite peeks at the header before it opens the WAL, which has page 1 if a checkpoint tore it. */
    if (result == SQLITE_IOERR_DATA && size < block_size) {
        memset(to, 0, size);
        return SQLITE_OK;
    }
    return result;
}

/* False leaves it to read_page, since a damaged page nearby may be one that the WAL replaces. */
static bool read_ahead(const struct file *file, uint8_t *to, uint64_t offset)
{
    if (offset - ahead.offset >= ahead.size) {
        ahead.offset = offset;
        ahead.size = (size_t)MIN(file->size - offset, sizeof ahead.pages);
        ahead.is_on = call_read(FILE_DATABASE, offset, ahead.size) == OUTCOME_OK;
        memcpy(ahead.pages, window->read, ahead.size);
    }
    memcpy(to, ahead.pages + (offset - ahead.offset), block_size);
    return ahead.is_on;
}

static int file_read(sqlite3_file *base, void *to, int size, sqlite3_int64 offset)
{
    const struct file *file = (struct file *)base;

    if ((uint64_t)offset + (uint64_t)size > file->size) {
        memset(to, 0, (size_t)size);
        return SQLITE_IOERR_SHORT_READ;
    }
    if (file->kind == FILE_WAL)
        return read_wal(to, (size_t)size, (uint64_t)offset);
    if (file->kind == FILE_SOURCE)
        return read_source(to, (size_t)size, (uint64_t)offset);
    if (ahead.is_on && file->kind == FILE_DATABASE && (size_t)size == block_size &&
        read_ahead(file, to, (uint64_t)offset))
        return SQLITE_OK;
    return read_page(file->kind, to, (size_t)size, (uint64_t)offset);
}

static int file_write(sqlite3_file *base, const void *from, int size, sqlite3_int64 offset)
{
    struct file *file = (struct file *)base;
    uint64_t end = (uint64_t)offset + (uint64_t)size;
    uint8_t *room;
    int result;

    if (file->kind == FILE_WAL)
        return write_wal(file, from, (size_t)size, (uint64_t)offset);
    if ((size_t)size != block_size)
        return SQLITE_CORRUPT;
    if (end > file->capacity)
        return SQLITE_FULL;

    result = add_block(file->kind, (uint64_t)offset / block_size, &room);
    memcpy(room, from, block_size);
    file->size = MAX(file->size, end);
    return result;
}

static int file_sync(sqlite3_file *base, int flags)
{
    int result = vfs_drain();

    (void)base;
    (void)flags;
    return result == SQLITE_OK ? result_of(call_flush()) : result;
}

/* A WAL that has been checkpointed loses its header. Were it kept and then damaged, recovery would lay the frames
 * before the damage over the newer pages that the database has. */
static int empty_wal(sqlite3_file *base)
{
    static const uint8_t no_header[WAL_HEADER_SIZE];
    int result = read_block(FILE_WAL, 0);

    if (result == SQLITE_IOERR_DATA || (result == SQLITE_OK && memcmp(window->read, no_header, sizeof no_header) == 0))
        return SQLITE_OK;
    result = write_wal_header(no_header);
    return result == SQLITE_OK ? file_sync(base, 0) : result;
}

static int file_truncate(sqlite3_file *base, sqlite3_int64 size)
{
    struct file *file = (struct file *)base;

    if (file->kind == FILE_WAL)
        return size == 0 ? empty_wal(base) : SQLITE_OK;
    file->size = MIN((uint64_t)size, file->capacity);
    return SQLITE_OK;
}

static int file_size(sqlite3_file *base, sqlite3_int64 *size)
{
    *size = (sqlite3_int64)((struct file *)base)->size;
    return SQLITE_OK;
}

static int file_close(sqlite3_file *base)
{
    (void)base;
    return vfs_drain();
}

/* Nobody else has these files. */
static int file_lock(sqlite3_file *base, int level)
{
    (void)base;
    (void)level;
    return SQLITE_OK;
}

static int file_is_reserved(sqlite3_file *base, int *reserved)
{
    (void)base;
    *reserved = 0;
    return SQLITE_OK;
}

static int file_control(sqlite3_file *base, int operation, void *argument)
{
    (void)base;
    (void)operation;
    (void)argument;
    return SQLITE_NOTFOUND;
}

static int file_characteristics(sqlite3_file *base)
{
    (void)base;
    return SQLITE_IOCAP_POWERSAFE_OVERWRITE;
}

static const sqlite3_io_methods methods = {
    .iVersion = 1,
    .xClose = file_close,
    .xRead = file_read,
    .xWrite = file_write,
    .xTruncate = file_truncate,
    .xSync = file_sync,
    .xFileSize = file_size,
    .xLock = file_lock,
    .xUnlock = file_lock,
    .xCheckReservedLock = file_is_reserved,
    .xFileControl = file_control,
    .xDeviceCharacteristics = file_characteristics,
};

/* A region has no length, so the database's is taken from its header. If that is torn, the WAL has the truth. */
static int measure_database(struct file *file)
{
    int result = read_block(FILE_DATABASE, 0);
    uint64_t pages = MAX(load_be32(window->read + SQLITE_HEADER_PAGE_COUNT), 1u);

    if (result == SQLITE_OK)
        file->size = MIN(pages * block_size, file->capacity);
    return result == SQLITE_IOERR_DATA ? SQLITE_OK : result;
}

static int vfs_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *base, int flags, int *granted)
{
    static const char *const names[FILE_COUNT] = {VFS_DATABASE, VFS_DATABASE "-wal", VFS_COPY, VFS_SOURCE};
    struct file *file = (struct file *)base;

    (void)vfs;
    *file = (struct file){0};
    while (name && file->kind < FILE_COUNT && strcmp(name, names[file->kind]) != 0)
        file->kind++;
    if (!name || file->kind == FILE_COUNT)
        return SQLITE_CANTOPEN;

    file->base.pMethods = &methods;
    file->capacity = call_size(file->kind);
    file->size = file->kind == FILE_COPY ? 0 : file->capacity;
    if (file->kind == FILE_WAL)
        file->size = WAL_HEADER_SIZE + (file->capacity / block_size - 1) * (FRAME_HEADER_SIZE + block_size);
    if (granted)
        *granted = flags;
    return file->kind == FILE_DATABASE ? measure_database(file) : SQLITE_OK;
}

static int vfs_delete(sqlite3_vfs *vfs, const char *name, int sync)
{
    (void)vfs;
    (void)name;
    (void)sync;
    return SQLITE_OK;
}

/* The database always has a WAL, which puts it in that mode. Nothing has a rollback journal. */
static int vfs_access(sqlite3_vfs *vfs, const char *name, int flags, int *exists)
{
    (void)vfs;
    (void)flags;
    *exists = strcmp(name, VFS_DATABASE "-wal") == 0;
    return SQLITE_OK;
}

static int vfs_full_name(sqlite3_vfs *vfs, const char *name, int size, char *out)
{
    (void)vfs;
    sqlite3_snprintf(size, out, "%s", name);
    return SQLITE_OK;
}

static int vfs_randomness(sqlite3_vfs *vfs, int size, char *out)
{
    (void)vfs;
    for (size_t done = 0; done < (size_t)size; done += sizeof(uint64_t)) {
        uint64_t random = call_random();

        memcpy(out + done, &random, MIN(sizeof random, (size_t)size - done));
    }
    return size;
}

int sqlite3_os_init(void)
{
    static sqlite3_vfs vfs = {
        .iVersion = 1,
        .szOsFile = sizeof(struct file),
        .mxPathname = NAME_SIZE_MAX,
        .zName = "keelmq",
        .xOpen = vfs_open,
        .xDelete = vfs_delete,
        .xAccess = vfs_access,
        .xFullPathname = vfs_full_name,
        .xRandomness = vfs_randomness,
    };

    return sqlite3_vfs_register(&vfs, 1);
}

int sqlite3_os_end(void)
{
    return SQLITE_OK;
}
