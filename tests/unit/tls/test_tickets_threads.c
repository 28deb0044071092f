#include <pthread.h>

#include "tests/unit/support/test.h"
#include "tests/unit/tls/link.h"
#include "tls/core.h"

#define ROUNDS 25

/* Each stands for a core. All use the server of the first. */
static struct tls_rig rigs[2];
static atomic_bool finished;

static void start_cores(void)
{
    char room[LOG_LINE_MAX];
    struct writer error = writer_of(room, sizeof room);

    tls_rig_init(&rigs[0]);
    tls_rig_start(&rigs[0]);
    rigs[1] = (struct tls_rig){.ca = rigs[0].ca, .device = rigs[0].device, .pki = rigs[0].pki};
    fake_env_init(&rigs[1].fake, 7);
    rigs[1].core = tls_core_create(&rigs[1].fake.env, rigs[0].server, &error);
    require(rigs[1].core);
}

static void stop_cores(void)
{
    tls_core_destroy(rigs[1].core);
    tls_rig_finish(&rigs[0]);
}

TEST(a_ticket_is_good_on_another_core)
{
    struct tls_link *first;

    start_cores();
    first = TLS_CONNECT(&rigs[0], .certificate = rigs[0].device);
    tls_link_assert_admitted(TLS_CONNECT(&rigs[1], .resume = first->client), "device-7");
    tls_link_destroy(first);
    stop_cores();
}

static void *rotate_keys(void *argument)
{
    (void)argument;
    while (!finished) {
        fake_env_advance_ms(&rigs[0].fake, TLS_RIG_TICKET_LIFETIME_S * UINT64_C(1000));
        tls_core_maintain(rigs[0].core);
    }
    return NULL;
}

TEST(clients_get_in_while_another_core_rotates_the_keys)
{
    struct tls_link *previous = NULL;
    pthread_t thread;

    start_cores();
    require(pthread_create(&thread, NULL, rotate_keys, NULL) == 0);
    for (int round = 0; round < ROUNDS || rigs[0].server->ticket_keys.newest < ROUNDS; round++) {
        struct tls_link *link =
            TLS_CONNECT(&rigs[1], .certificate = rigs[1].device, .resume = previous ? previous->client : NULL);

        if (previous)
            tls_link_assert_admitted(previous, "device-7");
        previous = link;
    }
    finished = true;
    pthread_join(thread, NULL);
    tls_link_assert_admitted(previous, "device-7");
    stop_cores();
}
