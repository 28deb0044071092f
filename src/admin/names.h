/* How the access commands name a client, and page through the access state. */
#pragma once

#include "admin/command.h"

struct name {
    enum realm realm;
    uint64_t digest;
    size_t size;
    uint8_t memory[IDENTITY_NAME_MAX];
};

/* "cert:NAME" or just NAME, "user:NAME", "ip:ADDRESS" or "anonymous". With a bad one it fails the request. */
MUST_USE bool name_parse(struct request *request, struct bytes word, struct name *out);

static inline struct bytes name_bytes(const struct name *name)
{
    return BYTES(name->memory, name->size);
}

/* The three arguments of "%s%.*s". */
#define NAME_ARG(name) realm_prefix((name)->realm), BYTES_ARG(name_bytes(name))

static inline const struct revision *request_revision(const struct request *request)
{
    return request->admin->host->rulebook.current;
}

/* Ends a page's array and its result. `next` counts only if there is more. */
void request_finish_page(struct request *request, bool has_more, uint64_t next);
