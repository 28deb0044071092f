/* Who waits for whom: slow subscribers, and publishers over their rate. docs/mqtt.md has the rules.
 *
 * A publisher waits for one subscriber at a time. That wait ends when the subscriber has drained some
 * of its queue or is found to lag, and neither needs a publisher to move. So there is no deadlock.
 *
 * Time is counted in ticks, and a late tick is still one tick. So a stall of the whole machine is
 * not held against a subscriber. Nor is one of another core, during which its record is wiped.
 */
#pragma once

#include "broker/session.h"

#define PACE_BLAME_WINDOW_S 10

/* Part of a client's activity. */
struct pace {
    struct instant needed_until; /* for its history, even if the client is idle */

    struct {
        struct list waiters; /* by publisher.link, longest waiting first */
        uint32_t starving;   /* how many of them have other subscribers with nothing to do */
        bool watched;
        bool drained; /* since the last tick */
        bool lagging;
        uint8_t idle_ticks;
        struct instant next_tick;
        struct instant blamed_until;
        uint32_t blame_us[PACE_BLAME_WINDOW_S]; /* for each of the last seconds */
    } subscriber;

    struct {
        struct link link;
        struct pace *blocker; /* NULL unless paused */
        bool starves_others;
        uint32_t last_blocker; /* its tag, or 0 */
        struct instant has_others_until;
        uint64_t paid_until_ns; /* for its rate */
    } publisher;
};

/* From the best state to take a message in to the worst. */
enum pace_state {
    PACE_IDLE,
    PACE_BUSY,
    PACE_BEHIND, /* its buffer is full, so its publishers must wait */
    PACE_LAGGING,
    PACE_OFFLINE,
};

void pace_init(struct pace *pace);

/* Whether its activity may be freed. If only time stands in the way, the client will be woken. */
bool pace_is_over(struct broker *broker, struct client *client);

/* The client waits no more, and nobody waits for it. */
void pace_leave_as_publisher(struct broker *broker, struct client *client);
void pace_leave_as_subscriber(struct broker *broker, struct client *client);

enum pace_state pace_state_of(struct broker *broker, const struct session *session);
bool pace_buffer_is_full(struct broker *broker, const struct session *session);

/* What a session that is online has yet to read, as far as we know. */
size_t pace_load_bytes(const struct session *session);

/* The subscriber took some of what it was sent. */
void pace_note_drained(struct client *client);

/* After its queue has changed, and on its timer: finds whether a subscriber lags. */
void pace_review(struct broker *broker, struct client *client);

/* If a subscriber has room, lets the publisher that has waited longest go on. */
void pace_resume_next(struct broker *broker, struct client *client);

/* Makes a publisher wait. `starves_others` is whether the same message is for an idle subscriber too. */
void pace_pause(struct broker *broker, struct client *publisher, struct client *subscriber, bool starves_others);

/* For a publisher that has an activity: whether this was the last to pause it. If one of its messages
 * was not for that one but for an idle subscriber, its pauses in the next second count as starving others. */
bool pace_was_paused_by(const struct client *publisher, const struct client *subscriber);
void pace_note_other_audience(struct broker *broker, struct client *publisher);

/* False if the publisher is over its rate. It is then woken in time. */
MUST_USE bool pace_rate_allows(struct broker *broker, struct client *client);
void pace_charge_rate(struct broker *broker, struct client *client);
