/* Runs a scenario until no site in it is left to fail.
 *
 * A scenario is a list of steps. A step returns whether all went as it should, and is repeated until it does so with no
 * failure; so it can be begun again at any point, and the node must get over each failure by itself.
 *
 * Meanwhile a fleet exchanges messages (tests/sim/client.h). In the end the power is cut, and then the fleet and an
 * absent subscriber must have all that was acknowledged, and the node must give all its memory back.
 *
 * A new scenario is a file in this folder with a TEST that calls `sweep_node`. links.c is a short one.
 */
#pragma once

#include "tests/sim/allocations/visitor.h"
#include "tests/sim/fleet.h"

struct sweep_step {
    const char *name;
    bool (*run)(void);
};

#define STEP(function) {#function, function}
#define STEPS(...)              \
    (const struct sweep_step[]) \
    {                           \
        __VA_ARGS__, {0}        \
    }

struct scenario {
    /* Changes the configuration, and creates the visitors. It is called before each run, and no site fails in it. */
    void (*prepare)(struct world *world);
    void (*finish)(void); /* after each run, or NULL */
    const struct sweep_step *steps;
    bool has_no_disk;
};

void sweep_node(const struct scenario *scenario);

/* For code that no node runs. After each attempt, `heap` must be as it was. */
void sweep_steps(struct fake_heap *heap, const struct sweep_step *steps);

/* The rest is for steps. */

/* Notes that the broker has acknowledged a message that is to appear on `topic`, which is under "kept/". */
void sweep_note_promise(const char *topic, unsigned number);

/* A payload that no message has had, for "#%u". */
unsigned sweep_next_number(void);

/* Publishes at QoS 1 under "kept/", and notes the promise. */
bool sweep_publish(struct visitor *visitor);

void sweep_wait_ms(uint32_t ms);

/* Until the node serves again, with the access state that it had. */
bool sweep_cut_power(void);

/* Holds what `prepare` makes, until the run ends. */
struct arena *sweep_arena(void);
