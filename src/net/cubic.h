/* The congestion window: slow start (RFC 5681) and CUBIC (RFC 9438), counting bytes, in integers. */
#pragma once

#include "base/instant.h"

struct cubic {
    uint32_t window;
    uint32_t threshold;
    uint32_t prior_window; /* before the last reduction */
    uint32_t plateau;      /* W_max */

    /* An epoch is one unbroken stretch of congestion avoidance. */
    bool in_epoch;
    uint32_t epoch_start_ms;
    uint32_t plateau_ms;  /* K */
    uint32_t reno_window; /* W_est */
    uint32_t reno_remainder;
    uint32_t remainder;
};

void cubic_init(struct cubic *cubic, uint32_t mss);

/* For bytes that were delivered while the window was what held the sender back. */
void cubic_grow(struct cubic *cubic, uint32_t delivered, uint32_t mss, struct instant now, uint32_t rtt_us);

/* RFC 9438 5.8: time in which the window was not used up does not count. */
static inline void cubic_rest(struct cubic *cubic)
{
    cubic->in_epoch = false;
}

/* Sets the threshold after a loss. Bringing the window down to it is left to the caller. */
void cubic_reduce(struct cubic *cubic, uint32_t mss);

/* The loss was none. */
void cubic_undo(struct cubic *cubic, uint32_t prior_threshold);
