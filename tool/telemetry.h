/* What `disk export` and `admin history` share: the span of time that was asked for, and payloads that come in parts.
 */
#pragma once

#include "base/store_notes.h"
#include "tool/tool.h"

struct record_span {
    int64_t since_ms;
    int64_t until_ms; /* excluded */
};

/* From --since and --until. Each is a time, or an age such as 90s, 15m, 2h or 7d. */
enum exit_code record_parse_span(struct tool *tool, struct record_span *out);

/* Zeroed, it is ready. */
struct record_parts {
    struct writer payload; /* the parts so far */
    uint32_t payload_size; /* that they are to reach; 0 if none are awaited */
    int64_t payload_time_ms;
    uint64_t left_out;
};

/* True once `record` has its whole payload. The ring's end, or a power cut, can leave only some of the parts. */
bool record_assemble(struct tool *tool, struct record_parts *parts, struct telemetry *record);

/* Warns of the records that were left out. */
void record_end_parts(const struct record_parts *parts);
