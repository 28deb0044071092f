/* The latest lines of the log, from all cores, for those who read it later or elsewhere.
 *
 * The platform owns it, and adds every line that it writes. Lines are numbered from 0, and each reader keeps its own
 * number. The oldest line makes way, so no reader holds up a writer. Any core may do either. Zeroed, it is empty.
 */
#pragma once

#include "base/lock.h"
#include "base/log.h"

#define LOG_TAIL_LINES 256u
#define LOG_TAIL_BYTES (32u * 1024)

struct log_watcher {
    /* Called on the writer's core, after each line. It must not log. */
    void (*line_added)(struct log_watcher *watcher);
};

struct log_tail {
    struct lock lock;
    struct log_watcher *_Atomic watcher; /* may be NULL */
    _Atomic uint64_t end;                /* the number of the next line */
    uint64_t first;
    uint32_t written_bytes; /* runs freely, as `start` does */
    struct log_tail_line {
        int64_t unix_time_s;
        uint32_t start;
        uint16_t size;
        uint8_t level;
    } lines[LOG_TAIL_LINES];
    uint8_t text[LOG_TAIL_BYTES];
};

struct log_entry {
    uint64_t number;
    int64_t unix_time_s;
    enum log_level level;
    size_t size;
    uint8_t text[LOG_LINE_MAX];
};

void log_tail_add(struct log_tail *tail, int64_t unix_time_s, enum log_level level, struct bytes line);

/* Copies the first line that is still kept, from `number` on. False if there is none. */
MUST_USE bool log_tail_read(struct log_tail *tail, uint64_t number, struct log_entry *out);

static inline uint64_t log_tail_end(const struct log_tail *tail)
{
    return atomic_load(&tail->end);
}

static inline struct bytes log_entry_text(const struct log_entry *entry)
{
    return BYTES(entry->text, entry->size);
}
