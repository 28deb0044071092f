/* The HTTP request that opens a WebSocket for MQTT (RFC 6455 section 4.2), and its answer. */
#pragma once

#include "base/writer.h"

#define UPGRADE_MAX_REQUEST_SIZE  (16 * KIB)
#define UPGRADE_MAX_RESPONSE_SIZE 384

enum upgrade_result {
    UPGRADE_NEED_MORE,
    UPGRADE_ACCEPTED,
    UPGRADE_REFUSED,
};

struct upgrade {
    size_t request_size;
    const char *refusal; /* the cause, for the log */
};

/* Writes the response, unless more is needed. Any path and any origin will do. */
MUST_USE enum upgrade_result upgrade_answer(struct bytes input, struct upgrade *upgrade, struct writer *response);
