/* Where operators reach the layer above the broker, and how that layer answers.
 *
 * What it sends is QoS 0, and goes out as a reply does: past the session's queue, and so never to the disk.
 */
#pragma once

#include "broker/broker.h"
#include "mqtt/parse.h"

#define DESK_REQUEST_TOPIC "$SYS/admin/request"
#define DESK_CONSOLE_TOPIC "$SYS/console/in"

/* With more operators connected than this, the commands of the later ones come from no address. */
#define DESK_SEATS 64

/* An operator's connection. It may be kept for any time: once the connection has gone, it names nobody. */
struct caller {
    struct handle handle;
    unsigned edge;
};

/* Where an operator is connected from. The broker keeps no other client's address. */
struct desk_seat {
    struct caller caller;
    struct endpoint peer;
};

/* A PUBLISH to one of the two topics. It reaches no subscriber. */
struct desk_command {
    struct caller caller;
    struct bytes operator_name;
    struct endpoint peer;
    struct bytes payload;
    bool is_from_console;
    const char *objection; /* why it must not be obeyed, or NULL */
};

/* A CONNECT that the broker has refused. */
struct desk_refusal {
    struct endpoint peer;
    struct bytes name;
    struct bytes reason;
};

/* These are called in the middle of a packet, so they may send, but must change nothing else in the broker. */
struct desk {
    void (*take_command)(struct desk *desk, const struct desk_command *command);

    /* An operator has subscribed to a filter under $SYS. With an empty one, it has resumed a session. */
    void (*take_interest)(struct desk *desk, struct caller caller, struct bytes filter, bool wants_retained);

    void (*take_refusal)(struct desk *desk, const struct desk_refusal *refusal);
};

void desk_open(struct broker *broker, struct desk *desk);

/* Sends to one connection, whatever it has subscribed to. False only if that takes no packet so large. */
bool desk_answer(struct broker *broker, struct caller caller, struct bytes topic, struct bytes payload);

/* The next two leave out a subscriber that is not reading. */

/* Sends through one subscription, as what was retained for it, if its filter matches. */
void desk_greet(struct broker *broker, struct caller caller, struct bytes filter, struct bytes topic,
                struct bytes payload);

/* Sends to every subscriber that is connected. False if there is none. */
bool desk_publish(struct broker *broker, struct bytes topic, struct bytes payload, bool is_retained);

/* The rest is for the files of this folder. */

struct client;

void desk_note_arrival(struct broker *broker, const struct client *client, const struct endpoint *peer);

bool desk_has_topic(const struct broker *broker, struct bytes topic);

/* For a PUBLISH to such a topic, which the ACL allows only to operators. False if it must wait until the client has
 * read its results. */
MUST_USE bool desk_take_publish(struct broker *broker, struct client *client, const struct mqtt_publish *publish);

void desk_note_interest(struct broker *broker, const struct client *client, struct bytes filter, bool wants_retained);

/* For a client that has not been accepted. `detail` may be NULL. */
void desk_note_refusal(struct broker *broker, const struct client *client, enum mqtt_reason reason, const char *detail);
