#include "linux/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define SMALL_SECTOR  512
#define LARGE_SECTOR  4096
#define GPT_SIGNATURE "EFI PART"
#define IN_USE        "another program is using this disk; stop it first"

/* QEMU takes a shared lock on this byte while it may write. */
#define QEMU_WRITER_BYTE 101

static struct file_disk *file_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct file_disk, disk);
}

static bool transfer(struct disk *disk, uint64_t offset, uint8_t *to, const uint8_t *from, size_t size)
{
    int descriptor = file_of(disk)->descriptor;

    for (size_t done = 0; done < size;) {
        off_t position = (off_t)(offset + done);
        ssize_t count = to ? pread(descriptor, to + done, size - done, position)
                           : pwrite(descriptor, from + done, size - done, position);

        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            return false;
    }
    return true;
}

static bool disk_read(struct disk *disk, uint64_t offset, void *to, size_t size)
{
    return transfer(disk, offset, to, NULL, size);
}

/* O_DIRECT wants memory, offset and size aligned, and no device asks for more than its sector. */
static bool read_directly(int descriptor, uint64_t offset, void *to, size_t size)
{
    size_t lead = offset % LARGE_SECTOR;
    size_t span = ALIGN_UP(lead + size, LARGE_SECTOR);
    uint8_t *aligned = aligned_alloc(LARGE_SECTOR, span);
    ssize_t count = aligned ? pread(descriptor, aligned, span, (off_t)(offset - lead)) : -1;
    bool done = aligned && count >= (ssize_t)(lead + size);

    if (done)
        memcpy(to, aligned + lead, size);
    else if (count >= 0)
        errno = EIO;
    free(aligned);
    return done;
}

/* Where that cannot be done, as on some file systems, the cache is all that there is to read. */
static bool disk_read_uncached(struct disk *disk, uint64_t offset, void *to, size_t size)
{
    int descriptor = file_of(disk)->descriptor;
    int flags = fcntl(descriptor, F_GETFL);
    bool done;
    int error;

    if (flags < 0 || fcntl(descriptor, F_SETFL, flags | O_DIRECT) != 0)
        return disk_read(disk, offset, to, size);
    done = read_directly(descriptor, offset, to, size);
    error = errno;
    if (fcntl(descriptor, F_SETFL, flags) != 0)
        return false;
    return done || ((error == EINVAL || error == ENOMEM) && disk_read(disk, offset, to, size));
}

static bool disk_write(struct disk *disk, uint64_t offset, const void *from, size_t size)
{
    return transfer(disk, offset, NULL, from, size);
}

static bool disk_flush(struct disk *disk)
{
    int descriptor = file_of(disk)->descriptor;

    if (fdatasync(descriptor) == 0)
        return true;

    /* Linux keeps the pages that it failed to write, as if it had written them. Recovery must not see them. */
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
    return false;
}

/* With no flag that waits, this leaves any error for the next flush to report. */
static void disk_begin_writeback(struct disk *disk)
{
    sync_file_range(file_of(disk)->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
}

static bool disk_discard(struct disk *disk, uint64_t offset, uint64_t size)
{
    struct file_disk *file = file_of(disk);
    uint64_t range[] = {offset, size};

    if (file->is_device)
        return ioctl(file->descriptor, BLKDISCARD, range) == 0;
    return fallocate(file->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size) == 0;
}

static uint64_t disk_size(struct disk *disk)
{
    off_t size = lseek(file_of(disk)->descriptor, 0, SEEK_END);

    return size > 0 ? ALIGN_DOWN((uint64_t)size, disk->sector_size) : 0;
}

static bool refuse(struct writer *error, const char *path, const char *reason)
{
    write_format(error, "%s: %s", path, reason);
    return false;
}

/* A new file is durable only when its folder is. */
static bool sync_folder(const char *path)
{
    char *copy = strdup(path);
    int folder = copy ? open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    bool synced = folder >= 0 && fsync(folder) == 0;

    if (folder >= 0)
        close(folder);
    free(copy);
    return synced;
}

bool file_disk_create(const char *path, uint64_t size, struct writer *error)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool made;

    if (descriptor < 0)
        return refuse(error, path, strerror(errno));
    made = ftruncate(descriptor, (off_t)size) == 0 && fsync(descriptor) == 0 && sync_folder(path);
    if (!made) {
        refuse(error, path, strerror(errno));
        unlink(path);
    }
    close(descriptor);
    return made;
}

static bool has_gpt_header_at(struct file_disk *file, uint64_t offset)
{
    char signature[sizeof GPT_SIGNATURE - 1];

    return disk_read(&file->disk, offset, signature, sizeof signature) &&
           memcmp(signature, GPT_SIGNATURE, sizeof signature) == 0;
}

static bool find_geometry(struct file_disk *file)
{
    struct disk *disk = &file->disk;

    if (file->is_device)
        return ioctl(file->descriptor, BLKSSZGET, &disk->sector_size) == 0 &&
               ioctl(file->descriptor, BLKPBSZGET, &disk->physical_size) == 0 &&
               ioctl(file->descriptor, BLKIOOPT, &disk->optimal_io_size) == 0;

    /* The two headers of a partition table are in the second sector and the last. */
    if (!has_gpt_header_at(file, SMALL_SECTOR) &&
        (has_gpt_header_at(file, LARGE_SECTOR) || has_gpt_header_at(file, disk_size(disk) - LARGE_SECTOR)))
        disk->sector_size = LARGE_SECTOR;
    return true;
}

/* Its shared lock does not keep our readers out. Their own locks reach to the end, so they have no length. */
static bool qemu_may_write(const struct file_disk *file)
{
    struct flock found = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = QEMU_WRITER_BYTE, .l_len = 1};

    return fcntl(file->descriptor, F_OFD_GETLK, &found) == 0 && found.l_type != F_UNLCK && found.l_len > 0;
}

/* Returns what is wrong, or NULL. */
static const char *take_over(struct file_disk *file, bool writable)
{
    /* QEMU locks single bytes in the same way, so each of us finds the other. */
    struct flock whole = {.l_type = writable ? F_WRLCK : F_RDLCK, .l_whence = SEEK_SET};
    struct stat status;

    if (fstat(file->descriptor, &status) != 0)
        return strerror(errno);
    file->is_device = S_ISBLK(status.st_mode);
    if (!file->is_device && !S_ISREG(status.st_mode))
        return "this is neither a file nor a block device";
    if (fcntl(file->descriptor, F_OFD_SETLK, &whole) != 0)
        return errno == EAGAIN || errno == EACCES ? IN_USE : strerror(errno);
    if (qemu_may_write(file))
        return IN_USE;
    return find_geometry(file) ? NULL : strerror(errno);
}

bool file_disk_open(struct file_disk *file, const char *path, bool writable, struct writer *error)
{
    /* O_EXCL refuses a device that is mounted, and O_NONBLOCK keeps a FIFO from holding us. Files ignore both. */
    int flags = (writable ? O_RDWR | O_EXCL : O_RDONLY) | O_NONBLOCK | O_CLOEXEC;
    const char *problem;

    *file = (struct file_disk){
        .disk = {disk_read, disk_write, disk_flush, disk_discard, .size = disk_size, .sector_size = SMALL_SECTOR,
                 .physical_size = LARGE_SECTOR, .name = path, .read_uncached = disk_read_uncached,
                 .begin_writeback = disk_begin_writeback},
        .descriptor = open(path, flags),
    };
    if (file->descriptor < 0)
        return refuse(error, path, strerror(errno));
    problem = take_over(file, writable);
    if (!problem)
        return true;
    file_disk_close(file);
    return refuse(error, path, problem);
}

bool file_disk_extend(struct file_disk *file, uint64_t size, struct writer *error)
{
    uint64_t current = disk_size(&file->disk);

    if (size < current)
        return refuse(error, file->disk.name, "a disk is never made smaller");
    if (size == current)
        return true;
    if (file->is_device)
        return refuse(error, file->disk.name, "the size of a device cannot be set from here");
    if (ftruncate(file->descriptor, (off_t)size) != 0 || fsync(file->descriptor) != 0)
        return refuse(error, file->disk.name, strerror(errno));
    return true;
}

void file_disk_close(struct file_disk *file)
{
    close(file->descriptor);
    file->descriptor = -1;
}
