#include "admin/state.h"
#include "base/version.h"
#include "broker/survey.h"

static struct admin *admin_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct admin, census.errand);
}

/* For a struct that holds nothing but uint64_t. */
static void add_counters(void *sum, const void *part, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t))
        store_le64((uint8_t *)sum + at, load_le64((uint8_t *)sum + at) + load_le64((const uint8_t *)part + at));
}

static void count_expiries(struct census *census, const struct site *site)
{
    for (enum tls_expiry_kind kind = 0; kind < TLS_EXPIRY_KINDS; kind++) {
        int64_t expiry_s = tls_core_first_expiry(site->tls, kind);

        census->certificate_left_s[kind] = expiry_s == INT64_MAX ? FIGURE_ABSENT : expiry_s - site->env->unix_time_s;
    }
}

static bool count_core(struct errand *errand, struct site *site)
{
    struct admin *admin = admin_of(errand);
    struct census *census = &admin->census.census;

    add_counters(&census->edge, edge_counters(site->edge), sizeof census->edge);
    census->core_handshakes[site->index] = (int64_t)edge_counters(site->edge)->handshakes;
    if (site->net)
        add_counters(&census->net, net_counters(site->net), sizeof census->net);
    if (site->index == 0)
        count_expiries(census, site);
    admin->host->count(admin->host, site, census);
    return true;
}

static void set_text(char text[CENSUS_TEXT_SIZE], const char *value)
{
    struct writer out = writer_of(text, CENSUS_TEXT_SIZE - 1);

    write_format(&out, "%s", value);
}

static void count_disk(struct census *census, const struct store_status *status)
{
    static const char *const states[] = {
        [STORE_LOADING] = "loading", [STORE_READY] = "ready",   [STORE_FULL] = "full",
        [STORE_FAILING] = "failing", [STORE_FAILED] = "failed",
    };

    set_text(census->disk.state, status ? states[status->state] : "none: NOT DURABLE");
    census->is_healthy = !status || status->state == STORE_READY;
    census->disk.is_durable = status && status->state != STORE_FAILED;
    census->disk.database_used_bytes = status ? (int64_t)status->database_used_bytes : FIGURE_ABSENT;
    census->disk.database_capacity_bytes = status ? (int64_t)status->database_capacity_bytes : FIGURE_ABSENT;
    census->disk.telemetry_used_bytes = status ? (int64_t)status->telemetry_used_bytes : FIGURE_ABSENT;
    census->disk.telemetry_capacity_bytes = status ? (int64_t)status->telemetry_capacity_bytes : FIGURE_ABSENT;
    census->disk.damage_found = status ? (int64_t)status->damage_found : FIGURE_ABSENT;
    census->disk.worker_restarts = status ? status->worker_restarts : FIGURE_ABSENT;
    census->disk.backup_age_s = status && status->backup_unix_time_s > 0
                                    ? MAX(census->unix_time_s - status->backup_unix_time_s, (int64_t)0)
                                    : FIGURE_ABSENT;
}

static void count_broker(struct admin *admin, struct census *census)
{
    struct writer fingerprint = writer_of(census->fingerprint, CENSUS_TEXT_SIZE - 1);
    struct heap *heap = admin->env->heap;
    struct store_status status;

    set_text(census->version, KEELMQ_VERSION);
    write_hex(&fingerprint, BYTES(survey_config(admin->broker)->fingerprint, CONFIG_FINGERPRINT_SIZE));
    census->uptime_s = instant_us_between(admin->started, admin->env->now) / US_PER_S;
    census->unix_time_s = admin->env->unix_time_s;

    census->broker = *broker_stats(admin->broker);
    census->sessions_offline = census->broker.sessions - MIN(census->broker.connections, census->broker.sessions);
    census->messages_dropped = broker_stats_dropped(&census->broker);
    census->packets_sent = census->broker.messages_sent + census->broker.replies_sent;
    rates_update(&admin->census.rates, admin->broker, admin->env->now);
    memcpy(census->rates, admin->census.rates.averages, sizeof census->rates);
    census->commands_done = admin->commands_done;
    census->commands_failed = admin->commands_failed;

    census->memory_capacity_bytes = heap->capacity;
    census->memory_used_bytes = heap->capacity - MIN(heap->available(heap), heap->capacity);
    for (size_t at = 0; !census->has_backbone && at < sizeof census->backbone; at += sizeof(uint64_t))
        store_le64((uint8_t *)&census->backbone + at, (uint64_t)FIGURE_ABSENT);
    count_disk(census, survey_store(admin->broker, &status) ? &status : NULL);
}

static void begin(struct admin *admin)
{
    struct census_office *office = &admin->census;

    if (office->is_under_way || list_is_empty(&office->waiting))
        return;
    office->is_under_way = true;
    for (struct link *link; (link = list_take_first(&office->waiting));)
        list_append(&office->served, link);
    memset(&office->census, 0, sizeof office->census);
    for (size_t i = 0; i < MAX_CORES; i++)
        office->census.core_busy_us[i] = office->census.core_load_percent[i] = office->census.core_handshakes[i] =
            FIGURE_ABSENT;
    errand_start(&admin->host->errands, &office->errand);
}

static void conclude(struct errand *errand)
{
    struct admin *admin = admin_of(errand);
    struct census_office *office = &admin->census;

    count_broker(admin, &office->census);
    for (struct link *link; (link = list_take_first(&office->served));) {
        struct census_wait *wait = CONTAINER_OF(link, struct census_wait, link);

        wait->ready(wait, &office->census);
    }
    office->is_under_way = false;
    begin(admin);
}

void census_init(struct admin *admin)
{
    admin->census.errand = (struct errand){.visit = count_core, .done = conclude};
    admin->census.rates.sampled = admin->env->now;
    list_init(&admin->census.waiting);
    list_init(&admin->census.served);
}

void census_take(struct admin *admin, struct census_wait *wait)
{
    if (link_is_listed(&wait->link))
        return;
    list_append(&admin->census.waiting, &wait->link);
    begin(admin);
}
