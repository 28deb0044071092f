/* Mosquitto's ACL file, as a list of its rules, with their filters as KeelMQ writes them. */
#pragma once

#include "image/mosquitto_model.h"

enum permission {
    PERMIT_WRITE = 1,
    PERMIT_READ = 2,
    PERMIT_NOTHING = 4, /* a deny */
};

struct acl_line {
    struct acl_line *next;
    struct mosquitto_place place;
    bool is_pattern;
    struct bytes user; /* of a `topic` line. Empty before the first `user` line, where it is for anonymous clients. */
    unsigned permissions;
    struct bytes filter;
    bool needs_name; /* it has %u */
};

/* In the file's order, less the lines that can grant nothing in KeelMQ. A deny that KeelMQ cannot write is widened. */
struct acl_line *acl_read(struct importer *importer, const struct setting *file);

/* False only if no topic matches both, whatever names are put in. */
bool acl_may_overlap(struct bytes a, struct bytes b);
