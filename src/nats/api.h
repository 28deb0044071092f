/* JetStream's API, which is JSON in requests to $JS.API. Streams and readers share this.
 *
 * https://docs.nats.io/reference/reference-protocols/nats_api_reference
 */
#pragma once

#include "base/json.h"
#include "base/json_reader.h"
#include "nats/client_state.h"

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S  UINT64_C(1000000000)

#define API_BODY_MAX (NATS_SUBJECT_MAX + 512)

enum api_error {
    API_UNAVAILABLE = 10008,
    API_NO_SUCH_MESSAGE = 10037,
    API_MESSAGE_TOO_LARGE = 10054,
    API_NO_SUCH_STREAM = 10059,
};

struct api_answer {
    enum nats_outcome outcome;
    struct json json; /* after NATS_DONE */
    uint64_t error;   /* after NATS_REFUSED, or 0 */
    char why[160];    /* after any failure */
};

/* Half of `keep_alive_s`, and at least 2 s. */
uint32_t api_timeout_ms(const struct nats *nats);

/* Sends `body` to $JS.API and the rest of the subject. If it cannot, the link is going down and no answer comes. */
PRINTF(4, 5)
void api_call(struct nats *nats, struct nats_request *request, struct bytes body, const char *format, ...);

struct api_answer api_read_answer(enum nats_outcome outcome, const struct nats_message *reply);

/* 0 if it is missing, or something else. */
uint64_t api_number(struct json object, const char *key);

/* "2026-12-25T04:44:23.5Z" or with an offset, as Unix time. 0 likewise. */
uint64_t api_time_ns(struct json object, const char *key);
