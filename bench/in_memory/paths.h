/* What devices do on a stand, and the two paths that are measured on it: a message's and a handshake's. */
#pragma once

#include "bench/in_memory/stand.h"

#define RUN_NS      150000000 /* of the broker's CPU */
#define FOR_A_WHILE 0         /* as many bursts as take that long */
#define BURST       512
#define PACKET_MAX  (2 * KIB)
#define AT_ONCE     256

struct shape {
    const char *title;
    uint32_t publishers;
    uint32_t audience; /* of each */
    size_t payload_size;
    bool is_unbatched;
    uint32_t topics; /* that each publisher takes in turn */
};

enum visitor {
    VISITOR_NEW,
    VISITOR_RETURNING,
    VISITOR_RESUMING,
};

/* With TLS, each has its own certificate. One that subscribes takes the topic of its number. */
void connect_devices(struct stand *stand, uint32_t first, uint32_t end, bool subscribes);
void subscribe(struct stand *stand, uint32_t device, uint32_t topic_number);
void write_publish(struct writer *out, uint32_t topic_number, size_t payload_size, bool retain);

/* Nanoseconds for each delivery. A burst has at most BURST messages from each publisher. */
double time_messages(enum stage stage, const struct shape *shape, uint32_t burst_size, uint32_t bursts);

/* Nanoseconds for each of `count`, which follow a group that is not timed. */
double time_connections(enum visitor visitor, uint32_t group_size, uint32_t count);
