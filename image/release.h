/* Checks that a file is part of a release: a key signed SHA256SUMS, and that lists the file's digest. */
#pragma once

#include "base/arena.h"
#include "base/writer.h"

#define RELEASE_SUMS_NAME      "SHA256SUMS"
#define RELEASE_SIGNATURE_NAME RELEASE_SUMS_NAME ".minisig"

enum release_part {
    RELEASE_KEY, /* minisign.pub, or its line of base64 */
    RELEASE_SIGNATURE,
    RELEASE_SUMS,
    RELEASE_FILE,
    RELEASE_PARTS,
};

struct release_verdict {
    /* If it passed. They point into the parts or the arena, and may hold control characters. */
    struct bytes name; /* as the release calls the file; what the user calls it does not matter */
    struct bytes comment;
    uint64_t key_id;

    /* If not. */
    enum release_part at_fault;
    const char *remedy;
};

/* `parts` are the files' contents as they were read. False, with the cause, which speaks of the part as "it". */
MUST_USE bool release_check(struct arena *arena, const struct bytes parts[RELEASE_PARTS],
                            struct release_verdict *verdict, struct writer *error);
