#include "tool/bench/identities.h"

#include "base/date.h"
#include "tool/credential.h"

/* What every broker has. One that also has ML-KEM would otherwise do more work than its peers. */
#define GROUPS "X25519:P-256"

static bool read_own_certificate(struct identities *identities, const struct plan *plan, struct tls_credential *out)
{
    if (!plan->certificate)
        return plan->user ||
               credential_read(identities->tool, identities->pki, plan->folder, "ca", &identities->authority);
    return credential_read_for_tls(identities->tool, identities->pki, plan->folder, plan->certificate, out);
}

bool identities_open(struct identities *identities, struct tool *tool, const struct plan *plan)
{
    struct tls_client_settings settings = {
        .server_name = bytes_from_string(plan->host), .allow_tls12 = true, .groups = GROUPS};
    char reason_memory[LOG_LINE_MAX];
    struct writer reason = writer_of(reason_memory, sizeof reason_memory);

    *identities = (struct identities){.tool = tool};
    if (plan->is_plain)
        return true;
    identities->pki = tool_open_pki(tool);
    if (!credential_read_authorities(tool, identities->pki, plan->folder, &settings) ||
        !read_own_certificate(identities, plan, &settings.credential))
        return false;
    identities->core = tls_core_create_for_clients(&tool->system.env);
    identities->client = identities->core ? tls_client_create(identities->core, &settings, &reason) : NULL;
    return identities->client ||
           tool_refuse("Check the files in --dir.", "%s.", identities->core ? writer_string(&reason) : "out of memory");
}

void identities_close(struct identities *identities)
{
    tls_client_destroy(identities->client);
    tls_core_destroy(identities->core);
    if (identities->pki)
        pki_close(identities->pki);
}

const struct tls_credential *identities_get(struct identities *identities, uint32_t number)
{
    struct tool *tool = identities->tool;
    struct pki_credential made;
    struct tls_credential *credential;

    if (!identities->authority.key)
        return NULL;

    struct pki_request request = {
        .purpose = PKI_FOR_CLIENT,
        .common_name = bytes_from_string(tool_format(tool, IDENTITIES_NAME, number)),
        .not_before_s = tool->system.env.unix_time_s - SECONDS_PER_DAY,
        .not_after_s = tool->system.env.unix_time_s + SECONDS_PER_DAY,
        .issuer = &identities->authority,
    };

    /* One with no chain is refused when it is presented. */
    credential = tool_alloc(tool, 1, sizeof *credential);
    if (pki_make_credential(identities->pki, &request, &made))
        *credential = (struct tls_credential){&made.certificate->der, 1, made.key->der};
    return credential;
}
