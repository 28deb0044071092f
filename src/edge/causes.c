#include "edge/edge.h"

const char *edge_cause_name(enum edge_cause cause)
{
    static const char *const names[] = {
        [EDGE_CLOSED_BY_PEER] = "closed_by_peer",
        [EDGE_CLOSED_BY_BROKER] = "closed_by_broker",
        [EDGE_LOST] = "lost",
        [EDGE_KEEP_ALIVE_PASSED] = "keep_alive",
        [EDGE_TOO_SLOW] = "too_slow",
        [EDGE_DISPLACED] = "displaced",
        [EDGE_BAD_PROXY_HEADER] = "bad_proxy_header",
        [EDGE_ADDRESS_NOT_ALLOWED] = "address_not_allowed",
        [EDGE_BAD_HANDSHAKE] = "bad_handshake",
        [EDGE_BAD_CERTIFICATE] = "bad_certificate",
        [EDGE_BAD_RECORD] = "bad_record",
        [EDGE_BAD_WEBSOCKET] = "bad_websocket",
        [EDGE_BAD_PACKET] = "bad_packet",
        [EDGE_PACKET_TOO_LARGE] = "packet_too_large",
        [EDGE_BAD_LOGIN] = "bad_login",
        [EDGE_LOCKED_OUT] = "locked_out",
        [EDGE_NO_MEMORY] = "no_memory",
        [EDGE_UNANSWERED] = "unanswered",
        [EDGE_NOT_ADMITTED] = "not_admitted",
    };

    _Static_assert(ARRAY_SIZE(names) == EDGE_CAUSE_COUNT, "every cause has a name");
    return names[cause];
}
