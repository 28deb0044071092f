#include "edge/inspect.h"

#include "edge/internal.h"
#include "edge/refusals.h"

/* So that a flood of SYNs costs next to nothing more for being noted. */
#define UNANSWERED_BURST       20
#define UNANSWERED_INTERVAL_MS 100

bool edge_inspect(struct edge *edge, struct handle handle, struct edge_view *out)
{
    const struct connection *connection = slots_find(&edge->slots, handle.slot);
    struct transport *transport = edge->transport;

    if (!connection || connection->generation != handle.generation || !connection->stream)
        return false;
    *out = (struct edge_view){
        .peer = transport->peer(transport, connection->stream),
        .has_tls = connection->tls != NULL,
        .has_websocket = connection->speaks_websocket,
        .keep_alive_s = connection->awaits_broker ? 0 : connection->keep_alive_s,
        .silence_ms = keep_alive_silence_ms(edge, connection),
        .round_trip_us = transport->round_trip_us ? transport->round_trip_us(transport, connection->stream) : 0,
        .unsent_bytes = transport->queued(transport, connection->stream),
    };
    return true;
}

void inspect_refusal(struct edge *edge, const struct arrival *arrival, enum edge_cause cause, struct bytes reason)
{
    struct refused_client client = {.peer = arrival->peer, .cause = edge_cause_name(cause)};
    uint8_t memory[REFUSAL_TEXTS][REFUSAL_TEXT_MAX_BYTES];
    struct writer texts[REFUSAL_TEXTS];

    if (!edge->refusals)
        return;
    for (enum refusal_text text = 0; text < REFUSAL_TEXTS; text++)
        texts[text] = writer_of(memory[text], sizeof memory[text]);
    if (arrival->name_size > 0)
        write_format(&texts[REFUSAL_NAME], "%s%.*s", realm_prefix(arrival->realm),
                     BYTES_ARG(BYTES(arrival->name, arrival->name_size)));
    if (arrival->handshake) {
        tls_handshake_write_subject(arrival->handshake, &texts[REFUSAL_SUBJECT]);
        tls_handshake_write_versions(arrival->handshake, &texts[REFUSAL_VERSIONS]);
        tls_handshake_write_suites(arrival->handshake, &texts[REFUSAL_SUITES]);
    }
    for (enum refusal_text text = 0; text < REFUSAL_TEXTS; text++)
        client.texts[text] = text == REFUSAL_REASON ? reason : writer_bytes(&texts[text]);
    refusals_add(edge->refusals, edge->env, &client);
}

void inspect_unanswered(struct edge *edge, const struct endpoint *peer, const char *reason)
{
    struct instant *paid_until = &edge->admission.unanswered_paid_until;
    uint64_t debt_us = instant_us_between(edge->env->now, *paid_until);

    if (!edge->refusals || debt_us >= (uint64_t)UNANSWERED_BURST * UNANSWERED_INTERVAL_MS * US_PER_MS)
        return;
    *paid_until = instant_plus_ms(instant_plus_us(edge->env->now, debt_us), UNANSWERED_INTERVAL_MS);
    refusals_add(edge->refusals, edge->env,
                 &(struct refused_client){
                     .peer = *peer,
                     .cause = "syn_ignored",
                     .may_be_forged = true,
                     .texts[REFUSAL_REASON] = bytes_from_string(reason),
                 });
}
