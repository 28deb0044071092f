/* What connections keep of their certificates. Clients of one CA differ only in their serial numbers, so the rest
 * of a chain, its *lineage*, is kept once for each core. */
#include "tls/handshake.h"
#include "tls/trust.h"

/* A CA can issue any number of intermediates. A client beyond this limit must come again whenever trust changes,
 * so its standing has the generation in place of its serial number. */
#define LINEAGES_MAX    1024
#define LINEAGE_UNKNOWN UINT16_MAX

static struct tls_chain lineage_at(const struct tls_core *core, size_t index)
{
    struct tls_chain lineage;

    memcpy(&lineage, buffer_data(&core->lineages) + index * sizeof lineage, sizeof lineage);
    return lineage;
}

static bool have_same_lineage(const struct tls_chain *a, const struct tls_chain *b)
{
    if (a->length != b->length || a->is_named_by_uri != b->is_named_by_uri)
        return false;
    for (size_t i = 0; i < a->length; i++) {
        if (a->ids[i].issuer != b->ids[i].issuer || a->keys[i] != b->keys[i] ||
            (i > 0 && a->ids[i].serial != b->ids[i].serial))
            return false;
    }
    return true;
}

bool tls_handshake_standing(const struct tls_handshake *handshake, struct tls_standing *out)
{
    struct tls_core *core = handshake->core;
    const struct tls_chain *chain = &handshake->peer.chain;
    size_t count = buffer_size(&core->lineages) / sizeof *chain;

    out->serial = chain->ids[0].serial;
    for (size_t i = 0; i < count; i++) {
        struct tls_chain known = lineage_at(core, i);

        out->lineage = (uint16_t)i;
        if (have_same_lineage(&known, chain))
            return true;
    }
    out->lineage = (uint16_t)count;
    if (count < LINEAGES_MAX)
        return buffer_append(&core->lineages, core->env->heap, BYTES(chain, sizeof *chain));
    out->lineage = LINEAGE_UNKNOWN;
    out->serial = tls_chain_objection(core, chain) ? core->trust_generation - 1 : core->trust_generation;
    return true;
}

static struct tls_chain chain_of(const struct tls_core *core, struct tls_standing standing)
{
    struct tls_chain chain = lineage_at(core, standing.lineage);

    chain.ids[0].serial = standing.serial;
    return chain;
}

const char *tls_standing_objection(const struct tls_core *core, const struct tls_records *records,
                                   struct tls_standing standing)
{
    struct tls_chain chain;

    if (records->tls12 && !core->server->settings.allow_tls12)
        return "TLS 1.2 is no longer allowed";
    if (standing.lineage == LINEAGE_UNKNOWN)
        return standing.serial == core->trust_generation ? NULL : "its certificate must be checked again";
    chain = chain_of(core, standing);
    return tls_chain_objection(core, &chain);
}

bool tls_standing_is_of(const struct tls_core *core, struct tls_standing standing, uint64_t digest)
{
    return standing.lineage != LINEAGE_UNKNOWN && tls_certificate_digest(chain_of(core, standing).ids[0]) == digest;
}
