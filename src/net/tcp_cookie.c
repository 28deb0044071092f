#include "net/tcp_cookie.h"

#define TERMS_BITS   8
#define DEFAULT_MSS4 536 /* RFC 9293 3.7.1 */
#define DEFAULT_MSS6 1220
#define FIRST_WINDOW (UINT16_MAX + 1u) /* as far as a peer can get on our SYN-ACK alone, with its FIN */
#define NOT_A_PERIOD UINT64_MAX

_Static_assert(sizeof(struct tcp_terms) * 8 == TERMS_BITS, "the terms are the cookie's low byte");

static const uint16_t common_sizes[] = {128, DEFAULT_MSS4, 1024, DEFAULT_MSS6, 1360, 1420, 1440, 1460};

struct tcp_terms tcp_terms_of(const struct tcp_flow *flow, const struct tcp_segment *syn)
{
    uint16_t mss = syn->mss;
    uint8_t index = ARRAY_SIZE(common_sizes) - 1;

    if (mss == 0)
        mss = address_is_ipv4(&flow->peer) ? DEFAULT_MSS4 : DEFAULT_MSS6;
    while (index > 0 && common_sizes[index] > mss)
        index--;
    return (struct tcp_terms){
        .mss_index = index,
        .window_shift = syn->has_window_shift ? syn->window_shift : TCP_NO_SHIFT,
        .sack = syn->sack_permitted,
    };
}

uint16_t tcp_terms_mss(struct tcp_terms terms)
{
    return common_sizes[terms.mss_index];
}

static uint32_t sign(const struct hash_key *key, const struct tcp_flow *flow, uint64_t period, uint8_t terms)
{
    uint8_t text[sizeof *flow + sizeof period + sizeof terms];
    struct writer out = writer_of(text, sizeof text);

    write_bytes(&out, BYTES(&flow->peer, sizeof flow->peer));
    write_le16(&out, flow->peer_port);
    write_le16(&out, flow->local_port);
    write_u8(&out, flow->local_tag);
    write_le64(&out, period);
    write_u8(&out, terms);
    return (uint32_t)hash_bytes_strong(key, writer_bytes(&out));
}

static uint64_t period_of(struct instant now)
{
    return now.us / US_PER_S / TCP_COOKIE_PERIOD_S + 1;
}

uint32_t tcp_cookie_make(const struct hash_key *key, struct instant now, const struct tcp_flow *flow,
                         const struct tcp_segment *syn)
{
    struct tcp_terms terms = tcp_terms_of(flow, syn);
    uint8_t packed;

    memcpy(&packed, &terms, sizeof packed);
    return (sign(key, flow, period_of(now), packed) + syn->sequence) << TERMS_BITS | packed;
}

enum tcp_cookie_verdict tcp_cookie_check(const struct hash_key *key, struct instant now, const struct tcp_flow *flow,
                                         const struct tcp_segment *segment, struct tcp_terms *terms)
{
    enum tcp_cookie_verdict verdict = TCP_COOKIE_INVALID;
    uint32_t cookie = segment->acknowledgement - 1;
    uint8_t packed = (uint8_t)cookie;

    memcpy(terms, &packed, sizeof packed);
    for (unsigned age = 0; age < 2; age++) {
        uint32_t first_sequence = (cookie >> TERMS_BITS) - sign(key, flow, period_of(now) - age, packed);
        uint32_t distance = (segment->sequence - 1 - first_sequence) & (UINT32_MAX >> TERMS_BITS);

        if (distance == 0)
            return TCP_COOKIE_VALID;
        if (distance <= FIRST_WINDOW)
            verdict = TCP_COOKIE_AHEAD;
    }
    return verdict;
}

uint32_t tcp_timestamp_offset(const struct hash_key *key, const struct tcp_flow *flow)
{
    return sign(key, flow, NOT_A_PERIOD, 0);
}
