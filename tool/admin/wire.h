/* One blocking connection to a broker: TCP, TLS, and whole MQTT packets.
 *
 * What returns false has left a cause and a remedy in the wire, and has said nothing: a caller may want to try again.
 */
#pragma once

#include "mqtt/client.h"
#include "tool/admin/target.h"

struct wire {
    struct tool *tool;
    const struct target *target;
    struct instant deadline; /* the caller's to set, with wire_allow */
    uint32_t allowed_s;

    int fd;
    struct tls_core *core;
    struct tls_client *client;
    struct tls_records *records;
    struct tls_sink sink;
    struct buffer outgoing;
    struct buffer sealed;
    struct buffer plain;
    size_t packet_size; /* of the one that was last handed out */

    const char *cause; /* NULL after an interruption */
    const char *remedy;
    bool was_closed; /* by the broker, or by the network */
};

/* A wire must not move, and is closed even after a failure. Closing it again does nothing. */
MUST_USE bool wire_open(struct wire *wire, struct tool *tool, const struct target *target, uint32_t timeout_s);
void wire_close(struct wire *wire);

/* All that follows must be done within so long from now. */
void wire_allow(struct wire *wire, uint32_t seconds);

MUST_USE bool wire_send(struct wire *wire, struct bytes packet);

/* The body is borrowed until the next call. */
MUST_USE bool wire_receive(struct wire *wire, struct mqtt_header *header, struct bytes *body);

/* Returns false. */
PRINTF(3, 4) bool wire_fail(struct wire *wire, const char *remedy, const char *format, ...);

/* From here on, Ctrl-C and the like end any wait, and not the process. */
void wire_catch_interruptions(void);
int wire_interruption(void); /* the signal, or 0 */
