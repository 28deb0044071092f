/* What crosses cores: errands, and the log's tail. */
#include <pthread.h>
#include <sched.h>

#include "admin/errand.h"
#include "base/log_tail.h"
#include "tests/unit/support/test.h"

#define CORES  3
#define ROUNDS 100

static struct errands errands;
static struct log_tail tail;
static atomic_bool is_over;

/* Only the errand orders the accesses to these. */
static unsigned visits;
static unsigned rounds;
static bool went_astray;

static void wake(struct errands *all, unsigned core)
{
    (void)all;
    (void)core;
}

/* It stays for two turns on each core. */
static bool visit(struct errand *errand, struct site *site)
{
    (void)errand;
    went_astray |= site->index != visits / 2 % CORES;
    return visits++ % 2 == 1;
}

static void done(struct errand *errand)
{
    if (++rounds < ROUNDS - 1)
        errand_start(&errands, errand);
    is_over = rounds == ROUNDS;
}

/* A line's size and its bytes all follow from its date. */
static void add_and_check_line(unsigned seed)
{
    uint8_t text[LOG_LINE_MAX];
    struct log_entry entry;

    memset(text, (uint8_t)seed, sizeof text);
    log_tail_add(&tail, seed, LOG_INFO, BYTES(text, seed % LOG_LINE_MAX));
    require(log_tail_read(&tail, 0, &entry));
    memset(text, (uint8_t)entry.unix_time_s, sizeof text);
    require(bytes_equal(log_entry_text(&entry), BYTES(text, (size_t)entry.unix_time_s % LOG_LINE_MAX)));
}

static void *run_core(void *argument)
{
    struct site *site = argument;

    for (unsigned turn = 0; !is_over; turn++) {
        if (errands_await(&errands, site->index)) {
            errands_serve(&errands, site);
            add_and_check_line(turn * 37);
        } else {
            sched_yield();
        }
    }
    return NULL;
}

TEST(errands_visit_each_core_in_order_and_one_at_a_time)
{
    struct errand pair[2] = {{visit, done, {0}}, {visit, done, {0}}};
    struct site sites[CORES];
    pthread_t threads[CORES];

    errands_init(&errands, CORES, CORES - 1, wake);
    errand_start(&errands, &pair[0]);
    errand_start(&errands, &pair[1]);
    for (unsigned i = 0; i < CORES; i++) {
        sites[i] = (struct site){.index = i};
        require(pthread_create(&threads[i], NULL, run_core, &sites[i]) == 0);
    }
    for (unsigned i = 0; i < CORES; i++)
        pthread_join(threads[i], NULL);
    assert_false(went_astray);
    assert_int_equal(visits, 2 * CORES * ROUNDS);
}
