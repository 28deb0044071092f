/* Packets from a client, taken in order, and the credit for them.
 *
 * A packet that has to wait is held, and so is all behind it, except what others may be waiting for:
 * acknowledgements and PINGREQ go ahead. No credit is given for held bytes, and that closes the
 * client's TCP window, unless its acknowledgements are awaited.
 */
#pragma once

#include "broker/client.h"

static inline bool input_is_held(const struct client *client)
{
    return client->activity && client->activity->held.count > 0;
}

/* Takes the body of a NOTE_DATA. The caller then serves the client. */
void input_take(struct broker *broker, struct client *client, struct bytes packets);

/* Takes as many held packets as can now be taken. */
void input_resume(struct broker *broker, struct client *client);

void input_give_credit(struct broker *broker, struct client *client);
