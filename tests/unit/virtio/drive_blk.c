#include <linux/virtio_blk.h>

#include "tests/unit/support/test.h"
#include "tests/unit/virtio/drive.h"

#define OFFER(feature, condition) ((condition) ? VIRTIO_FEATURE(VIRTIO_BLK_F_##feature) : 0)

void drive_configure_blk(struct drive *drive)
{
    struct virtio_blk_config config = {
        .capacity = drive->size / 512,
        .size_max = drive->segment_size_max,
        .seg_max = drive->segment_count_max,
        .blk_size = drive->sector_size,
        .physical_block_exp = drive->physical_exponent,
        .opt_io_size = drive->optimal_sectors,
        .max_discard_sectors = drive->extent_max / 512,
        .max_write_zeroes_sectors = drive->extent_max / 512,
    };

    memcpy(drive->model.config, &config, MIN(sizeof config, sizeof drive->model.config));
    if (!drive->is_plain)
        drive->model.offered |= OFFER(SIZE_MAX, drive->segment_size_max) | OFFER(SEG_MAX, drive->segment_count_max) |
                                OFFER(RO, drive->read_only) | OFFER(BLK_SIZE, true) | OFFER(FLUSH, true) |
                                OFFER(TOPOLOGY, true) | OFFER(DISCARD, true) | OFFER(WRITE_ZEROES, true);
}

static void clear_extent(struct drive *drive, struct reader *in, bool is_discard)
{
    struct virtio_blk_discard_write_zeroes extent;
    uint64_t size;

    read_copy(in, &extent, sizeof extent);
    size = (uint64_t)extent.num_sectors * 512;
    require(reader_finished(in) && size <= drive->extent_max && extent.flags == 0);
    memset(drive_span(drive, extent.sector * 512, size), is_discard ? 0xdd : 0, size);
    drive->discarded += is_discard ? size : 0;
}

void drive_serve_blk(struct drive *drive, struct drive_exchange exchange)
{
    struct reader in = reader_of(exchange.sent);
    size_t room = exchange.room - 1;
    struct virtio_blk_outhdr header;

    read_copy(&in, &header, sizeof header);
    exchange.received[room] = exchange.fails ? VIRTIO_BLK_S_IOERR : VIRTIO_BLK_S_OK;
    if (exchange.fails)
        return;

    require(header.type == VIRTIO_BLK_T_IN || (room == 0 && !drive->read_only));
    if (header.type == VIRTIO_BLK_T_IN) {
        memcpy(exchange.received, drive_span(drive, header.sector * 512, room), room);
    } else if (header.type == VIRTIO_BLK_T_OUT) {
        memcpy(drive_span(drive, header.sector * 512, in.left), in.next, in.left);
    } else if (header.type == VIRTIO_BLK_T_FLUSH) {
        require(header.sector == 0 && reader_finished(&in));
        drive->flushes++;
    } else {
        require(header.type == VIRTIO_BLK_T_DISCARD || header.type == VIRTIO_BLK_T_WRITE_ZEROES);
        clear_extent(drive, &in, header.type == VIRTIO_BLK_T_DISCARD);
    }
}
