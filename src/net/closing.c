#include "net/closing.h"

#include "net/stack.h"
#include "net/tcp_connection.h"

bool net_is_closing(const struct net *net)
{
    LIST_FOR_EACH (link, &net->tcp.closing) {
        if (!CONTAINER_OF(link, struct tcp_connection, in_list)->fin_acknowledged)
            return true;
    }
    return false;
}
