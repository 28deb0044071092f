#include "net/tcp_cookie.h"

#define TERMS_BITS    8
#define DEFAULT_MSS4  536 /* RFC 9293 3.7.1 */
#define DEFAULT_MSS6  1220
#define FIRST_WINDOW  (UINT16_MAX + 1u) /* as far as a peer can get on our SYN-ACK alone, with its FIN */
#define NOT_A_PERIOD  UINT64_MAX
#define GOOD_PERIODS  2
#define GUESSES_PER_S 10
#define GUESS_BURST   1000

/* What is signed beside the flow and the period: packed terms, or one of these. */
enum subject {
    SUBJECT_MASK = 1 << TERMS_BITS,
    SUBJECT_SLOT,
    SUBJECT_TIMESTAMP,
};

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

static uint32_t sign(const struct hash_key *key, const struct tcp_flow *flow, uint64_t period, uint16_t subject)
{
    uint8_t text[sizeof *flow + sizeof period + sizeof subject];
    struct writer out = writer_of(text, sizeof text);

    write_bytes(&out, BYTES(&flow->peer, sizeof flow->peer));
    write_le16(&out, flow->peer_port);
    write_le16(&out, flow->local_port);
    write_u8(&out, flow->local_tag);
    write_le64(&out, period);
    write_le16(&out, subject);
    return (uint32_t)hash_bytes_strong(key, writer_bytes(&out));
}

static uint64_t period_of(struct instant now)
{
    return now.us / US_PER_S / TCP_COOKIE_PERIOD_S + 1;
}

static uint8_t *recent_terms_of(struct tcp_cookies *cookies, const struct tcp_flow *flow)
{
    return &cookies->recent_terms[sign(&cookies->key, flow, NOT_A_PERIOD, SUBJECT_SLOT) % TCP_RECENT_SYNS];
}

uint32_t tcp_cookie_make(struct tcp_cookies *cookies, struct instant now, const struct tcp_flow *flow,
                         const struct tcp_segment *syn)
{
    struct tcp_terms terms = tcp_terms_of(flow, syn);
    uint64_t period = period_of(now);
    uint8_t mask = (uint8_t)sign(&cookies->key, flow, period, SUBJECT_MASK);
    uint8_t packed;

    memcpy(&packed, &terms, sizeof packed);
    *recent_terms_of(cookies, flow) = packed;
    return (sign(&cookies->key, flow, period, packed) + syn->sequence) << TERMS_BITS | (packed ^ mask);
}

enum tcp_cookie_verdict tcp_verdict_at(uint32_t distance)
{
    if (distance == 0)
        return TCP_COOKIE_VALID;
    return distance <= FIRST_WINDOW ? TCP_COOKIE_AHEAD : TCP_COOKIE_INVALID;
}

static enum tcp_cookie_verdict verify(const struct hash_key *key, struct instant now, const struct tcp_flow *flow,
                                      const struct tcp_segment *segment, uint8_t *packed)
{
    uint32_t cookie = segment->acknowledgement - 1;
    uint32_t nearest = UINT32_MAX;

    for (unsigned age = 0; age < GOOD_PERIODS && nearest > 0; age++) {
        uint64_t period = period_of(now) - age;
        uint32_t first_sequence;

        *packed = (uint8_t)(cookie ^ sign(key, flow, period, SUBJECT_MASK));
        first_sequence = (cookie >> TERMS_BITS) - sign(key, flow, period, *packed);
        nearest = MIN(nearest, (segment->sequence - 1 - first_sequence) & (UINT32_MAX >> TERMS_BITS));
    }
    return tcp_verdict_at(nearest);
}

static bool echoes_our_timestamp(const struct hash_key *key, struct instant now, const struct tcp_flow *flow,
                                 const struct tcp_segment *segment)
{
    uint32_t age_ms = (uint32_t)(now.us / US_PER_MS) + tcp_timestamp_offset(key, flow) - segment->timestamp_echo;

    return segment->has_timestamps && age_ms <= GOOD_PERIODS * TCP_COOKIE_PERIOD_S * (US_PER_S / US_PER_MS);
}

enum tcp_cookie_verdict tcp_cookie_check(struct tcp_cookies *cookies, struct instant now, const struct tcp_flow *flow,
                                         const struct tcp_segment *segment, struct tcp_terms *terms)
{
    uint8_t packed;
    enum tcp_cookie_verdict verdict = verify(&cookies->key, now, flow, segment, &packed);
    bool valid = verdict == TCP_COOKIE_VALID;

    memcpy(terms, &packed, sizeof packed);
    if (valid && (packed == *recent_terms_of(cookies, flow) || echoes_our_timestamp(&cookies->key, now, flow, segment)))
        return verdict;
    if (!rate_limit_allows(&cookies->guess_limit, now, GUESSES_PER_S, GUESS_BURST) && valid)
        return TCP_COOKIE_IN_DOUBT;
    return verdict;
}

uint32_t tcp_timestamp_offset(const struct hash_key *key, const struct tcp_flow *flow)
{
    return sign(key, flow, NOT_A_PERIOD, SUBJECT_TIMESTAMP);
}
