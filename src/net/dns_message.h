/* DNS messages (RFC 1035), as a client that wants a host's addresses writes and reads them. */
#pragma once

#include "base/address.h"

#define DNS_PORT          53
#define DNS_NAME_MAX      253
#define DNS_QUERY_MAX     (12 + DNS_NAME_MAX + 2 + 4)
#define DNS_ADDRESSES_MAX 4 /* that are kept of one answer */

enum dns_type {
    DNS_A = 1,
    DNS_AAAA = 28,
};

struct dns_question {
    uint16_t id;
    enum dns_type type;
    struct bytes name; /* with dots, and none at the end */
};

enum dns_result {
    DNS_ANSWERED, /* perhaps with no address */
    DNS_NO_SUCH_NAME,
    DNS_SERVER_FAILED,
};

struct dns_answer {
    enum dns_result result;
    uint32_t ttl_s; /* the least of the records that led to the addresses */
    unsigned count;
    struct address addresses[DNS_ADDRESSES_MAX];
};

/* The name is a host's: see host_name_is_valid. */
void dns_write_query(struct writer *out, const struct dns_question *question);

/* False unless it is the answer to just that question. Only records for the name, or its aliases, count. */
MUST_USE bool dns_parse_answer(struct bytes message, const struct dns_question *question, struct dns_answer *out);
