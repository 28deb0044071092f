#include "kit/iso9660.h"

#include "base/reader.h"

#define SECTOR_SIZE 2048
#define KIT_NAME    "KEELMQ.TAR;1"

/* The primary volume descriptor, 8.4. */
#define DESCRIPTOR_AT   (16 * SECTOR_SIZE)
#define DESCRIPTOR_KIND "\1CD001\1"
#define VOLUME_NAME_AT  (DESCRIPTOR_AT + 40)
#define VOLUME_NAME     "KEELMQ                          "
#define ROOT_RECORD_AT  (DESCRIPTOR_AT + 156)

/* In the MBR's second entry, which is the EFI system partition at the image's end. */
#define LAST_PARTITION_AT 470
#define MBR_SECTOR_SIZE   512

struct record {
    struct bytes name;
    struct bytes contents;
};

bool iso_is_ours(struct bytes start)
{
    return bytes_start_with(bytes_after(start, DESCRIPTOR_AT), BYTES_OF(DESCRIPTOR_KIND)) &&
           bytes_start_with(bytes_after(start, VOLUME_NAME_AT), BYTES_OF(VOLUME_NAME));
}

static bool is_whole(struct bytes iso)
{
    struct reader in = reader_of(bytes_after(iso, LAST_PARTITION_AT));
    uint64_t first = read_le32(&in);

    return (first + read_le32(&in)) * MBR_SECTOR_SIZE <= iso.size;
}

/* 9.1. Each number is there in both byte orders. False at the end of the directory's sector. */
static bool read_record(struct reader *directory, struct bytes iso, struct record *record)
{
    struct reader in = reader_of(read_bytes(directory, (size_t)read_u8(directory) - 1));
    uint32_t sector;
    uint32_t size;

    read_skip(&in, 1); /* the length of its extended attributes */
    sector = (uint32_t)read_le64(&in);
    size = (uint32_t)read_le64(&in);
    read_skip(&in, 14); /* its date, flags, interleaving and volume */
    record->name = read_prefixed8(&in);
    if (in.failed || sector > iso.size / SECTOR_SIZE)
        return false;
    record->contents = bytes_first(bytes_after(iso, (size_t)sector * SECTOR_SIZE), size);
    return true;
}

bool iso_find_kit(struct bytes iso, struct bytes *file, struct writer *error)
{
    struct reader in = reader_of(bytes_after(iso, ROOT_RECORD_AT));
    struct record record;

    if (!iso_is_ours(iso) || !is_whole(iso)) {
        write_format(error, iso_is_ours(iso) ? "it is cut short" : "it is not an ISO of KeelMQ");
        return false;
    }
    in = reader_of(read_record(&in, iso, &record) ? record.contents : NO_BYTES);
    while (read_record(&in, iso, &record)) {
        if (bytes_equal(record.name, BYTES_OF(KIT_NAME))) {
            *file = record.contents;
            return true;
        }
    }
    write_format(error, "it has no file keelmq.tar");
    return false;
}
