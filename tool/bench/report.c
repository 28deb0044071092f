#include "tool/bench/report.h"

#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

#define LABEL_WIDTH 36
#define VALUE_WIDTH 14
#define LINE_SIZE   128

static uint64_t read_clock_ns(clockid_t clock)
{
    struct timespec now;

    return clock_gettime(clock, &now) == 0 ? (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec : 0;
}

uint64_t report_clock_ns(void)
{
    return read_clock_ns(CLOCK_MONOTONIC);
}

/* The Rss of smaps_rollup is exact, and those of statm and status are not. */
static uint64_t resident_bytes(int pid)
{
    char text[4 * KIB];
    struct bytes rest;
    ssize_t size;
    uint64_t kib;
    int fd;

    snprintf(text, sizeof text, "/proc/%d/smaps_rollup", pid);
    fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    size = read(fd, text, sizeof text);
    close(fd);
    rest = BYTES(text, (size_t)MAX(size, (ssize_t)0));
    rest = bytes_after(rest, text_find(rest, BYTES_OF("Rss:")) + strlen("Rss:"));
    return text_parse_number(text_trim(bytes_split(&rest, 'k')), 10, UINT64_MAX / KIB, &kib) ? kib * KIB : 0;
}

struct reading report_read(const struct plan *plan)
{
    struct reading reading = {.time_ns = report_clock_ns(), .own_cpu_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID)};
    clockid_t clock;

    if (plan->broker_pid > 0 && clock_getcpuclockid(plan->broker_pid, &clock) == 0) {
        reading.broker_cpu_ns = read_clock_ns(clock);
        reading.broker_resident_bytes = resident_bytes(plan->broker_pid);
    }
    return reading;
}

static void print_figure(struct report *report, const char *key, const char *label, double value, int decimals)
{
    if (report->plan->as_json)
        printf("%s\"%s\": %.*f", report->has_figures ? ", " : "{", key, decimals, value);
    else
        printf("%-*s%*.*f\n", LABEL_WIDTH, label, VALUE_WIDTH, decimals, value);
    report->has_figures = true;
}

void report_count(struct report *report, const char *key, const char *label, uint64_t count)
{
    print_figure(report, key, label, (double)count, 0);
}

void report_number(struct report *report, const char *key, const char *label, double number)
{
    print_figure(report, key, label, number, number < 1000 ? 3 : 0);
}

void report_cost(struct report *report, const char *unit, uint64_t count, struct reading start, struct reading end)
{
    double elapsed_ns = (double)MAX(end.time_ns - start.time_ns, UINT64_C(1));
    double broker_ns = (double)(end.broker_cpu_ns - start.broker_cpu_ns);
    char label[LINE_SIZE];

    report_number(report, "seconds", "seconds", elapsed_ns / (double)NS_PER_S);
    snprintf(label, sizeof label, "%s rate, a second", unit);
    report_number(report, "per_second", label, (double)count * (double)NS_PER_S / elapsed_ns);
    if (end.broker_cpu_ns > start.broker_cpu_ns && count > 0) {
        snprintf(label, sizeof label, "broker CPU per %s, us", unit);
        report_number(report, "broker_cpu_us", label, broker_ns / (double)NS_PER_US / (double)count);
        report_number(report, "broker_cores", "cores that the broker used", broker_ns / elapsed_ns);
    }
    if (end.own_cpu_ns > start.own_cpu_ns)
        report_number(report, "generator_cores", "cores that the generator used",
                      (double)(end.own_cpu_ns - start.own_cpu_ns) / elapsed_ns);
}

void report_end(struct report *report)
{
    if (report->plan->as_json)
        printf("}\n");
    fflush(stdout);
}
