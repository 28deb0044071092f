/* What makes a configuration valid. The tool and the blob's decoder apply the same checks. */
#pragma once

#include "config/schema.h"

struct config_problem {
    const char *key;
    const void *value; /* the member or list item at fault, by which a caller can find its line */
    const char *cause;
    const char *remedy;
};

struct config_checker {
    /* The problem is borrowed for the call. */
    void (*report)(struct config_checker *checker, const struct config_problem *problem);
    size_t problems;
};

/* Reports every problem, and returns true if there was none. Certificates and keys are not parsed. */
MUST_USE bool config_check(const struct config *config, struct config_checker *checker);
