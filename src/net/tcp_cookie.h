/* SYN cookies: our first sequence number holds all that a SYN said, so a SYN costs no state.
 *
 *     bits 31..8   a keyed hash of the flow, the time and the terms, plus the peer's first sequence number
 *     bits  7..0   the terms: segment size, window shift, SACK
 *
 * Nothing is kept in the timestamp, so peers without one lose nothing. Since the peer's number is
 * added and not hashed, a later segment shows exactly how far it is from the start of the stream. It
 * is never mistaken for the first one, and is told apart from a segment of a connection long gone.
 */
#pragma once

#include "base/hash.h"
#include "base/instant.h"
#include "net/tcp_segment.h"

#define TCP_COOKIE_PERIOD_S 32 /* a cookie is good for the rest of its period, and the next */
#define TCP_NO_SHIFT        15

struct tcp_flow {
    struct address peer;
    uint16_t peer_port;
    uint16_t local_port;
    uint8_t local_tag;
};

/* What the peer's SYN offered. */
struct tcp_terms {
    uint8_t mss_index : 3;
    uint8_t window_shift : 4; /* or TCP_NO_SHIFT */
    uint8_t sack : 1;
};

enum tcp_cookie_verdict {
    TCP_COOKIE_INVALID,
    TCP_COOKIE_VALID,
    TCP_COOKIE_AHEAD, /* of a good handshake, but bytes before this segment are missing */
};

struct tcp_terms tcp_terms_of(const struct tcp_flow *flow, const struct tcp_segment *syn);

/* What the peer said, rounded down to a common size. */
uint16_t tcp_terms_mss(struct tcp_terms terms);

uint32_t tcp_cookie_make(const struct hash_key *key, struct instant now, const struct tcp_flow *flow,
                         const struct tcp_segment *syn);

enum tcp_cookie_verdict tcp_cookie_check(const struct hash_key *key, struct instant now, const struct tcp_flow *flow,
                                         const struct tcp_segment *segment, struct tcp_terms *terms);

/* Added to our clock, so that timestamps do not tell the uptime (RFC 7323 7.1). */
uint32_t tcp_timestamp_offset(const struct hash_key *key, const struct tcp_flow *flow);
