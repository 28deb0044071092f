/* The stack on a test bench: any number of cores with their relay, a device whose frames the test
 * supplies and inspects, and a handler that records what it is told.
 *
 * The link is 10.0.0.0/24. We are 10.0.0.2, and the gateway is 10.0.0.1.
 */
#pragma once

#include "base/buffer.h"
#include "net/net.h"
#include "tests/unit/net/wire.h"
#include "tests/unit/support/fake_env.h"

#define RIG_MAX_CORES   4
#define RIG_MAX_STREAMS 16
#define RIG_QUEUE_SIZE  1024
#define RIG_PORT        1883

struct rig_queue {
    struct wire_frame frames[RIG_QUEUE_SIZE];
    unsigned from_core[RIG_QUEUE_SIZE];
    unsigned taken;
    unsigned added;
};

struct rig_core {
    struct net *net;
    unsigned index;
    struct nic nic;
    struct net_relay relay;
    struct stream_handler handler;
    uint8_t *lent; /* the last frame received, in a block of just its size */
    struct rig_queue received;
    struct rig_queue relayed;
};

struct rig_stream {
    struct stream *stream; /* NULL once the handler may no longer use it */
    struct rig_core *core;
    struct endpoint peer;
    struct buffer received;
    unsigned drained;
    bool ended;
    enum stream_end why;
};

struct rig {
    struct fake_env fake;
    struct fake_env own; /* whose heap holds what the rig itself needs */
    unsigned core_count;
    struct rig_core cores[RIG_MAX_CORES];
    struct rig_queue sent;
    unsigned stream_count; /* of all that were opened; only the first few are recorded */
    struct rig_stream streams[RIG_MAX_STREAMS];

    /* For the test to set. */
    enum admission admission; /* on RIG_PORT */
    bool refuse_open;
    bool device_full;
    bool relay_full;
    void (*on_received)(struct rig_stream *stream);
    void (*on_drained)(struct rig_stream *stream);
};

extern struct rig rig;

struct address rig_address(const char *text);
struct prefix rig_prefix(const char *text);

/* Its MAC is made from the end of its address. */
struct wire_host rig_host(const char *address);

/* Our own MAC, with that address. */
struct wire_host rig_us(const char *address);
struct net_settings rig_static_settings(void);

/* Odd cores have checksum and segmentation offload. */
void rig_start(uint64_t seed, unsigned core_count, struct net_settings settings);

/* Checks that nothing has leaked. */
void rig_stop(void);

/* Gives every core turns until none has anything more to do at this instant. */
void rig_settle(void);
void rig_queue_frame(unsigned core, const struct wire_frame *frame);
void rig_deliver(struct wire_frame frame); /* to core 0; then it settles */
struct instant rig_deadline(void);

/* Stops at every deadline on the way, as a core that sleeps would. */
void rig_advance_us(uint64_t us);
void rig_advance_ms(uint64_t ms);

/* Advances until a frame is sent, which must be within the limit. Returns the time that took. */
uint64_t rig_await_ms(uint64_t limit_ms);

/* The oldest frame that was sent, or NULL. */
const struct wire_frame *rig_take_frame(void);

/* The same, but there must be one. */
struct wire_view rig_take(void);
unsigned rig_waiting(void);
void rig_discard(void);

/* Over all cores. */
uint64_t rig_drops(enum net_drop cause);

bool rig_write(struct rig_stream *stream, struct bytes data);
size_t rig_queued(struct rig_stream *stream);
void rig_refuse_input(struct rig_stream *stream);
void rig_pause(struct rig_stream *stream, bool paused);
void rig_close(struct rig_stream *stream);
void rig_abort(struct rig_stream *stream);

/* The bytes of an endless stream in which a misplaced one shows. Valid until the next call. */
struct bytes rig_pattern(size_t offset, size_t size);
