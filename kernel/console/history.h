/* The latest lines of the log, for readers that go at their own pace. New lines push out the oldest.
 *
 * A position counts the bytes ever appended. One core at a time appends. Readers take no lock, so the writer never
 * waits for them, and a panic can read whatever the other cores were doing.
 */
#pragma once

#include <stdatomic.h>

#include "base/bytes.h"

struct history {
    uint8_t *memory;
    size_t size;
    _Atomic uint64_t start; /* of the oldest whole line */
    _Atomic uint64_t end;
};

/* `line` ends with a newline, and is shorter than the history. */
void history_append(struct history *history, struct bytes line);

/* Copies up to `size` bytes and moves `position` past them. One that has been left behind skips to the oldest line. */
size_t history_read(const struct history *history, uint64_t *position, uint8_t *out, size_t size);

/* The start of the line that ends at `position`, or the history's start if there is no such line any more. */
uint64_t history_line_before(const struct history *history, uint64_t position);
