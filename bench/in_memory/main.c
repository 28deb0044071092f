/* The portable path in memory, stage by stage. It prints tables in Markdown; docs/performance.md has the method. */
#include <stdio.h>
#include <stdlib.h>

#include "bench/in_memory/paths.h"
#include "crypto/primitives.h"

#define ROUNDS          3
#define PAIRS           16
#define FAN             100
#define SMALL           64
#define FEW             10000
#define MANY            100000
#define MILLION         1000000
#define TLS_CONNECTIONS 10000
#define WARM_UP_SHARE   5
#define HANDSHAKES      192
#define COUNTED_BURSTS  4

#define HANDSHAKES_AT_ONCE 16 /* as `keelmq bench` makes them */

#define TIME_WAIT_US       (UINT64_C(300) * US_PER_S) /* by then TCP has forgotten them */
#define BUDGET_CONNECTIONS 50000
#define IDLE_BUDGET        400
#define SUBSCRIBED_BUDGET  512

static double median(const double values[ROUNDS])
{
    return MAX(MIN(values[0], values[1]), MIN(MAX(values[0], values[1]), values[2]));
}

static void print_stages(void)
{
    static const struct shape shapes[] = {
        {"16 pairs, 64 B", PAIRS, 1, SMALL, false, 1},
        {"16 pairs, 64 B, two topics in turn", PAIRS, 1, SMALL, false, 2},
        {"1 to 100, 64 B", 1, FAN, SMALL, false, 1},
        {"1 to 100, 64 B, two topics in turn", 1, FAN, SMALL, false, 2},
        {"16 pairs, 1 KiB", PAIRS, 1, KIB, false, 1},
        {"16 pairs, 64 B, one message a record", PAIRS, 1, SMALL, true, 1},
    };

    printf("| CPU for each delivery at QoS 0 | The broker's core alone | With the edge and TCP | With TLS too |\n"
           "| --- | --- | --- | --- |\n");
    for (const struct shape *shape = shapes; shape < shapes + ARRAY_SIZE(shapes); shape++) {
        printf("| %s |", shape->title);
        for (enum stage stage = STAGE_CORE; stage <= STAGE_TLS; stage++) {
            double costs_ns[ROUNDS];

            for (int i = 0; i < ROUNDS; i++)
                costs_ns[i] = time_messages(stage, shape, BURST, FOR_A_WHILE);
            printf(" %.0f ns (%.1f M/s) |", median(costs_ns), 1e3 / median(costs_ns));
        }
        printf("\n");
    }
}

enum crowd {
    CROWD_CONNECTIONS,
    CROWD_SUBSCRIPTIONS,
    CROWD_RETAINED,
};

/* The last device sends a burst to some of `count` topics: at random, or in order from `first`. Returns its size. */
static size_t publish_to_crowd(struct stand *stand, uint32_t count, uint32_t first, bool retain, bool in_order)
{
    static uint8_t memory[BURST * PACKET_MAX];
    struct writer burst = writer_of(memory, sizeof memory);

    for (uint32_t i = first; i < first + BURST; i++)
        write_publish(&burst, (in_order ? i : random_u32(stand->env.random)) % count, SMALL, retain);
    stand_write(stand, stand->device_count - 1, writer_bytes(&burst));
    stand_settle(stand);
    return burst.size;
}

static double time_crowd(enum crowd crowd, uint32_t count)
{
    bool are_devices = crowd == CROWD_CONNECTIONS;
    struct stand *stand = stand_open(are_devices ? STAGE_PLAIN : STAGE_CORE, (are_devices ? count : 1) + 1);
    double costs_ns[ROUNDS];

    connect_devices(stand, 0, stand->device_count, are_devices);
    for (uint32_t i = 0; i < count; i++) {
        if (crowd == CROWD_SUBSCRIPTIONS)
            subscribe(stand, 0, i);
        if (i % BURST == 0 && crowd == CROWD_RETAINED)
            publish_to_crowd(stand, count, i, true, true);
        else if (i % BURST == 0 || i + 1 == count)
            stand_settle(stand);
    }
    for (int i = 0; i < ROUNDS; i++) {
        uint64_t sent_bytes = 0;
        uint64_t messages = 0;

        for (stand->cpu_ns = stand->received_bytes = 0; stand->cpu_ns < RUN_NS; messages += BURST)
            sent_bytes += publish_to_crowd(stand, count, 0, crowd == CROWD_RETAINED, false);
        ASSERT(stand->received_bytes == (crowd == CROWD_RETAINED ? 0 : sent_bytes));
        costs_ns[i] = (double)stand->cpu_ns / (double)messages;
    }
    stand_close(stand);
    return median(costs_ns);
}

static void print_growth(void)
{
    static const char *const titles[] = {
        [CROWD_CONNECTIONS] = "Connections, each with a subscription; with the edge and TCP",
        [CROWD_SUBSCRIPTIONS] = "Subscriptions of one client; the core alone",
        [CROWD_RETAINED] = "Retained topics, which are replaced; the core alone",
    };

    printf("| CPU for a message to one at random of | 10,000 | 100,000 | Growth |\n| --- | --- | --- | --- |\n");
    for (enum crowd crowd = CROWD_CONNECTIONS; crowd <= CROWD_RETAINED; crowd++) {
        double few_ns = time_crowd(crowd, FEW);
        double many_ns = time_crowd(crowd, MANY);

        printf("| %s | %.0f ns | %.0f ns | %.2f× |\n", titles[crowd], few_ns, many_ns, many_ns / few_ns);
    }
}

/* The longest run of pages shows whether what was freed is of use for anything else. */
static size_t largest_block_mib(struct heap *heap)
{
    for (size_t mib = heap->available(heap) / MIB; mib > 0; mib--) {
        void *block = heap_alloc(heap, mib * MIB);

        heap_free(heap, block);
        if (block)
            return mib;
    }
    return 0;
}

/* Returns the bytes for each connection. With STAGE_PLAIN, TLS is grafted on. */
static double print_idle_row(const char *title, enum stage stage, uint32_t count, bool subscribes)
{
    struct stand *stand = stand_open(stage, count);
    uint32_t warm_up = count / WARM_UP_SHARE;
    size_t largest_mib = largest_block_mib(stand->env.heap);
    size_t warm_bytes;
    size_t full_bytes;
    size_t left_bytes;
    double each_bytes;

    stand->grafts = stage == STAGE_PLAIN;
    connect_devices(stand, 0, warm_up, subscribes);
    warm_bytes = stand_used_bytes(stand);
    connect_devices(stand, warm_up, count, subscribes);
    full_bytes = stand_used_bytes(stand);
    each_bytes = (double)(full_bytes - warm_bytes) / (count - warm_up);
    for (uint32_t i = 0; i < count; i++) {
        stand_reset(stand, i);
        if ((i + 1) % AT_ONCE == 0 || i + 1 == count)
            stand_settle(stand);
    }
    stand->env.now.us += TIME_WAIT_US;
    left_bytes = stand_used_bytes(stand);
    printf("| %s | %.0f B | %.1f MiB | %.1f MiB | %zu of %zu MiB |\n", title, each_bytes, (double)full_bytes / MIB,
           (double)left_bytes / MIB, largest_block_mib(stand->env.heap), largest_mib);
    stand_close(stand);
    return each_bytes;
}

static void print_idle_header(void)
{
    printf("| Idle connections | Each | In all | After they have left | Largest free block then |\n"
           "| --- | --- | --- | --- | --- |\n");
}

static void print_idle(void)
{
    print_idle_header();
    print_idle_row("10,000 with mutual TLS", STAGE_TLS, TLS_CONNECTIONS, false);
    print_idle_row("10,000 with mutual TLS and a subscription", STAGE_TLS, TLS_CONNECTIONS, true);
    print_idle_row("1,000,000 with synthesised TLS secrets", STAGE_PLAIN, MILLION, false);
}

static void print_million(void)
{
    print_idle_header();
    print_idle_row("1,000,000 with mutual TLS", STAGE_TLS, MILLION, false);
}

/* For `make test`. */
static void check_budget(void)
{
    print_idle_header();
    if (print_idle_row("50,000 with synthesised TLS secrets", STAGE_PLAIN, BUDGET_CONNECTIONS, false) > IDLE_BUDGET ||
        print_idle_row("The same with a subscription", STAGE_PLAIN, BUDGET_CONNECTIONS, true) > SUBSCRIBED_BUDGET) {
        fprintf(stderr, "An idle connection may take %d B, or %d B with a subscription. See docs/performance.md.\n",
                IDLE_BUDGET, SUBSCRIBED_BUDGET);
        exit(1);
    }
}

/* What the server of a mutual handshake cannot do without. */
static double time_primitives(void)
{
    static const char *const needed[] = {"X25519 exchange", "P-256 sign", "P-256 verify", "P-256 verify"};
    struct stand *stand = stand_open(STAGE_CORE, 1);
    struct primitives *primitives = primitives_open(&stand->env, stand->server.certificate->der);
    uint64_t total_ns = 0;

    for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
        size_t index = 0;
        uint64_t start_ns;

        while (index < primitives_count() && strcmp(primitives_name(index), needed[i]) != 0)
            index++;
        ASSERT(primitives && primitives_choose(primitives, index) && primitives_run(primitives));
        start_ns = stand_cpu_ns();
        for (int run = 0; run < HANDSHAKES; run++)
            ASSERT(primitives_run(primitives));
        total_ns += stand_cpu_ns() - start_ns;
    }
    primitives_close(primitives);
    stand_close(stand);
    return (double)total_ns / HANDSHAKES;
}

static void print_handshakes(void)
{
    static const char *const titles[] = {
        [VISITOR_NEW] = "A new device",
        [VISITOR_RETURNING] = "A returning device, with no ticket",
        [VISITOR_RESUMING] = "A device with a ticket",
    };
    double together_ns[ARRAY_SIZE(titles)][ROUNDS];
    double alone_ns[ARRAY_SIZE(titles)][ROUNDS];
    double bare_ns[ROUNDS];

    for (int i = 0; i < ROUNDS; i++) {
        bare_ns[i] = time_primitives();
        for (enum visitor visitor = VISITOR_NEW; visitor <= VISITOR_RESUMING; visitor++) {
            together_ns[visitor][i] = time_connections(visitor, HANDSHAKES_AT_ONCE, HANDSHAKES);
            alone_ns[visitor][i] = time_connections(visitor, 1, HANDSHAKES);
        }
    }
    printf("| CPU from SYN to CONNACK (÷ the bare primitives) | %d at a time | One at a time |\n| --- | --- | --- |\n"
           "| The bare primitives: one X25519 exchange, one signature, two checks | %.0f µs | |\n",
           HANDSHAKES_AT_ONCE, median(bare_ns) / 1e3);
    for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
        printf("| %s | %.0f µs (%.2f×) | %.0f µs (%.2f×) |\n", titles[i], median(together_ns[i]) / 1e3,
               median(together_ns[i]) / median(bare_ns), median(alone_ns[i]) / 1e3,
               median(alone_ns[i]) / median(bare_ns));
}

/* For bench/hardening.py, which counts instructions: a fixed amount of work on each stand, and a line that names it. */
static void run_counted(void)
{
    static const struct shape small = {"64 B", PAIRS, 1, SMALL, false, 1};
    static const struct shape large = {"1 KiB", PAIRS, 1, KIB, false, 1};
    static const struct shape lone = {"64 B", 1, 1, SMALL, false, 1};

    printf("16 pairs, 64 B at QoS 0: the broker's core alone\n");
    time_messages(STAGE_CORE, &small, BURST, COUNTED_BURSTS);
    printf("with the edge and TCP\n");
    time_messages(STAGE_PLAIN, &small, BURST, COUNTED_BURSTS);
    printf("with TLS too\n");
    time_messages(STAGE_TLS, &small, BURST, COUNTED_BURSTS);
    printf("16 pairs, 1 KiB, with TLS\n");
    time_messages(STAGE_TLS, &large, BURST, 1);
    printf("one message of 64 B at a time, with TLS\n");
    time_messages(STAGE_TLS, &lone, 1, BURST);
    printf("a new device, from SYN to CONNACK\n");
    time_connections(VISITOR_NEW, HANDSHAKES_AT_ONCE, HANDSHAKES_AT_ONCE);
}

static const struct table {
    const char *name;
    void (*print)(void);
    bool must_be_named;
} tables[] = {
    {"stages", print_stages, false}, {"growth", print_growth, false},  {"handshakes", print_handshakes, false},
    {"idle", print_idle, false},     {"million", print_million, true}, {"budget", check_budget, true},
    {"counted", run_counted, true},
};

int main(int count, char **words)
{
    bool is_named[ARRAY_SIZE(tables)] = {0};

    for (int i = 1; i < count; i++) {
        size_t index = 0;

        while (strcmp(tables[index].name, words[i]) != 0) {
            if (++index == ARRAY_SIZE(tables)) {
                fprintf(stderr, "Usage: in_memory [stages] [growth] [handshakes] [idle] [million] [budget] [counted]\n"
                                "The last three run only when named: a million TLS handshakes, a test of sizes,\n"
                                "and the work that `make bench-hardening` counts.\n");
                return 2;
            }
        }
        is_named[index] = true;
    }
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        if (count > 1 ? is_named[i] : !tables[i].must_be_named) {
            tables[i].print();
            printf("\n");
            fflush(stdout);
        }
    }
    return 0;
}
