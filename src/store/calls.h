/* What the store and the worker say to each other, through the sandbox's window.
 *
 * The store sets a job and resumes the worker. The worker makes system calls: it fills in `call` and
 * traps, and finds `answer` when it goes on. Its last call for each job is CALL_DONE, and so is its
 * first after it starts. The store copies a call before it looks at it, and trusts no field.
 */
#pragma once

#include "base/reader.h"
#include "store/sandbox.h"

/* The end of each database page is not SQLite's. In the WAL it holds the frame's header, and in every
 * region its last 8 bytes are the checksum, which the store adds and checks. The worker reads zeros there. */
#define PAGE_RESERVED_SIZE 32

/* In the first page ("Database File Format", section 1.3). These versions are those of a file with no WAL. */
#define SQLITE_HEADER_VERSIONS   18
#define SQLITE_HEADER_PAGE_COUNT 28
#define SQLITE_VERSIONS_PLAIN    0x0101

#define WINDOW_HEAD_SIZE  (4 * KIB)
#define WINDOW_READ_SIZE  (64 * KIB)
#define WINDOW_WRITE_SIZE (128 * KIB)
#define WINDOW_DATA_SIZE  (SANDBOX_WINDOW_SIZE - WINDOW_HEAD_SIZE - WINDOW_READ_SIZE - WINDOW_WRITE_SIZE)

/* All that the worker can name. The store decides, job by job, what each stands for and allows. */
enum worker_file {
    FILE_DATABASE,
    FILE_WAL,
    FILE_COPY,   /* where a backup, an export or a new database goes */
    FILE_SOURCE, /* an ordinary SQLite file that is being imported */
    FILE_COUNT,
};

enum call_number {
    CALL_DONE,   /* `result` and `report` are set, and `size` bytes of `data` are rows, or the reason for a failure */
    CALL_READ,   /* `size` bytes at `offset` of `file`, into `read`. Whole blocks, except from FILE_SOURCE. */
    CALL_WRITE,  /* the reverse, from `write` */
    CALL_FLUSH,  /* makes all writes durable */
    CALL_SIZE,   /* of `file`, in `answer.value`: the most that it can hold, or for FILE_SOURCE what it holds */
    CALL_RANDOM, /* 64 bits in `answer.value` */
};

enum outcome {
    OUTCOME_OK,
    OUTCOME_FULL,
    OUTCOME_IO_ERROR,
    OUTCOME_DAMAGED,
    OUTCOME_NEWER, /* the database's schema is one that this release does not know */
    OUTCOME_FAILED,
    OUTCOME_COUNT,
};

enum job_type {
    JOB_CREATE,     /* writes a database to FILE_COPY: an empty one, or with `argument` the rows of FILE_SOURCE */
    JOB_OPEN,       /* recovers the WAL */
    JOB_CHECK,      /* has SQLite check the structure of every table */
    JOB_APPLY,      /* `data` holds changes. They join the open transaction, in the pass that `argument` names. */
    JOB_COMMIT,     /* a failure of this or of JOB_APPLY rolls the transaction back */
    JOB_SWEEP,      /* deletes up to `argument` purged rows, as part of the open transaction */
    JOB_CHECKPOINT, /* moves the WAL into the database */
    JOB_SCAN,       /* `data` holds the body of a NOTE_SCAN */
    JOB_COPY,       /* copies `argument` more pages to FILE_COPY. With 0, gives up a copy that is under way. */
};

/* When a transaction does not fit, it is tried again with all that can free space ahead of the messages. */
enum apply_pass {
    PASS_ALL,
    PASS_WITHOUT_MESSAGES,
    PASS_MESSAGES,
};

/* In `data`, a change or a row is a le32 size, a u8 note type, and that note's body. */
#define ITEM_HEADER_SIZE 5

struct item {
    uint8_t type; /* enum note_type */
    struct bytes body;
};

static inline void write_item_header(struct writer *out, uint8_t type, size_t body_size)
{
    write_le32(out, (uint32_t)body_size);
    write_u8(out, type);
}

static inline struct item read_item(struct reader *in)
{
    uint32_t size = read_le32(in);
    uint8_t type = read_u8(in);

    return (struct item){type, read_bytes(in, size)};
}

struct job {
    uint32_t type; /* enum job_type */
    uint32_t argument;
    uint32_t size; /* of `data` */
    uint32_t block_size;
};

struct report {
    uint64_t commits; /* in the database's whole life */
    uint32_t pages;
    uint32_t free_pages;
    uint32_t wal_pages;
    uint32_t purging; /* 1 while there are rows to sweep */
    uint32_t more;    /* 1 if a scan or a copy has not reached its end */
};

struct call {
    uint32_t number; /* enum call_number */
    uint32_t file;   /* enum worker_file */
    uint64_t offset;
    uint32_t size;
    uint32_t result; /* enum outcome */
    struct report report;
};

struct answer {
    uint64_t value;
    uint32_t outcome; /* enum outcome */
};

struct window {
    struct job job;
    struct call call;
    struct answer answer;
    _Alignas(WINDOW_HEAD_SIZE) uint8_t read[WINDOW_READ_SIZE];
    uint8_t write[WINDOW_WRITE_SIZE];
    uint8_t data[WINDOW_DATA_SIZE];
};

_Static_assert(sizeof(struct window) == SANDBOX_WINDOW_SIZE, "the parts fill the window");
