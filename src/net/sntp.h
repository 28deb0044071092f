/* An SNTP client (RFC 4330, RFC 5905). In a round it asks every server at once, and they vote.
 *
 * It knows nothing of our own date, and tells the servers nothing of it. What it learns is the date at which the
 * monotonic clock read 0.
 */
#pragma once

#include "base/env.h"
#include "net/datagram.h"

#define SNTP_SERVERS_MAX 8

enum sntp_status {
    SNTP_SILENT,
    SNTP_ANSWERED,
    SNTP_OUTVOTED,
    SNTP_UNSYNCHRONIZED,
    SNTP_TOO_SLOW,
    SNTP_RESTING, /* it has asked us to slow down */
    SNTP_DENIED,  /* it has told us to go away, and is never asked again */
};

struct sntp_server {
    struct datagram_handler handler;
    struct sntp *sntp;
    struct endpoint endpoint;
    struct flow *flow; /* during a round */
    bool is_awaited;
    uint64_t nonce;
    struct instant asked;
    enum sntp_status status;
    int64_t date_at_zero_us;
    uint32_t rest_s;
    struct instant rests_until;
};

struct sntp {
    struct env *env;
    struct datagrams *datagrams;
    int64_t pivot_s;
    struct instant round_ends; /* NEVER between rounds */
    size_t server_count;
    struct sntp_server servers[SNTP_SERVERS_MAX];
};

void sntp_init(struct sntp *sntp, struct env *env, struct datagrams *datagrams);
void sntp_add_server(struct sntp *sntp, struct endpoint endpoint);

/* A timestamp repeats every 136 years, and is taken for the date that is nearest to `pivot_s`. */
void sntp_begin_round(struct sntp *sntp, int64_t pivot_s);

/* Call this once `round_ends` is reached, which is early if all have answered, or to give the round up.
 * True if more than half of all servers agree to within a second; the result is then their median. */
bool sntp_end_round(struct sntp *sntp, int64_t *date_at_zero_us);

const char *sntp_status_text(enum sntp_status status);
