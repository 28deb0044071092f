/* Hands out a consistent copy of the database: a backup that is made for the purpose, and then read in pieces.
 *
 * The backup is an ordinary one, taken in steps between commits. The store keeps nothing else for a reader, but does
 * not begin to overwrite a backup while it is being read.
 */
#pragma once

#include "base/store_call.h"

#define DOWNLOAD_PIECE_SIZE (128 * KIB)

struct store;

/* CALL_DOWNLOAD_PREPARE takes and gives this. It starts zeroed, and is passed back until it has a size. */
struct download {
    uint64_t commits; /* that the copy has at least; and once it has a size, exactly */
    uint64_t size;
    int64_t unix_time_s;
    uint64_t is_wanted;
    uint64_t attempts;
};

/* The request of CALL_DOWNLOAD_READ. The reply is the next piece of an ordinary SQLite file. */
struct download_piece {
    uint64_t commits;
    uint64_t size;
    uint64_t offset; /* a multiple of DOWNLOAD_PIECE_SIZE */
};

enum call_result download_answer_prepare(struct store *store, struct bytes request, struct writer *reply);
enum call_result download_answer_read(struct store *store, struct bytes request, struct writer *reply);
