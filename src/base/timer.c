/* Time is read as digits of TIMER_SLOT_BITS. A timer waits on the level of the highest digit in
 * which its deadline differs from the wheel's time, in the slot of that digit. When the wheel
 * reaches the slot, the timer is placed again, on a lower level or among the expired. */
#include "base/timer.h"

#define LATEST_MS ((UINT64_C(1) << (TIMER_LEVELS * TIMER_SLOT_BITS)) - 1)

struct slot {
    unsigned level;
    unsigned index;
    uint64_t start_ms;
};

void timer_wheel_init(struct timer_wheel *wheel, struct instant now)
{
    wheel->now_ms = now.us / US_PER_MS;
    list_init(&wheel->expired);
    for (unsigned level = 0; level < TIMER_LEVELS; level++) {
        wheel->occupied[level] = 0;
        for (unsigned index = 0; index < TIMER_SLOTS; index++)
            list_init(&wheel->slots[level][index]);
    }
}

static void place(struct timer_wheel *wheel, struct timer *timer)
{
    if (timer->deadline_ms <= wheel->now_ms) {
        list_append(&wheel->expired, &timer->link);
        return;
    }

    unsigned level = (63 - (unsigned)__builtin_clzll(timer->deadline_ms ^ wheel->now_ms)) / TIMER_SLOT_BITS;
    unsigned index = (timer->deadline_ms >> (level * TIMER_SLOT_BITS)) % TIMER_SLOTS;

    list_append(&wheel->slots[level][index], &timer->link);
    wheel->occupied[level] |= UINT64_C(1) << index;
}

void timer_set(struct timer_wheel *wheel, struct timer *timer, struct instant deadline)
{
    timer_cancel(timer);
    if (deadline.us == NEVER.us)
        return;
    timer->deadline_ms = MIN(deadline.us / US_PER_MS + (deadline.us % US_PER_MS != 0), LATEST_MS);
    place(wheel, timer);
}

static bool find_first_slot(const struct timer_wheel *wheel, struct slot *slot)
{
    for (unsigned level = 0; level < TIMER_LEVELS; level++) {
        if (wheel->occupied[level] == 0)
            continue;

        unsigned shift = level * TIMER_SLOT_BITS;
        uint64_t higher_digits = ALIGN_DOWN(wheel->now_ms >> shift, TIMER_SLOTS);

        slot->level = level;
        slot->index = (unsigned)__builtin_ctzll(wheel->occupied[level]);
        slot->start_ms = (higher_digits + slot->index) << shift;
        return true;
    }
    return false;
}

struct timer *timer_wheel_take_expired(struct timer_wheel *wheel, struct instant now)
{
    uint64_t now_ms = now.us / US_PER_MS;
    struct link *link;
    struct slot slot;

    while (list_is_empty(&wheel->expired)) {
        if (now_ms <= wheel->now_ms)
            return NULL;
        if (!find_first_slot(wheel, &slot) || slot.start_ms > now_ms) {
            wheel->now_ms = now_ms;
            return NULL;
        }
        wheel->now_ms = slot.start_ms;
        wheel->occupied[slot.level] &= ~(UINT64_C(1) << slot.index);
        while ((link = list_take_first(&wheel->slots[slot.level][slot.index])))
            place(wheel, CONTAINER_OF(link, struct timer, link));
    }
    link = list_take_first(&wheel->expired);
    return CONTAINER_OF(link, struct timer, link);
}

struct instant timer_wheel_next(const struct timer_wheel *wheel)
{
    struct slot slot;

    if (!list_is_empty(&wheel->expired))
        return (struct instant){0};
    return find_first_slot(wheel, &slot) ? (struct instant){slot.start_ms * US_PER_MS} : NEVER;
}
