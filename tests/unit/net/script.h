/* TCP tests as tables: what arrives, what the handler does, and every segment that must leave.
 *
 * Sequence numbers count from each side's first byte of data, and that data is `rig_pattern`. A segment
 * that leaves without an OUT row fails the test. The peer is behind the gateway, and its MSS is K.
 */
#pragma once

#include "tests/unit/net/rig.h"

#define K    1024
#define SHUT (-1) /* as a window */

#define ACK TCP_ACK
#define FIN (TCP_FIN | TCP_ACK)
#define RST TCP_RST
#define SYN TCP_SYN

enum script_action {
    SCRIPT_IN,
    SCRIPT_OUT,
    SCRIPT_WAIT,
    SCRIPT_AWAIT,
    SCRIPT_WRITE,
    SCRIPT_PAUSE,
    SCRIPT_CLOSE,
    SCRIPT_ABORT,
    SCRIPT_RECEIVED,
    SCRIPT_ENDED,
    SCRIPT_TOO_BIG,
};

struct script_step {
    const char *file;
    int line;
    enum script_action action;
    uint8_t flags;
    uint32_t sequence;
    uint32_t size;
    uint32_t acknowledgement;
    int32_t window; /* the field. If 0: the largest going in, and anything going out */
    uint32_t timestamp;
    struct sequence_range sacks[TCP_MAX_SACKS];
    uint32_t count; /* of full segments in a row, if more than one */
    uint64_t value;
    uint64_t most;
};

#define STEP_(...) {__FILE__, __LINE__, __VA_ARGS__}

/* Flags, sequence number, size, and what is acknowledged; then any other members. */
#define IN(f, s, n, a, ...)  STEP_(SCRIPT_IN, f, s, n, .acknowledgement = (a), __VA_ARGS__)
#define OUT(f, s, n, a, ...) STEP_(SCRIPT_OUT, f, s, n, .acknowledgement = (a), __VA_ARGS__)

#define WAIT_MS(ms)            STEP_(SCRIPT_WAIT, .value = (ms))
#define AWAIT_MS(least, limit) STEP_(SCRIPT_AWAIT, .value = (least), .most = (limit)) /* until a segment leaves */
#define WRITE(size)            STEP_(SCRIPT_WRITE, .value = (size))
#define PAUSE(paused)          STEP_(SCRIPT_PAUSE, .value = (paused))
#define CLOSE                  STEP_(SCRIPT_CLOSE, .value = 0)
#define ABORT                  STEP_(SCRIPT_ABORT, .value = 0)
#define RECEIVED(total)        STEP_(SCRIPT_RECEIVED, .value = (total))
#define ENDED(why)             STEP_(SCRIPT_ENDED, .value = (why))
#define TOO_BIG(s, mtu)        STEP_(SCRIPT_TOO_BIG, .sequence = (s), .value = (mtu))

#define RUN(...)                                          \
    do {                                                  \
        const struct script_step steps[] = {__VA_ARGS__}; \
        script_run(steps, ARRAY_SIZE(steps));             \
    } while (0)

struct script {
    struct wire_host peer;
    struct wire_host us;
    struct tcp_segment syn; /* the test may change it before `script_knock` */
    struct tcp_segment syn_ack;
    struct tcp_segment last_out; /* without its data */
    uint32_t echo;               /* the timestamp that the peer echoes; the test may set it */
    uint32_t written;
};

extern struct script script;

/* Starts the rig. The SYN will offer SACK and a window shift of 2, and no timestamps. */
void script_start(unsigned core_count);

/* Sends the SYN. True if it was answered with a SYN-ACK. */
bool script_knock(void);

/* The whole handshake. */
void script_connect(void);

void script_run(const struct script_step *steps, size_t count);
