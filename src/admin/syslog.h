/* Sends the log to a collector, a line in each datagram (RFC 5424, RFC 5426). It runs on the network's core.
 *
 * Lines wait in the log's tail, so those from before the network was up are sent too. Those that the tail has lost
 * meanwhile show as a gap in sequenceId.
 */
#pragma once

#include "admin/collector.h"
#include "base/log_tail.h"

struct syslog {
    struct collector collector;
    struct log_tail *tail; /* NULL while it is off */
    uint64_t next_line;
};

void syslog_run(struct syslog *syslog, struct instant now);
struct instant syslog_deadline(const struct syslog *syslog);

/* Cuts the line short, between two characters, if `out` is too small. */
void syslog_write_record(struct writer *out, const struct log_entry *entry);
