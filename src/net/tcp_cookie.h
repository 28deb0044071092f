/* SYN cookies: our first sequence number holds all that a SYN said, so a SYN costs no state.
 *
 *     bits 31..8   a keyed hash of the flow, the time and the terms, plus the peer's first sequence number
 *     bits  7..0   the terms (segment size, window shift, SACK), masked with another such hash
 *
 * Nothing is kept in the timestamp, so peers without one lose nothing. Since the peer's number is
 * added and not hashed, a later segment shows exactly how far it is from the start of the stream. It
 * is never mistaken for the first one, and is told apart from a segment of a connection long gone.
 *
 * Any terms would do for a blind forger, so 2 in 2^24 of its guesses fit. Wrong guesses are therefore
 * rationed. Past the ration, a cookie also needs the terms of its flow's latest SYN, which leaves 2 in
 * 2^32; or, since a flood of SYNs overwrites those, the echo of our timestamp.
 */
#pragma once

#include "base/hash.h"
#include "base/instant.h"
#include "net/rate_limit.h"
#include "net/tcp_segment.h"

#define TCP_COOKIE_PERIOD_S 32 /* a cookie is good for the rest of its period, and the next */
#define TCP_RECENT_SYNS     4096
#define TCP_NO_SHIFT        15

struct PACKED tcp_flow {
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

struct tcp_cookies {
    struct hash_key key;
    struct rate_limit guess_limit;
    uint8_t recent_terms[TCP_RECENT_SYNS]; /* by a hash of the flow */
};

enum tcp_cookie_verdict {
    TCP_COOKIE_INVALID,
    TCP_COOKIE_VALID,
    TCP_COOKIE_AHEAD,    /* of a good handshake, but bytes before this segment are missing */
    TCP_COOKIE_IN_DOUBT, /* it may be a lucky guess; an honest peer sends it again */
};

struct tcp_terms tcp_terms_of(const struct tcp_flow *flow, const struct tcp_segment *syn);

/* What the peer said, rounded down to a common size. */
uint16_t tcp_terms_mss(struct tcp_terms terms);

/* For a segment that acknowledges our SYN, and is `distance` bytes into the stream. */
enum tcp_cookie_verdict tcp_verdict_at(uint32_t distance);

uint32_t tcp_cookie_make(struct tcp_cookies *cookies, struct instant now, const struct tcp_flow *flow,
                         const struct tcp_segment *syn);

enum tcp_cookie_verdict tcp_cookie_check(struct tcp_cookies *cookies, struct instant now, const struct tcp_flow *flow,
                                         const struct tcp_segment *segment, struct tcp_terms *terms);

/* Added to our clock, so that timestamps do not tell the uptime (RFC 7323 7.1). */
uint32_t tcp_timestamp_offset(const struct hash_key *key, const struct tcp_flow *flow);
