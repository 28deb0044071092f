/* An MQTT 5 client that a scenario steers. Its calls run the world until the broker has answered, and are false if
 * it refuses, hangs up or stays silent. Packets are written as tests/unit/mqtt/notation.h has it.
 */
#pragma once

#include "mqtt/packet.h"
#include "tests/sim/socket.h"
#include "tests/unit/mqtt/notation.h"

struct visitor {
    struct sim_socket socket;
    bool uses_websocket;
    struct bytes preamble; /* what it sends first on each connection */

    bool is_upgraded;
    bool withholds_acknowledgements;
    struct buffer packets;
    struct buffer answer; /* the body of the packet that was awaited */
    struct buffer heard;  /* "TOPIC PAYLOAD\n" for each message, through all its connections */
};

/* With TLS if the port has it, and a certificate if `name` is given. They end with the run. */
struct visitor *visitor_create(uint32_t port, const char *name);
void visitors_destroy(void);

/* Resets the last connection, and begins one. */
void visitor_dial(struct visitor *visitor);
void visitor_hang_up(struct visitor *visitor);

void visitor_send(struct visitor *visitor, struct bytes packets);
#define SAY(visitor, ...) visitor_send(visitor, mqtt_notation(__VA_ARGS__))

/* Acknowledges the messages that come meanwhile. */
bool visitor_awaits(struct visitor *visitor, enum mqtt_type type);

/* Sends one packet, and awaits its acknowledgement. A CONNECT goes over a new connection. */
bool visitor_asks(struct visitor *visitor, struct bytes packet);
#define ASK(visitor, ...) visitor_asks(visitor, mqtt_notation(__VA_ARGS__))

/* With a clean start and no session, or with a session that lasts. */
bool visitor_connects(struct visitor *visitor, const char *client_id);
bool visitor_resumes(struct visitor *visitor, const char *client_id);

/* Until `heard` holds the text. */
bool visitor_hears(struct visitor *visitor, const char *text);
void visitor_forget(struct visitor *visitor);

/* Until the broker has closed the connection. What is not MQTT is then in `socket.received`. */
bool visitor_is_shown_out(struct visitor *visitor);

bool buffer_holds(const struct buffer *buffer, const char *text);
