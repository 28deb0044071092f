#include "net/cubic.h"

#define INITIAL_SEGMENTS 10 /* RFC 6928 */
#define MAX_WINDOW       (16u << 20)

/* beta = 0.7, and so alpha = 3 (1 - beta) / (1 + beta) = 9/17. */
#define BETA_TENTHS        7u
#define ALPHA_SEVENTEENTHS 9u

/* C = 0.4 segments / s^3, so the curve rises by one segment in this many ms^3. */
#define CUBED_MS_PER_SEGMENT UINT64_C(2500000000)
#define MAX_SPAN_MS          100000u /* keeps the cube within 64 bits */

void cubic_init(struct cubic *cubic, uint32_t mss)
{
    *cubic = (struct cubic){.window = INITIAL_SEGMENTS * mss, .threshold = MAX_WINDOW};
}

static uint32_t cube_root(uint64_t value)
{
    uint64_t root = 0;

    for (uint64_t bit = 1u << 20; bit > 0; bit /= 2) {
        uint64_t trial = root | bit;

        if (trial * trial * trial <= value)
            root = trial;
    }
    return (uint32_t)root;
}

static void start_epoch(struct cubic *cubic, uint32_t mss, uint32_t now_ms)
{
    cubic->in_epoch = true;
    cubic->epoch_start_ms = now_ms;
    cubic->plateau = MAX(cubic->plateau, cubic->window);
    cubic->plateau_ms = cube_root((cubic->plateau - cubic->window) * CUBED_MS_PER_SEGMENT / mss);
    cubic->reno_window = cubic->window;
}

/* RFC 9438 4.2: W_cubic(t). */
static uint32_t curve(const struct cubic *cubic, uint32_t mss, uint32_t t_ms)
{
    bool below = t_ms < cubic->plateau_ms;
    uint64_t span_ms = MIN(below ? cubic->plateau_ms - t_ms : t_ms - cubic->plateau_ms, MAX_SPAN_MS);
    uint32_t distance = (uint32_t)(span_ms * span_ms * span_ms * mss / CUBED_MS_PER_SEGMENT);

    return below ? cubic->plateau - MIN(distance, cubic->plateau) : cubic->plateau + distance;
}

/* Carries the remainder to the next call, or small acknowledgements would never add up. */
static uint32_t divide(uint64_t dividend, uint32_t divisor, uint32_t *remainder)
{
    dividend += *remainder;
    *remainder = (uint32_t)(dividend % divisor);
    return (uint32_t)(dividend / divisor);
}

static void avoid_congestion(struct cubic *cubic, uint64_t delivered, uint32_t mss, uint32_t now_ms, uint32_t rtt_ms)
{
    uint32_t alpha = cubic->reno_window < cubic->prior_window ? ALPHA_SEVENTEENTHS : 17; /* RFC 9438 4.3 */
    uint32_t window = cubic->window;
    uint32_t target = curve(cubic, mss, now_ms - cubic->epoch_start_ms + rtt_ms);

    target = MIN(MAX(target, window), window + window / 2);
    cubic->reno_window += divide(delivered * mss * alpha, window * 17, &cubic->reno_remainder);
    cubic->window += divide(delivered * (target - window), window, &cubic->remainder);
    cubic->window = MAX(cubic->window, cubic->reno_window);
}

void cubic_grow(struct cubic *cubic, uint32_t delivered, uint32_t mss, struct instant now, uint32_t rtt_us)
{
    uint32_t now_ms = (uint32_t)(now.us / US_PER_MS);

    if (cubic->window < cubic->threshold) {
        uint32_t step = MIN(delivered, cubic->threshold - cubic->window);

        cubic->window += step;
        delivered -= step;
    }
    if (delivered == 0 || cubic->window >= MAX_WINDOW)
        return;
    if (!cubic->in_epoch)
        start_epoch(cubic, mss, now_ms);
    avoid_congestion(cubic, MIN(delivered, cubic->window), mss, now_ms, rtt_us / US_PER_MS);
}

void cubic_reduce(struct cubic *cubic, uint32_t mss)
{
    uint32_t window = cubic->window;

    /* RFC 9438 4.7: a plateau that was not reached again is lowered further, to make room for others. */
    cubic->plateau = window < cubic->plateau ? window * (10 + BETA_TENTHS) / 20 : window;
    cubic->prior_window = window;
    cubic->threshold = MAX(window * BETA_TENTHS / 10, 2 * mss);
    cubic->in_epoch = false;
}

void cubic_undo(struct cubic *cubic, uint32_t prior_threshold)
{
    cubic->window = MAX(cubic->window, cubic->prior_window);
    cubic->threshold = MAX(cubic->threshold, prior_threshold);
    cubic->in_epoch = false;
}
