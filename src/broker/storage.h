/* The broker's part in a turn when it has a disk. journal.h has the plan. */
#pragma once

#include "broker/client.h"

/* Ends a turn: closes a group if the store is free, and sends the scans that wait. */
void storage_run(struct broker *broker);
struct instant storage_deadline(const struct broker *broker);

/* Before the sessions are freed, and after. */
void storage_begin_destroy(struct broker *broker);
void storage_destroy(struct broker *broker);

/* Once the store has failed, ends a client that depends on it. */
void storage_review_client(struct broker *broker, struct client *client);

/* For a packet that would add to the journal. True if it has to wait, and then the client will be woken. */
MUST_USE bool storage_must_wait(struct broker *broker, struct client *client);
