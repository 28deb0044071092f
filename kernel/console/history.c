#include "kernel/console/history.h"

static uint8_t byte_at(const struct history *history, uint64_t position)
{
    return history->memory[position % history->size];
}

void history_append(struct history *history, struct bytes line)
{
    uint64_t start = history->start;
    uint64_t end = history->end;

    ASSERT(line.size < history->size);
    while (end + line.size - start > history->size) {
        while (byte_at(history, start++) != '\n')
            continue;
    }
    history->start = start;
    atomic_thread_fence(memory_order_release);
    for (size_t index = 0; index < line.size; index++)
        history->memory[(end + index) % history->size] = line.data[index];
    history->end = end + line.size;
}

/* The writer moves `start` before it overwrites anything, so a copy is good if `start` has not passed it. */
size_t history_read(const struct history *history, uint64_t *position, uint8_t *out, size_t size)
{
    uint64_t from;
    size_t count;

    do {
        from = MAX(*position, atomic_load(&history->start));
        count = (size_t)MIN((uint64_t)size, history->end - from);
        for (size_t index = 0; index < count; index++)
            out[index] = byte_at(history, from + index);
        atomic_thread_fence(memory_order_acquire);
    } while (history->start > from);
    *position = from + count;
    return count;
}

uint64_t history_line_before(const struct history *history, uint64_t position)
{
    uint64_t start = history->start;

    if (position <= start)
        return start;
    do
        position--;
    while (position > start && byte_at(history, position - 1) != '\n');
    return position;
}
