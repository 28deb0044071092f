/* One call from the page into the module. web/src/core-module.ts is the other side.
 *
 * A request is a run of parts, each behind its 32-bit length: a seed, the time, the call's name, the files, and the
 * arguments. The reply is a value and its problems in JSON, and perhaps some bytes. Nothing lasts from call to call.
 */
#pragma once

#include "base/json.h"
#include "base/reader.h"
#include "crypto/pki.h"
#include "image/input.h"

#define NOWHERE ((struct input_place){0, ""})

struct given_file {
    const char *path;
    const char *passphrase; /* NULL if there is none */
    struct bytes contents;
    uint32_t mode;
    bool is_too_large; /* so its contents were left out */
};

struct call {
    struct input input;
    struct reader arguments;
    struct given_file *files;
    size_t file_count;

    struct writer value;
    struct writer problems;
    struct bytes attachment;

    /* What the next problem is about, beyond its place. */
    const char *blamed_file;
    const char *locked; /* why that file stays locked, as SortedFile.locked has it */
    const char *remedy; /* in place of one that speaks of the tool's flags or folders */
};

struct bytes call_next_bytes(struct call *call);

/* Empty without memory. */
const char *call_next_string(struct call *call);

/* Returns false. */
bool call_refuse_for_memory(struct call *call);

/* Room for a cause or a name, which is cut if it is longer. */
struct writer call_new_text(struct call *call);

/* Each is one of `Calls` in web/src/core-types.ts. What returns false has reported why, and its value is dropped. */
bool call_schema(struct call *call);
bool call_read_toml(struct call *call);
bool call_check_without_files(struct call *call);
bool call_check(struct call *call);
bool call_build_iso(struct call *call);
bool call_ask(struct call *call);
bool call_sort_files(struct call *call);
bool call_make_folder(struct call *call);
bool call_archive(struct call *call);
bool call_hash_password(struct call *call);
bool call_check_release(struct call *call);
