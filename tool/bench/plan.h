/* `keelmq bench`: what a run is to do, and the three kinds of run.
 *
 *     command ▸ messages, handshakes, idle ▸ swarm (clients on sockets) ▸ identities (their certificates)
 *                 └▸ tally, histogram, report
 *
 * One thread drives all clients. Nothing here is particular to KeelMQ, but for the files of `keelmq init`.
 */
#pragma once

#include "base/address.h"
#include "mqtt/packet.h"
#include "tool/tool.h"

/* A payload starts with its publisher, its number, and the time at which it was due. */
#define PLAN_PAYLOAD_MIN 16

struct plan {
    const char *host; /* that the server's certificate must name */
    struct endpoint broker;
    uint16_t subscriber_port; /* 0: the broker's */
    bool is_plain;
    enum mqtt_version version;
    const char *folder;
    const char *certificate; /* the name of one for all clients; NULL to make each its own */
    const char *user;        /* or NULL */
    const char *password;
    uint32_t run_id; /* in topics and client ids, so that runs can share a broker */
    uint32_t timeout_s;
    int broker_pid; /* or 0 */
    bool as_json;

    uint32_t clients;
    uint32_t count; /* of handshakes, or of each publisher's messages */
    uint32_t seconds;
    bool resumes;
    bool subscribes;

    uint32_t publishers;
    uint32_t subscribers;
    bool is_paired; /* each subscriber hears one publisher, not all */
    uint8_t qos;
    uint32_t payload_size;
    uint32_t window;
    bool is_unbatched;
    uint32_t rate; /* messages a second, of all publishers together; 0 is as many as the window allows */
};

/* Each prints its report, or says why it could not. False also if the broker lost or disordered anything. */
MUST_USE bool messages_run(struct tool *tool, const struct plan *plan);
MUST_USE bool handshakes_run(struct tool *tool, const struct plan *plan);
MUST_USE bool idle_run(struct tool *tool, const struct plan *plan);
