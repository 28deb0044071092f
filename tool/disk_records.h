/* Telemetry records as text. A record becomes seven fields, which JSON Lines and CSV each write and read back.
 *
 * Here a `struct telemetry` has its whole payload in `part`. Fields and records are borrowed until the next call.
 */
#pragma once

#include <stdio.h>

#include "base/store_notes.h"
#include "tool/tool.h"

#define RECORD_PAYLOAD_MAX (256 * MIB)

enum field_id {
    FIELD_TIME,
    FIELD_TOPIC,
    FIELD_IDENTITY,
    FIELD_QOS,
    FIELD_RETAIN,
    FIELD_ENCODING,
    FIELD_PAYLOAD,
    FIELD_COUNT,
};

extern const char *const field_names[FIELD_COUNT];

/* Zeroed, it is ready. */
struct fields {
    struct bytes values[FIELD_COUNT];
    struct writer rooms[FIELD_COUNT]; /* for values that have to be made */
    unsigned present;                 /* when reading, a bit for each */
};

/* A text file that is being read. */
struct record_source {
    struct tool *tool;
    const char *path;
    struct bytes text;
    struct bytes rest;
    size_t record_offset; /* where in `text` the record starts that messages are about */
    struct fields fields;
    struct writer name;    /* room for a field's name */
    struct writer payload; /* room for a payload that was base64 */

    /* What a CSV file's header has said. */
    uint8_t separator;
    size_t column_count;
    enum field_id columns[FIELD_COUNT];
};

/* What returns false has said why. */
struct record_format {
    void (*write_header)(FILE *out); /* either header may be NULL */
    void (*write)(FILE *out, const struct fields *fields);
    bool (*read_header)(struct record_source *source);

    /* Fills the source's fields, or passes over an empty row and leaves none present. */
    bool (*read)(struct record_source *source);
};

extern const struct record_format jsonl_format;
extern const struct record_format csv_format;

/* Empties `room`, and sees that it holds `capacity` bytes. */
struct writer *record_room(struct tool *tool, struct writer *room, size_t capacity);

/* RFC 3339. The seconds, or the whole time of day, may be left out. With no offset it is UTC. */
MUST_USE bool record_parse_time(struct bytes text, int64_t *unix_time_ms);

/* Whether its topic and identity are what a broker would have written. */
bool record_is_valid(const struct telemetry *record);

void record_to_fields(struct tool *tool, const struct telemetry *record, struct fields *fields);
MUST_USE bool record_from_fields(struct record_source *source, struct telemetry *record);

/* Finds the field of this name, and marks it as present. It must not be so already. */
MUST_USE bool record_claim_field(struct record_source *source, struct bytes name, enum field_id *id);

/* Complains with the file's name and the record's line. Returns false. */
PRINTF(3, 4) bool record_refuse(const struct record_source *source, const char *remedy, const char *format, ...);

static inline bool field_is_string(enum field_id id)
{
    return id != FIELD_QOS && id != FIELD_RETAIN;
}

/* Takes `byte` off the front of `rest`, if it is there. */
static inline bool record_take(struct bytes *rest, uint8_t byte)
{
    bool is_next = rest->size > 0 && rest->data[0] == byte;

    *rest = bytes_after(*rest, is_next);
    return is_next;
}

/* Takes the bytes that are among `set` off the front of `rest`; or, if `among` is false, those that are not. */
static inline struct bytes record_take_run(struct bytes *rest, struct bytes set, bool among)
{
    struct bytes run = bytes_first(*rest, 0);

    while (run.size < rest->size && bytes_contain(set, rest->data[run.size]) == among)
        run.size++;
    *rest = bytes_after(*rest, run.size);
    return run;
}
