/* SQLite's files, on the regions that the store lends.
 *
 * A page is one block. So is a frame of the WAL: its header moves into the page's reserved bytes. No
 * block then holds both what is committed and what is being written, and no write needs padding.
 */
#pragma once

#include "base/base.h"

#define VFS_DATABASE "database"
#define VFS_COPY     "copy"
#define VFS_SOURCE   "source"

/* Before SQLite is initialised. */
void vfs_set_block_size(uint32_t size);

/* While the WAL is being recovered, a block that fails its checksum is its end, and no error. */
void vfs_set_recovering(bool on);

/* For a copy, which reads the database in order. Nothing may write the database until this is off again. */
void vfs_set_reading_ahead(bool on);

/* Writes are gathered into runs. This hands over the last, and returns an SQLite result. */
MUST_USE int vfs_drain(void);
