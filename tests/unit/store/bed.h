/* A test bed: a store with a real worker, on a disk of the test's choosing, and the broker's end of its channels.
 * All runs on the test's thread, and the test moves the clock. A bed must not move. */
#pragma once

#include "base/buffer.h"
#include "base/store_call.h"
#include "linux/sandbox.h"
#include "store/superblock.h"
#include "tests/unit/store/model_disk.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

#define NUMBER(n) ((struct value){.number = (int64_t)(n)})
#define TEXT(s)   ((struct value){.bytes = bytes_from_string(s)})

struct bed {
    struct fake_env fake;
    struct config config;
    struct child_sandbox child;
    struct store_host host;
    struct store *store;
    char error[512]; /* why the last opening failed */

    struct channel to_store;
    struct channel from_store;
    uint64_t group; /* the last that was closed */
    struct store_status status;
    struct store_scan_end scan_end;
    struct buffer rows; /* of the last scan, each behind its be32 size */

    struct store_line line;
    struct store_call call;
    enum call_result call_result;
    struct buffer reply; /* to the last call */
};

/* The worker that tests/worker/faults.c describes. */
struct bytes bed_faulty_program(void);

/* The worker has the smallest heap that any platform gives. */
void bed_init(struct bed *bed, struct disk *disk, struct bytes program);
void bed_clear(struct bed *bed);

/* Each first closes the store that is open, with no warning, as a crash would. */
bool bed_open(struct bed *bed, enum store_mode mode);
bool bed_boot(struct bed *bed); /* true if it serves */
void bed_close(struct bed *bed);

/* Stops it in good order. */
void bed_stop(struct bed *bed);

/* Turns the store until nothing is due now. The second goes on until so much time has passed. */
void bed_run(struct bed *bed);
void bed_run_for_s(struct bed *bed, unsigned seconds);

void bed_put(struct bed *bed, struct row row);
void bed_delete(struct bed *bed, struct row_range range);

/* Closes a group, and runs. True if the group is then committed. */
bool bed_commit(struct bed *bed);

enum scan_result bed_scan(struct bed *bed, struct store_scan scan);

/* Makes a call, and runs. */
enum call_result bed_call(struct bed *bed, enum call_kind kind, struct bytes request);

/* Takes the next row off a reader of `rows`. */
bool bed_next_row(struct reader *rows, struct row *row);

/* By as many scans as it takes, of a table whose key is numbers. */
uint64_t bed_count(struct bed *bed, enum table_id table);

/* Bytes that depend on `seed`, up to ROW_PART_SIZE of them. */
struct bytes bed_pattern(uint64_t seed, size_t size);

/* A message of the pattern for `id`, and an entry at that position of the session's queue. */
void bed_enqueue(struct bed *bed, int64_t session, int64_t id, size_t size);

/* The entries of a session's queue from one position to another. */
struct row_range bed_queue_range(int64_t session, int64_t first, int64_t last);

/* A publish of the pattern for `number`, dated now, whose topic is that number. */
void bed_publish(struct bed *bed, uint64_t number, size_t size);

/* Where a byte of a region is on the disk, worked out as docs/disk-format.md says. */
uint64_t bed_position(const struct store_description *disk, enum region region, uint64_t offset);

struct bed_history {
    uint64_t first;
    uint64_t last;
    uint64_t count;
    uint64_t damage;
    bool is_wrong; /* out of order, or not what bed_publish sent */
};

/* The store is open, and not attached. */
struct bed_history bed_walk(struct bed *bed);
