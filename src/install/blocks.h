/* Writes that are read back, in the whole physical blocks that a disk wants. They use the volume's scratch memory. */
#pragma once

#include "store/volume.h"

/* Flushes, and compares what the disk then holds. `offset` is a multiple of BLOCK_SIZE_MAX, and `bytes` is not in the
 * scratch memory's last block of that size. The rest of the last block is kept. */
MUST_USE bool blocks_put(struct volume *volume, uint64_t offset, struct bytes bytes);
