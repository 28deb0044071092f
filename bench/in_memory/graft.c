/* A million handshakes take half an hour. This gives a connection what one would have left at both its ends. */
#include "bench/in_memory/stand.h"
#include "edge/internal.h"
#include "node/internal.h"
#include "tls/keys.h"

static struct tls_records *make_records(struct heap *heap, bool is_client)
{
    struct tls_records settled = {.aead = TLS_AES_128_GCM, .is_client = is_client};
    struct tls_records *records = heap_alloc_zeroed(heap, tls_records_size(&settled));

    ASSERT(records);
    *records = settled;
    return records;
}

void stand_graft_tls(struct stand *stand, uint32_t number)
{
    struct connection *connection = slots_find(&stand->core->edge->slots, number);
    struct tls_records *ours = make_records(stand->env.heap, false);
    struct tls_records *theirs = make_records(stand->outside->heap, true);
    size_t size = tls_secret_size(ours);

    ASSERT(connection && !connection->tls);
    random_fill(stand->env.random, ours->secrets, TLS_DIRECTION_COUNT * size);
    memcpy(tls_secret(theirs, TLS_IN), tls_secret(ours, TLS_OUT), size);
    memcpy(tls_secret(theirs, TLS_OUT), tls_secret(ours, TLS_IN), size);
    connection->tls = ours;
    stand->devices[number].records = theirs;
}
