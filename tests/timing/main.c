#include <math.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "linux/system.h"
#include "tests/timing/timing.h"

/* Chance gives a t above this about once in 150,000 tests. */
#define LEAK_T 4.5

/* Interrupts and other programs only ever add time, so the test is repeated on the fastest shares of the runs. */
static const double shares[] = {0.1, 0.25, 0.5, 0.75, 0.9};

struct sample {
    int64_t took_ns;
    bool is_special;
};

/* Welford's running mean and variance. */
struct moments {
    double count;
    double mean;
    double squares;
};

static void moments_add(struct moments *moments, double value)
{
    double step = value - moments->mean;

    moments->count++;
    moments->mean += step / moments->count;
    moments->squares += step * (value - moments->mean);
}

static double variance_of_mean(const struct moments *moments)
{
    return moments->squares / (moments->count - 1) / moments->count;
}

static double welch_t(const struct sample *samples, size_t count, int64_t longest_ns)
{
    struct moments classes[2] = {0};

    for (size_t i = 0; i < count; i++) {
        if (samples[i].took_ns <= longest_ns)
            moments_add(&classes[samples[i].is_special], (double)samples[i].took_ns);
    }
    return fabs(classes[0].mean - classes[1].mean) / sqrt(variance_of_mean(classes) + variance_of_mean(classes + 1));
}

static int by_time(const void *one, const void *other)
{
    int64_t difference = ((const struct sample *)one)->took_ns - ((const struct sample *)other)->took_ns;

    return (difference > 0) - (difference < 0);
}

/* A share that holds only one class has no t, which fmax passes over. */
static double largest_t(struct sample *samples, size_t count)
{
    double largest = NAN;

    qsort(samples, count, sizeof *samples, by_time);
    for (size_t i = 0; i < ARRAY_SIZE(shares); i++)
        largest = fmax(largest, welch_t(samples, count, samples[(size_t)(shares[i] * (double)count)].took_ns));
    return largest;
}

static int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void time_batch(const struct subject *subject, struct random *random, struct sample samples[TIMING_BATCH])
{
    static struct input inputs[TIMING_BATCH];

    for (size_t i = 0; i < TIMING_BATCH; i++) {
        EVP_PKEY_free(inputs[i].key);
        inputs[i] = (struct input){.is_special = random_u32(random) & 1};
        subject->prepare(subject, &inputs[i]);
    }
    for (size_t i = 0; i < TIMING_BATCH; i++) {
        int64_t start_ns = now_ns();

        subject->run(subject, &inputs[i]);
        samples[i].took_ns = now_ns() - start_ns;
    }
    for (size_t i = 0; i < TIMING_BATCH; i++)
        samples[i].is_special = inputs[i].is_special;
}

/* The control's batches alternate with the real ones, so that both meet the same noise. */
static bool judge(const struct subject *subject, struct random *random)
{
    size_t count = (size_t)subject->batches * TIMING_BATCH;
    struct sample *real = calloc(2 * count, sizeof *real);
    struct sample *control = real + count;
    double real_t;
    double control_t;

    ASSERT(real);
    for (size_t done = 0; done < count; done += TIMING_BATCH) {
        subjects_leak = false;
        time_batch(subject, random, real + done);
        subjects_leak = true;
        time_batch(subject, random, control + done);
    }
    real_t = largest_t(real, count);
    control_t = largest_t(control, count);
    printf("%-22s %8zu %10" PRId64 " %7.1f %12.1f  %s\n", subject->name, count, real[count / 2].took_ns, real_t,
           control_t, real_t < LEAK_T ? (control_t > LEAK_T ? "" : "TOO NOISY TO TELL") : "LEAKS");
    fflush(stdout);
    free(real);
    return real_t < LEAK_T && control_t > LEAK_T;
}

int main(int count, char **arguments)
{
    static struct system system;
    bool passed = true;

    system_init(&system, NULL);
    subjects_open(&system.env);
    printf("%-22s %8s %10s %7s %12s\n", "Operation", "Runs", "Median ns", "t", "Control's t");
    for (size_t i = 0; i < subject_count; i++) {
        if (count < 2 || strstr(subjects[i].name, arguments[1]))
            passed &= judge(&subjects[i], system.env.random);
    }
    return !passed;
}
