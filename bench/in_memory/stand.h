/* A broker on a test stand: one core on the kernel's allocator, and its devices, all in this thread and in memory.
 *
 * Only the broker's turns are timed. Its clock is simulated, and nothing is ever lost or late. Whatever goes wrong
 * ends the program.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/list.h"
#include "broker/broker.h"
#include "crypto/pki.h"
#include "mqtt/client.h"
#include "node/node.h"
#include "tls/client.h"

/* How much of the path is there. */
enum stage {
    STAGE_CORE,  /* the broker alone, fed with notes */
    STAGE_PLAIN, /* a whole node, fed with frames */
    STAGE_TLS,   /* the same, with mutual TLS */
};

struct device {
    struct link link; /* while it has something to send */
    struct buffer unsent;
    struct buffer partial_record;
    struct tls_handshake *handshake;
    struct tls_records *records;
    uint32_t send_next;
    uint32_t send_edge;
    uint32_t receive_next;
    uint8_t window_shift;
    bool owes_acknowledgement;
};

struct stand {
    enum stage stage;
    struct env env; /* the broker's */
    struct config config;
    uint64_t cpu_ns;
    uint64_t received_bytes; /* of MQTT, by all devices */

    struct env *outside; /* the devices' */
    struct device *devices;
    uint32_t device_count;
    struct list busy_devices;

    /* STAGE_CORE */
    struct broker *broker;
    struct channel to_broker;
    struct channel from_broker;

    /* The others */
    struct node_platform platform;
    struct node *node;
    struct node_core *core;
    struct nic nic;
    struct writer inward; /* frames, each behind its length */
    size_t inward_taken;
    struct writer outward;

    struct arena arena;
    struct pki *pki;
    struct pki_credential authority;
    struct pki_credential server;
    struct arena issued;
    struct pki *issuing;
    uint32_t issued_count;
    struct tls_core *tls;
    struct tls_client *tls_client;
    struct tls_ticket *ticket; /* the latest, if `resumes` */
    bool resumes;
    bool devices_wait; /* for the broker to be idle, and so leave it the CPU's caches as if they were elsewhere */
    bool grafts;       /* for STAGE_PLAIN; see stand_graft_tls */
};

uint64_t stand_cpu_ns(void);

/* One at a time. Devices are numbered from 0, and may use every topic. */
struct stand *stand_open(enum stage stage, uint32_t device_count);
void stand_close(struct stand *stand);

/* After two seconds of rest, in which connections give back what they have borrowed for their traffic. */
size_t stand_used_bytes(struct stand *stand);

/* With TLS: makes the certificate that devices present from now on. */
void stand_issue(struct stand *stand, uint32_t number);

/* Up to the sending of CONNECT. With TLS it settles on the way. */
void stand_connect(struct stand *stand, uint32_t number);

/* The same in two steps, with a stand_settle between them, so that many handshakes can be under way. */
void stand_dial(struct stand *stand, uint32_t number);
void stand_greet(struct stand *stand, uint32_t number);
void stand_write(struct stand *stand, uint32_t number, struct bytes packets);
void stand_reset(struct stand *stand, uint32_t number);

/* Forgets the time and the bytes so far. */
void stand_start_over(struct stand *stand);

/* Runs the broker and the devices until neither has more to do. */
void stand_settle(struct stand *stand);

/* graft.c: has a connected device of STAGE_PLAIN speak TLS 1.3 from now on, with random secrets. Devices must have
 * connected in the order of their numbers. */
void stand_graft_tls(struct stand *stand, uint32_t number);

/* wire.c: the device's end of Ethernet, IPv4 and TCP. */

#define WIRE_NETWORK "10.0.0.1/8"
#define WIRE_GATEWAY "10.0.0.2"

void wire_open(struct stand *stand);
void wire_dial(struct stand *stand, struct device *device);
void wire_reset(struct stand *stand, struct device *device);

/* Takes what the broker has sent, and sends what the devices have. False if no frame waits for the broker. */
bool wire_exchange(struct stand *stand);

/* What it asks of stand.c. */
void stand_wake_device(struct stand *stand, struct device *device);
void stand_take_stream(struct stand *stand, struct device *device, struct bytes bytes);
