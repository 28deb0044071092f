#include "image/pem.h"

#include "base/base64.h"
#include "base/text.h"

#define BYTES_PER_LINE 48
#define LINE_SIZE      (BYTES_PER_LINE / 3 * 4 + 1)

/* Takes what precedes `marker` off the front of `rest`, and the marker too. */
static bool take_until(struct bytes *rest, const char *marker, struct bytes *before)
{
    size_t offset = text_find(*rest, bytes_from_string(marker));
    bool found = offset < rest->size;

    *before = bytes_first(*rest, offset);
    *rest = bytes_after(*rest, offset + strlen(marker));
    return found;
}

static void gather_body(struct writer *digits, struct bytes body, struct pem_block *block)
{
    while (body.size > 0) {
        struct bytes line = text_trim(bytes_split(&body, '\n'));

        if (bytes_contain(line, ':')) {
            if (bytes_equal(bytes_split(&line, ':'), BYTES_OF("DEK-Info")))
                block->dek_info = text_trim(line);
            continue;
        }
        for (; line.size > 0; line = bytes_after(line, 1))
            write_bytes(digits, text_trim(bytes_first(line, 1)));
    }
}

enum pem_result pem_next(struct arena *arena, struct bytes *rest, struct pem_block *block)
{
    struct bytes skipped;
    struct bytes body;
    struct writer digits;
    struct writer der;

    *block = (struct pem_block){0};
    if (!take_until(rest, "-----BEGIN ", &skipped) || !take_until(rest, "-----", &block->label))
        return PEM_NO_MORE;
    if (!take_until(rest, "-----", &body) || !bytes_start_with(*rest, BYTES_OF("END ")))
        return PEM_UNFINISHED;

    digits = writer_of(arena_alloc(arena, body.size, 1), body.size);
    der = writer_of(arena_alloc(arena, body.size, 1), body.size);
    if (!digits.data || !der.data)
        return PEM_NOT_BASE64;
    gather_body(&digits, body, block);
    if (!base64_decode(&der, writer_bytes(&digits)))
        return PEM_NOT_BASE64;
    block->der = writer_bytes(&der);
    return PEM_BLOCK;
}

struct bytes pem_encode(struct arena *arena, const char *label, struct bytes der)
{
    size_t capacity = (der.size / BYTES_PER_LINE + 2) * LINE_SIZE + 2 * strlen(label);
    struct writer out = writer_of(arena_alloc(arena, capacity, 1), capacity);

    if (!out.data)
        return NO_BYTES;
    write_format(&out, "-----BEGIN %s-----\n", label);
    for (; der.size > 0; der = bytes_after(der, BYTES_PER_LINE)) {
        write_base64(&out, bytes_first(der, BYTES_PER_LINE));
        write_u8(&out, '\n');
    }
    write_format(&out, "-----END %s-----\n", label);
    ASSERT(!out.failed);
    return writer_bytes(&out);
}
