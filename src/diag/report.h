/* What the diagnostics found. The JSON and the dashboard are both made from this alone; docs/diagnostics.md has the
 * meaning of each field.
 *
 * A figure of 0 was not measured, and an empty text has nothing to say. Both are null in the JSON.
 */
#pragma once

#include "base/json_reader.h"

#define DIAG_FORMAT   1
#define DIAG_JSON_KEY "keelmq_diagnostics" /* the first member, by which a report is found in a log */
#define DIAG_JSON_MAX (48 * KIB)

#define DIAG_NOT_TESTED "not tested: " /* starts a problem that is no fault */

#define DIAG_NAME_SIZE 32
#define DIAG_TEXT_SIZE 96

/* `found` also counts those for which there was no room. */
struct diag_list {
    uint64_t count;
    uint64_t found;
};

#define DIAG_LIST(type, max)   \
    struct {                   \
        struct diag_list list; \
        type items[max];       \
    }

/* The next item of a list, or NULL if it is full. */
#define DIAG_ADD(owner)     \
    ((owner)->list.found++, \
     (owner)->list.count < ARRAY_SIZE((owner)->items) ? &(owner)->items[(owner)->list.count++] : NULL)

/* For a list whose length the machine has no say in. */
#define DIAG_ADD_SURELY(owner)                                                        \
    (ASSERT((owner)->list.count < ARRAY_SIZE((owner)->items)), (owner)->list.found++, \
     &(owner)->items[(owner)->list.count++])

struct diag_cpu {
    char model[DIAG_TEXT_SIZE];
    char hypervisor[DIAG_NAME_SIZE];
    char features[DIAG_TEXT_SIZE]; /* those that matter to the broker, with spaces between */
    uint64_t cores;
    uint64_t clock_mhz;
    char clock_problem[DIAG_TEXT_SIZE];
};

struct diag_memory {
    uint64_t total_bytes;
    uint64_t free_bytes;
    uint64_t tested_bytes;
    uint64_t read_bytes_per_s;
    uint64_t write_bytes_per_s;
    uint64_t copy_bytes_per_s;
};

struct diag_nic {
    char name[DIAG_TEXT_SIZE];
    char mac[DIAG_NAME_SIZE];
    char link[DIAG_NAME_SIZE];
    uint64_t mtu;
    uint64_t queue_pairs;
    bool checksum_offload;
    char problem[DIAG_TEXT_SIZE];
};

/* Large requests in order, then small ones at random. */
struct diag_transfers {
    uint64_t bytes_per_s;
    uint64_t samples;
    uint64_t p50_us;
    uint64_t p90_us;
    uint64_t p99_us;
    uint64_t max_us;
    char problem[DIAG_TEXT_SIZE];
};

struct diag_disk {
    char name[DIAG_TEXT_SIZE];
    char serial[DIAG_TEXT_SIZE];
    uint64_t size_bytes;
    uint64_t sector_bytes;
    bool read_only;
    struct diag_transfers reads;
    struct diag_transfers writes;
    uint64_t write_offset; /* where the write test runs, if it may */
    uint64_t write_bytes;
};

struct diag_function {
    char address[DIAG_NAME_SIZE];
    char id[DIAG_NAME_SIZE];
    char kind[DIAG_NAME_SIZE];
};

struct diag_primitive {
    char name[DIAG_NAME_SIZE];
    uint64_t runs;
    uint64_t median_ns;
};

struct diag_handshake {
    char group[DIAG_NAME_SIZE];
    uint64_t runs;
    uint64_t server_ns;
    uint64_t client_ns;
};

struct diag_crypto {
    DIAG_LIST(struct diag_handshake, 4) handshakes;
    DIAG_LIST(struct diag_primitive, 16) primitives;
    char problem[DIAG_TEXT_SIZE];
};

struct diag_source {
    char name[DIAG_NAME_SIZE];
    uint64_t credited_bits;
    char problem[DIAG_TEXT_SIZE];
};

struct diag_test {
    char name[DIAG_NAME_SIZE];
    char result[DIAG_NAME_SIZE];
    bool passed;
};

struct diag_entropy {
    DIAG_LIST(struct diag_source, 8) sources;
    DIAG_LIST(struct diag_test, 8) tests;
    char problem[DIAG_TEXT_SIZE];
};

struct diag_report {
    char date[DIAG_NAME_SIZE];
    char architecture[DIAG_NAME_SIZE];
    char loader[DIAG_NAME_SIZE];
    uint64_t duration_ms;
    uint64_t screen_width;
    uint64_t screen_height;
    struct diag_cpu cpu;
    struct diag_memory memory;
    DIAG_LIST(struct diag_nic, 8) network;
    DIAG_LIST(struct diag_disk, 8) disks;
    char disks_problem[DIAG_TEXT_SIZE];
    DIAG_LIST(struct diag_function, 64) pci;
    struct diag_crypto crypto;
    struct diag_entropy entropy;
};

/* Sets a text, with '?' for all but printable ASCII and with no quotes or backslashes, so that its JSON is as long. */
#define DIAG_SET(text, ...) diag_set_text(text, sizeof(text), __VA_ARGS__)
PRINTF(3, 4) void diag_set_text(char *text, size_t size, const char *format, ...);

/* One line with no newline, of at most DIAG_JSON_MAX. */
void diag_report_write(const struct diag_report *report, struct writer *out);

/* `text` is a report, or a log with reports in it, of which the last is taken. Members that are unknown or absent are
 * no error. False with the line, the cause and the way out in `failure`. */
struct diag_failure {
    size_t line; /* 0: the text as a whole */
    size_t column;
    char cause[2 * DIAG_TEXT_SIZE];
    const char *remedy;
};

MUST_USE bool diag_report_read(struct diag_report *report, struct bytes text, struct diag_failure *failure);
