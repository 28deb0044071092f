/* PEM (RFC 7468), read leniently: any text may surround a block, and any white space may be inside it. */
#pragma once

#include "base/arena.h"
#include "base/writer.h"

struct pem_block {
    struct bytes label;
    struct bytes dek_info; /* of a key that is encrypted in the traditional way */
    struct bytes der;
};

enum pem_result {
    PEM_BLOCK,
    PEM_NO_MORE,
    PEM_UNFINISHED, /* its END line is missing */
    PEM_NOT_BASE64, /* or memory has run out */
};

/* Takes the next block off the front of `rest`. The label is set unless there are no more. */
MUST_USE enum pem_result pem_next(struct arena *arena, struct bytes *rest, struct pem_block *block);

/* No bytes without memory. */
struct bytes pem_encode(struct arena *arena, const char *label, struct bytes der);
