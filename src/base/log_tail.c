#include "base/log_tail.h"

static bool has_room(const struct log_tail *tail, size_t size)
{
    uint32_t used_bytes = tail->written_bytes - tail->lines[tail->first % LOG_TAIL_LINES].start;

    return tail->first == tail->end ||
           (tail->end - tail->first < LOG_TAIL_LINES && used_bytes + size <= LOG_TAIL_BYTES);
}

void log_tail_add(struct log_tail *tail, int64_t unix_time_s, enum log_level level, struct bytes line)
{
    struct log_watcher *watcher;

    line = bytes_first(line, LOG_LINE_MAX);
    lock_acquire(&tail->lock);
    while (!has_room(tail, line.size))
        tail->first++;
    tail->lines[tail->end % LOG_TAIL_LINES] =
        (struct log_tail_line){unix_time_s, tail->written_bytes, (uint16_t)line.size, level};
    for (size_t i = 0; i < line.size; i++)
        tail->text[tail->written_bytes++ % LOG_TAIL_BYTES] = line.data[i];
    tail->end++;
    lock_release(&tail->lock);

    watcher = tail->watcher;
    if (watcher)
        watcher->line_added(watcher);
}

bool log_tail_read(struct log_tail *tail, uint64_t number, struct log_entry *out)
{
    const struct log_tail_line *line;

    if (number >= log_tail_end(tail))
        return false;
    lock_acquire(&tail->lock);
    out->number = MAX(number, tail->first);
    line = &tail->lines[out->number % LOG_TAIL_LINES];
    out->unix_time_s = line->unix_time_s;
    out->level = line->level;
    out->size = line->size;
    for (uint32_t i = 0; i < line->size; i++)
        out->text[i] = tail->text[(line->start + i) % LOG_TAIL_BYTES];
    lock_release(&tail->lock);
    return true;
}
