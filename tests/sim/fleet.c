#include "tests/sim/fleet.h"

#include <stdlib.h>

#include "tests/unit/support/test.h"

/* Cores that still find work after this many turns at one instant never sleep. */
#define MAX_TURNS_AT_ONCE 100000

struct fleet fleet;

void fleet_start(uint64_t seed, struct sim_disk *disk)
{
    world_start(&fleet.world, seed, 1 + (unsigned)(seed / 2 % WORLD_MAX_CORES), disk);
    fleet.client_count = 0;
    fleet.guest_count = 0;
    fleet.overhear = NULL;
    fleet.run_hosts = NULL;
    if (disk)
        disk->run_others = fleet_run_to;
}

void fleet_add_client(void)
{
    sim_client_init(&fleet.clients[fleet.client_count], &fleet.world, fleet.client_count);
    fleet.client_count++;
}

uint64_t fleet_stop(void)
{
    uint64_t trace = fleet.world.to_clients.trace;

    while (fleet.client_count > 0)
        sim_client_destroy(&fleet.clients[--fleet.client_count]);
    world_stop(&fleet.world);
    return trace;
}

bool fleet_is_subscribed(void)
{
    for (unsigned i = 0; i < fleet.client_count; i++) {
        if (!fleet.clients[i].is_subscribed)
            return false;
    }
    return true;
}

bool fleet_has_delivered_all(void)
{
    for (unsigned i = 0; i < fleet.client_count * fleet.client_count; i++) {
        if (!sim_client_has_all_of(&fleet.clients[i / fleet.client_count], &fleet.clients[i % fleet.client_count],
                                   fleet.owes_everything))
            return false;
    }
    return true;
}

bool fleet_last_has_all_retained(void)
{
    const struct sim_client *last = &fleet.clients[fleet.client_count - 1];

    for (const struct sim_client *publisher = fleet.clients; publisher < last; publisher++) {
        if (!sim_client_has_retained_of(last, publisher))
            return false;
    }
    return true;
}

static void run_one_instant(void)
{
    struct wire_frame frame;

    while (link_queue_receive(&fleet.world.to_clients, &frame)) {
        for (unsigned i = 0; i < fleet.client_count; i++)
            sim_socket_take_frame(&fleet.clients[i].socket, &frame);
        for (unsigned i = 0; i < fleet.guest_count; i++)
            sim_socket_take_frame(fleet.guests[i], &frame);
        if (fleet.overhear)
            fleet.overhear(&frame);
    }
    for (unsigned i = 0; i < fleet.guest_count; i++) {
        sim_socket_read(fleet.guests[i]);
        sim_socket_send_frames(fleet.guests[i]);
    }
    for (unsigned i = 0; i < fleet.client_count; i++)
        sim_client_run(&fleet.clients[i]);
    for (int turns = 0; world_run_a_core(&fleet.world); turns++)
        assert_true(turns < MAX_TURNS_AT_ONCE);
}

/* Runs what is due now, and moves the clock on. False if that has reached `end`. */
static bool advance(struct instant end)
{
    struct instant next;

    run_one_instant();
    next = fleet.run_hosts ? instant_earlier(fleet.run_hosts(), end) : end;
    next = instant_earlier(next, world_next_event(&fleet.world));
    for (unsigned i = 0; i < fleet.client_count; i++)
        next = instant_earlier(next, sim_client_deadline(&fleet.clients[i]));
    for (unsigned i = 0; i < fleet.guest_count; i++)
        next = instant_earlier(next, peer_deadline(&fleet.guests[i]->tcp));
    fleet.world.dice.env.now.us = MAX(next.us, world_now(&fleet.world).us + 1);
    return !instant_reached(end, world_now(&fleet.world));
}

void fleet_run_to(struct instant end)
{
    while (advance(end))
        continue;
}

bool fleet_run_until(bool (*is_done)(void), uint32_t limit_s)
{
    struct instant end = instant_plus_s(world_now(&fleet.world), limit_s);

    while (!fleet.world.broken_promise && !is_done() && advance(end))
        continue;
    return !fleet.world.broken_promise && is_done();
}

static uint32_t some(uint32_t most)
{
    return world_chance(&fleet.world, 400) ? 0 : 1 + world_pick(&fleet.world, most);
}

void fleet_choose_faults(void)
{
    fleet.world.faults.inward.lost = some(100);
    fleet.world.faults.inward.doubled = some(50);
    fleet.world.faults.inward.late = some(200);
    fleet.world.faults.outward = fleet.world.faults.inward;
    fleet.world.faults.inward.damaged = some(20);
    fleet.world.faults.device_full = some(100);
    fleet.world.faults.allocation_fails = some(50);
    fleet.world.faults.core_stalls = some(5);
    fleet.world.faults.connection_breaks = some(30);
}

uint64_t fleet_setting(const char *name, uint64_t otherwise)
{
    const char *value = getenv(name);

    return value ? strtoull(value, NULL, 10) : otherwise;
}
