/* All that the broker sends to a client, within the window of its edge (base/notes.h).
 *
 * Replies go before queued messages, but never into the middle of one. The window is passed only by
 * the head of a PUBLISH, by one reply, and by the last words.
 */
#pragma once

#include "broker/client.h"

/* Whether part of a message, or a reply, waits for the window. */
static inline bool output_is_pending(const struct client *client)
{
    return client->activity && (client->activity->streaming || buffer_size(&client->activity->replies) > 0);
}

/* Sizes the windows by the memory that is free now. */
void output_review_budget(struct broker *broker);

void output_set_sent_bytes(struct broker *broker, struct client *client, uint32_t sent_bytes);

/* Whether so many replies wait that no packet which needs another may be taken. */
bool output_is_choked(struct broker *broker, const struct client *client);

/* Every reply and acknowledgement goes through here. A reply is never dropped: without memory for it,
 * the client is ended. */
void output_reply(struct broker *broker, struct client *client, struct bytes packet);

/* The same for an acknowledgement, which waits for its ticket and for those before it (journal.h). */
void output_receipt(struct broker *broker, struct client *client, struct bytes packet, uint64_t ticket);
void output_connack(struct broker *broker, struct client *client, struct bytes packet, uint64_t ticket);

/* PUBACK, PUBREC, PUBREL or PUBCOMP. `why` may be NULL, and is left out unless the client asked for such. */
void output_acknowledge(struct broker *broker, struct client *client, enum mqtt_type type, uint16_t packet_id,
                        enum mqtt_reason reason, const char *why, uint64_t ticket);

/* Sends a message at QoS 0 straight from where it is, if nothing is ahead of it and it fits the window.
 * False if it has to be queued. `subscription_id` may be 0. */
MUST_USE bool output_try_direct(struct broker *broker, struct client *client, const struct publication *publication,
                                bool retain, uint32_t subscription_id);

/* How much could be sent like that now. */
size_t output_direct_room(const struct broker *broker, const struct client *client);

/* Sends `count` whole PUBLISH packets at QoS 0, for which there is that room. False without memory. */
MUST_USE bool output_forward(struct broker *broker, struct client *client, struct bytes packets, uint32_t count);

/* Sends what the window and the client's Receive Maximum allow. */
void output_send(struct broker *broker, struct client *client);

/* Sends the replies that wait and, for an error, a DISCONNECT or a refusing CONNACK, as far as that can be done. */
void output_last_words(struct broker *broker, struct client *client, enum mqtt_reason reason, const char *why);

/* For a client that has ended: whether its connection is kept a little longer, for the acknowledgements that wait
 * for the store. It is then woken in time. */
bool output_lingers(struct broker *broker, struct client *client);

/* Frees what waits for the window. */
void output_abandon(struct broker *broker, struct client *client);
