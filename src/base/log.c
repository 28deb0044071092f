#include "base/log.h"

#include "base/date.h"
#include "base/utf8.h"

#define LIMIT_BURST       100
#define LIMIT_INTERVAL_MS 100

void log_escape(struct writer *out, struct bytes text)
{
    while (text.size > 0) {
        struct reader in = reader_of(text);
        bool printable = utf8_is_printable(utf8_read(&in));
        size_t size = printable ? text.size - in.left : 1;

        if (printable)
            write_bytes(out, bytes_first(text, size));
        else
            write_format(out, "\\x%02x", text.data[0]);
        text = bytes_after(text, size);
    }
}

void log_line(struct log *log, enum log_level level, const char *format, ...)
{
    uint8_t raw_memory[LOG_LINE_MAX];
    uint8_t line_memory[LOG_LINE_MAX];
    struct writer raw = writer_of(raw_memory, sizeof raw_memory);
    struct writer line = writer_of(line_memory, sizeof line_memory);
    va_list arguments;

    if (level > log->level)
        return;

    va_start(arguments, format);
    write_format_list(&raw, format, arguments);
    va_end(arguments);

    log_escape(&line, writer_bytes(&raw));
    log->write(log, level, writer_bytes(&line));
}

void log_render(struct writer *out, int64_t unix_time_s, enum log_level level, struct bytes line)
{
    if (level != LOG_ANNOUNCEMENT) {
        write_date(out, unix_time_s);
        write_format(out, " %s", level == LOG_ERROR ? "error: " : level == LOG_WARNING ? "warning: " : "");
    }
    write_bytes(out, line);
    write_u8(out, '\n');
}

bool log_limit_allows(struct log_limit *limit, struct log *log, struct instant now)
{
    uint64_t debt_us = instant_us_between(now, limit->paid_until);

    if (debt_us >= (uint64_t)LIMIT_BURST * LIMIT_INTERVAL_MS * US_PER_MS) {
        limit->skipped++;
        return false;
    }
    limit->paid_until = instant_plus_ms(instant_plus_us(now, debt_us), LIMIT_INTERVAL_MS);
    if (limit->skipped > 0)
        log_warning(log, "log: %u lines were left out to keep the rate down", limit->skipped);
    limit->skipped = 0;
    return true;
}
