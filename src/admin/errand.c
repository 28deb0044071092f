#include "admin/errand.h"

void errands_init(struct errands *errands, unsigned core_count, unsigned home,
                  void (*wake)(struct errands *errands, unsigned core))
{
    *errands = (struct errands){.wake = wake, .core_count = core_count, .home = home, .stop = ERRANDS_AT_REST};
    list_init(&errands->waiting);
}

static void hand_to(struct errands *errands, unsigned stop)
{
    atomic_store(&errands->stop, stop);
    errands->wake(errands, stop < errands->core_count ? stop : errands->home);
}

static void start_next(struct errands *errands)
{
    struct link *next = errands->current ? NULL : list_take_first(&errands->waiting);

    if (next) {
        errands->current = CONTAINER_OF(next, struct errand, link);
        hand_to(errands, 0);
    }
}

void errand_start(struct errands *errands, struct errand *errand)
{
    list_append(&errands->waiting, &errand->link);
    start_next(errands);
}

void errands_serve(struct errands *errands, struct site *site)
{
    struct errand *errand = errands->current;

    if (atomic_load(&errands->stop) == site->index) {
        if (errand->visit(errand, site))
            hand_to(errands, site->index + 1);
        return;
    }
    atomic_store(&errands->stop, ERRANDS_AT_REST);
    errands->current = NULL;
    errand->done(errand);
    start_next(errands);
}
