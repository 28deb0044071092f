/* `keelmq bench`: from the flags to a plan. */
#include <netdb.h>
#include <netinet/in.h>
#include <time.h>

#include "tool/bench/plan.h"
#include "tool/secret.h"

#define TLS_PORT   8883
#define PLAIN_PORT 1883

#define DEFAULT_SECONDS    5
#define DEFAULT_TIMEOUT_S  10
#define DEFAULT_PAYLOAD    64
#define DEFAULT_WINDOW     512
#define DEFAULT_RATE       10000
#define DEFAULT_HANDSHAKES 1000

#define RUN_ID_MASK 0xffffffu

/* Of payloads that may be on their way at one time. */
#define MOST_BYTES_AHEAD (UINT64_C(1024) * MIB)

/* IPv4 first, if the name has both. */
static bool resolve(const char *host, struct address *address)
{
    struct addrinfo wish = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    int error;

    if (address_parse(bytes_from_string(host), address))
        return true;
    error = getaddrinfo(host, NULL, &wish, &found);
    if (error != 0) {
        wish.ai_family = AF_INET6;
        error = getaddrinfo(host, NULL, &wish, &found);
    }
    if (error != 0)
        return tool_refuse("Give --host a name or an address, with no port.", "cannot find %s: %s.", host,
                           gai_strerror(error));
    if (found->ai_family == AF_INET)
        *address = address_from_ipv4(load_be32(&((struct sockaddr_in *)(void *)found->ai_addr)->sin_addr));
    else
        memcpy(address->bytes, &((struct sockaddr_in6 *)(void *)found->ai_addr)->sin6_addr, sizeof address->bytes);
    freeaddrinfo(found);
    return true;
}

static struct plan read_plan(struct tool *tool, uint32_t default_clients)
{
    bool is_plain = tool_has_flag(tool, FLAG_BENCH_PLAIN);
    bool is_counted = tool_has_flag(tool, FLAG_BENCH_COUNT);

    return (struct plan){
        .host = tool_flag(tool, FLAG_BENCH_HOST, "127.0.0.1"),
        .broker.port = (uint16_t)tool_flag_number(tool, FLAG_BENCH_PORT, is_plain ? PLAIN_PORT : TLS_PORT),
        .subscriber_port = (uint16_t)tool_flag_number(tool, FLAG_BENCH_SUBSCRIBER_PORT, 0),
        .is_plain = is_plain,
        .version = strcmp(tool_flag(tool, FLAG_BENCH_MQTT, "5"), "5") == 0 ? MQTT_VERSION_5 : MQTT_VERSION_3_1_1,
        .folder = tool_flag(tool, FLAG_DIR, "."),
        .certificate = tool_flag(tool, FLAG_BENCH_CERT, NULL),
        .user = tool_flag(tool, FLAG_BENCH_USER, NULL),
        .run_id = random_u32(&tool->system.random) & RUN_ID_MASK,
        .timeout_s = tool_flag_number(tool, FLAG_BENCH_TIMEOUT, DEFAULT_TIMEOUT_S),
        .broker_pid = (int)tool_flag_number(tool, FLAG_BENCH_PID, 0),
        .as_json = tool_has_flag(tool, FLAG_JSON),
        .clients = tool_flag_number(tool, FLAG_BENCH_CLIENTS, default_clients),
        .count = tool_flag_number(tool, FLAG_BENCH_COUNT, UINT32_MAX - 1),
        .seconds =
            tool_flag_number(tool, FLAG_BENCH_SECONDS, is_counted ? flags[FLAG_BENCH_SECONDS].max : DEFAULT_SECONDS),
        .resumes = tool_has_flag(tool, FLAG_BENCH_RESUME),
        .subscribes = tool_has_flag(tool, FLAG_BENCH_SUBSCRIPTION),
        .qos = (uint8_t)(*tool_flag(tool, FLAG_BENCH_QOS, "0") - '0'),
        .payload_size = tool_flag_number(tool, FLAG_BENCH_PAYLOAD, DEFAULT_PAYLOAD),
        .window = tool_flag_number(tool, FLAG_BENCH_WINDOW, DEFAULT_WINDOW),
        .is_unbatched = tool_has_flag(tool, FLAG_BENCH_UNBATCHED),
    };
}

static enum exit_code carry_out(struct tool *tool, struct plan *plan, bool (*run)(struct tool *, const struct plan *))
{
    clockid_t clock;

    if (plan->is_plain && (plan->resumes || plan->is_unbatched || tool_has_flag(tool, FLAG_BENCH_CERT)))
        return command_misused(tool, "--cert, --resume and --unbatched are about TLS, so --plain excludes them.");
    if (plan->broker_pid > 0 && clock_getcpuclockid(plan->broker_pid, &clock) != 0)
        return command_misused(tool, "--pid takes the broker's process on this computer, and there is no %d.",
                               plan->broker_pid);
    if (plan->user) {
        plan->password = secret_read(tool, "Password: ");
        if (!plan->password)
            return EXIT_FAILED;
    }
    return resolve(plan->host, &plan->broker.address) && run(tool, plan) ? EXIT_DONE : EXIT_FAILED;
}

static enum exit_code run_messages(struct tool *tool, struct plan plan, uint32_t publishers, uint32_t subscribers)
{
    plan.publishers = publishers;
    plan.subscribers = subscribers;
    plan.is_paired = publishers == subscribers;
    if (!plan.certificate && !plan.user)
        plan.certificate = "service";
    if (plan.seconds == 0)
        return command_misused(tool, "--seconds 0 leaves no time to publish in.");
    if ((uint64_t)publishers * plan.window * plan.payload_size > MOST_BYTES_AHEAD)
        return command_misused(
            tool, "%u publishers, each %u messages of %u bytes ahead, need over 1 GiB; use a smaller --window.",
            publishers, plan.window, plan.payload_size);
    return carry_out(tool, &plan, messages_run);
}

static enum exit_code run_pairs(struct tool *tool, struct plan plan)
{
    return run_messages(tool, plan, plan.clients, plan.clients);
}

static enum exit_code run_fan_out(struct tool *tool, struct plan plan)
{
    return run_messages(tool, plan, 1, plan.clients);
}

static enum exit_code run_fan_in(struct tool *tool, struct plan plan)
{
    return run_messages(tool, plan, plan.clients, 1);
}

static enum exit_code run_latency(struct tool *tool, struct plan plan)
{
    plan.rate = tool_flag_number(tool, FLAG_BENCH_RATE, DEFAULT_RATE);
    return run_pairs(tool, plan);
}

static enum exit_code run_handshakes(struct tool *tool, struct plan plan)
{
    plan.count = tool_flag_number(tool, FLAG_BENCH_COUNT, DEFAULT_HANDSHAKES);
    if (plan.count > flags[FLAG_BENCH_CLIENTS].max)
        return command_misused(tool, "one run makes at most %u connections.", flags[FLAG_BENCH_CLIENTS].max);
    return carry_out(tool, &plan, handshakes_run);
}

static enum exit_code run_idle(struct tool *tool, struct plan plan)
{
    return carry_out(tool, &plan, idle_run);
}

#define WITH(name) FLAG_BIT(FLAG_BENCH_##name)
#define WITH_MESSAGES \
    (WITH(COUNT) | WITH(SECONDS) | WITH(QOS) | WITH(PAYLOAD) | WITH(WINDOW) | WITH(UNBATCHED) | WITH(SUBSCRIBER_PORT))

/* The flags that only some loads take. */
#define PARTICULAR (WITH_MESSAGES | WITH(CLIENTS) | WITH(RATE) | WITH(RESUME) | WITH(SUBSCRIPTION))

static const struct load {
    const char *name;
    enum exit_code (*run)(struct tool *tool, struct plan plan);
    uint32_t default_clients;
    flag_set flags;
} loads[] = {
    {"flow", run_pairs, 1, WITH_MESSAGES},
    {"pairs", run_pairs, 16, WITH_MESSAGES | WITH(CLIENTS)},
    {"fan-out", run_fan_out, 100, WITH_MESSAGES | WITH(CLIENTS)},
    {"fan-in", run_fan_in, 100, WITH_MESSAGES | WITH(CLIENTS)},
    {"latency", run_latency, 1, WITH_MESSAGES | WITH(CLIENTS) | WITH(RATE)},
    {"handshakes", run_handshakes, 16, WITH(CLIENTS) | WITH(COUNT) | WITH(RESUME)},
    {"idle", run_idle, 1000, WITH(CLIENTS) | WITH(SECONDS) | WITH(SUBSCRIPTION)},
};

enum exit_code bench_run(struct tool *tool)
{
    const char *name = tool->invocation.operand;
    const struct load *load = loads;

    while (strcmp(load->name, name) != 0) {
        if (++load == loads + ARRAY_SIZE(loads))
            return command_misused(
                tool, "there is no load `%s`; it is flow, pairs, fan-out, fan-in, latency, handshakes or idle.", name);
    }
    for (enum flag_id id = 0; id < FLAG_COUNT; id++) {
        if (tool_has_flag(tool, id) && (PARTICULAR & ~load->flags & FLAG_BIT(id)))
            return command_misused(tool, "%s does not apply to the load `%s`.", flags[id].name, name);
    }
    return load->run(tool, read_plan(tool, load->default_clients));
}
