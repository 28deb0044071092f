/* The sleep and wake protocol of src/base/ring.h, as node/turn.c uses it: each producer has a ring of its own to one
 * consumer, which has one doorbell.
 *
 * Each statement is one access to shared memory, and they interleave in every order. A wake-up is remembered until the
 * consumer sleeps, as an interrupt or an eventfd is. The consumer has no deadline here, so a lost wake-up leaves it
 * asleep for ever, which Spin reports as an invalid end state.
 *
 * The faults that prove.py plants:
 *
 *   NO_LAST_LOOK    the consumer sleeps without looking at the rings after it has armed the doorbell
 *   LOOK_THEN_ARM   its load passes its store, as it could if doorbell_arm were only a release
 *   RING_THEN_PUT   the producer's load passes its store, as it could if ring_put's were only a release
 */
#define PRODUCERS 2
#define ENTRIES   3 /* from each: more than fit */
#define SLOTS     2
#define WRAP      4 /* the indices run freely, and wrap */

byte produced[PRODUCERS] = WRAP - 1;
byte consumed[PRODUCERS] = WRAP - 1;
byte slots[PRODUCERS * SLOTS];
bool armed;
bool is_woken;

inline doorbell_ring()
{
    if
    :: armed ->
        atomic { was_armed = armed; armed = false }
        if
        :: was_armed -> is_woken = true; was_armed = false
        :: else
        fi
    :: else
    fi
}

/* It waits while its ring is full. The real one keeps the entry, and tries again at a deadline. */
active [PRODUCERS] proctype producer()
{
    byte entry;
    bool was_armed;

    for (entry : 1 .. ENTRIES) {
        (produced[_pid] + WRAP - consumed[_pid]) % WRAP != SLOTS;
        slots[_pid * SLOTS + produced[_pid] % SLOTS] = entry;
#ifdef RING_THEN_PUT
        doorbell_ring();
        produced[_pid] = (produced[_pid] + 1) % WRAP
#else
        produced[_pid] = (produced[_pid] + 1) % WRAP;
        doorbell_ring()
#endif
    }
}

inline look()
{
    for (ring : 0 .. PRODUCERS - 1) {
        has_entries = has_entries || produced[ring] != consumed[ring]
    }
}

/* Every entry must come once, and in order. */
inline take_all()
{
    for (ring : 0 .. PRODUCERS - 1) {
        do
        :: produced[ring] != consumed[ring] ->
            taken[ring]++;
            assert(slots[ring * SLOTS + consumed[ring] % SLOTS] == taken[ring]);
            consumed[ring] = (consumed[ring] + 1) % WRAP;
            total++
        :: else -> break
        od
    }
}

active proctype consumer()
{
    byte taken[PRODUCERS];
    byte total, ring;
    bool has_entries;

    do
    :: total == PRODUCERS * ENTRIES -> break
    :: else ->
#if defined NO_LAST_LOOK
        armed = true;
#elif defined LOOK_THEN_ARM
        look();
        armed = true;
#else
        armed = true;
        look();
#endif
        if
        :: has_entries -> has_entries = false
        :: else ->
            if
            :: skip /* woken by something else, such as a packet */
            :: skip -> atomic { is_woken -> is_woken = false }
            fi
        fi;

        if
        :: armed -> armed = false
        :: else
        fi;
        take_all()
    od
}
