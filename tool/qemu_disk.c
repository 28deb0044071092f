#include "tool/qemu_disk.h"

#include <fcntl.h>
#include <unistd.h>

#include "linux/store_files.h"
#include "store/offline.h"
#include "tool/missing_disk.h"

#define QCOW2_MAGIC               "QFI\xfb"
#define QCOW2_BACKING_FILE_OFFSET 8
#define QCOW2_L1_TABLE_OFFSET     40

enum image_kind {
    IMAGE_RAW,
    IMAGE_QCOW2,
    IMAGE_BLANK_QCOW2, /* nothing has been written where a partition table would be */
};

static enum image_kind kind_of_open(int fd)
{
    uint8_t header[QCOW2_L1_TABLE_OFFSET + sizeof(uint64_t)];
    uint64_t first_entry;

    if (read(fd, header, sizeof header) != sizeof header || memcmp(header, QCOW2_MAGIC, sizeof QCOW2_MAGIC - 1) != 0)
        return IMAGE_RAW;
    if (load_be64(header + QCOW2_BACKING_FILE_OFFSET) != 0 ||
        pread(fd, &first_entry, sizeof first_entry, (off_t)load_be64(header + QCOW2_L1_TABLE_OFFSET)) !=
            sizeof first_entry)
        return IMAGE_QCOW2;
    return first_entry == 0 ? IMAGE_BLANK_QCOW2 : IMAGE_QCOW2;
}

static enum image_kind kind_of(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    enum image_kind kind;

    if (fd < 0)
        return IMAGE_RAW;
    kind = kind_of_open(fd);
    close(fd);
    return kind;
}

/* The kernel takes only a disk that is ours already. With any other it would serve from memory. */
static bool make_ours(struct store_host *host, struct writer *error)
{
    struct store *store;

    if (store_probe(host->env, host->disk) == STORE_FOUND_BLANK)
        return store_format(host, STORE_TELEMETRY_SHARES_DEFAULT, error);
    store = store_open(host, STORE_READ_ONLY, error);
    if (store)
        store_close(store);
    return store;
}

static bool prepare_raw(struct tool *tool, const char *path, bool must_be_ours, uint32_t *sector_size)
{
    struct writer error = writer_of(tool_alloc(tool, LOG_LINE_MAX, 1), LOG_LINE_MAX);
    struct store_files files = {0};
    bool is_fit = false;

    system_init(&files.system, NULL);
    files.system.log.level = LOG_ANNOUNCEMENT; /* the kernel will say the same */
    if (store_files_open(&files, path, true, &error)) {
        is_fit = !must_be_ours || make_ours(&files.host, &error);
        *sector_size = files.host.disk->sector_size;
        store_files_close(&files);
    }
    return is_fit ||
           tool_refuse("Name another file after --disk; a missing one is made.", "%s.", writer_string(&error));
}

/* In an option's value, QEMU wants each comma doubled. */
static const char *escape(struct tool *tool, const char *text)
{
    size_t room = 2 * strlen(text) + 1;
    struct writer out = writer_of(tool_alloc(tool, room, 1), room);

    for (; *text; text++) {
        write_u8(&out, (uint8_t)*text);
        if (*text == ',')
            write_u8(&out, ',');
    }
    return writer_string(&out);
}

bool qemu_disk_prepare(struct tool *tool, const char *path, bool must_be_ours, struct qemu_disk *out)
{
    bool is_scsi = strcmp(tool_flag(tool, FLAG_DISK_DEVICE, ""), "virtio-scsi") == 0;
    enum image_kind kind = kind_of(path);
    bool is_raw = kind == IMAGE_RAW;
    uint32_t sector_size = 0;

    if (must_be_ours && kind == IMAGE_BLANK_QCOW2)
        return tool_refuse(
            "Run `keelmq disk create disk.raw --size 1G`, then `qemu-img convert -O qcow2 disk.raw FILE`.",
            "%s is a blank qcow2 file, which the tool cannot format.", path);
    if (!missing_disk_make(path) || (is_raw && !prepare_raw(tool, path, must_be_ours, &sector_size)))
        return false;

    /* Unless told to report it, QEMU pauses the guest when the host runs out of space. */
    out->drive = tool_format(tool, "if=none,id=disk,format=%s,discard=unmap,werror=report,file.filename=%s",
                             is_raw ? "raw" : "qcow2", escape(tool, path));
    out->controller = is_scsi ? "virtio-scsi-pci,id=scsi" : NULL;
    out->device = is_scsi ? "scsi-hd,bus=scsi.0,id=disk-device,drive=disk" : "virtio-blk-pci,id=disk-device,drive=disk";
    if (is_raw)
        out->device =
            tool_format(tool, "%s,logical_block_size=%u,physical_block_size=%u", out->device, sector_size, sector_size);
    return true;
}

const char *qemu_disk_cd(struct tool *tool, const char *path)
{
    return tool_format(tool, "if=none,id=cd,format=raw,media=cdrom,readonly=on,file.filename=%s", escape(tool, path));
}
