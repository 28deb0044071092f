/* Log lines. A line starts with its subject ("tls: ...") and is always one line of printable UTF-8:
 * anything else in it is escaped, so what a peer sent can be quoted as it came. */
#pragma once

#include "base/instant.h"
#include "base/writer.h"

#define LOG_LINE_MAX 512

enum log_level {
    LOG_ANNOUNCEMENT, /* for scripts: always written, with no date or level in front */
    LOG_ERROR,
    LOG_WARNING,
    LOG_INFO,
    LOG_DEBUG,
};

struct log {
    /* Takes a line with no newline. It must not wait. */
    void (*write)(struct log *log, enum log_level level, struct bytes line);
    enum log_level level; /* the most talkative one that is written */
};

PRINTF(3, 4) void log_line(struct log *log, enum log_level level, const char *format, ...);

#define log_announce(log, ...) log_line(log, LOG_ANNOUNCEMENT, __VA_ARGS__)
#define log_error(log, ...)    log_line(log, LOG_ERROR, __VA_ARGS__)
#define log_warning(log, ...)  log_line(log, LOG_WARNING, __VA_ARGS__)
#define log_info(log, ...)     log_line(log, LOG_INFO, __VA_ARGS__)
#define log_debug(log, ...)    log_line(log, LOG_DEBUG, __VA_ARGS__)

/* Writes any bytes as a line has them. */
void log_escape(struct writer *out, struct bytes text);

/* For platforms: a line as it is shown, with its date, level and newline. */
#define LOG_RENDERED_MAX (LOG_LINE_MAX + 32)
void log_render(struct writer *out, int64_t unix_time_s, enum log_level level, struct bytes line);

/* For lines that a peer can cause: a burst of 100, then 10 a second. Zeroed, it is ready. */
struct log_limit {
    struct instant paid_until;
    uint32_t skipped;
};

/* Whether a line may be written now. The first one after a gap is preceded by a count of those left out. */
bool log_limit_allows(struct log_limit *limit, struct log *log, struct instant now);
