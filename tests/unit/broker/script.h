/* Conversations with the broker, as data. A script has one step a line; a client is a letter.
 *
 *     a open d c lamp          a connection, from an identity as stage_open takes it
 *     a connect 4 [keep]       a service with client id "a", clean or persistent, with its CONNACK taken
 *     a > PACKETS              it sends
 *     a < PACKET               the next thing that it has received
 *     a drop                   its connection is lost
 *     a fault 8d               its edge reports a fault
 *     a closed                 the broker has closed it
 *     wait 1000                milliseconds pass
 *     log TEXT                 the log has this
 *
 * and, on a durable stage:
 *
 *     hold                     the store commits only when it is told to
 *     commit                   it commits the group in flight
 *     flow                     it commits by itself again
 *     store full               it says that it is ready, full, failing or failed
 *     power cut 60             for so many seconds. The clients are gone, and the store flows.
 *     rows 2 queue             the table has so many rows
 *
 * No client may have received anything else, or have been closed, when any client next acts or the script ends.
 */
#pragma once

#include "tests/unit/broker/stage.h"

/* On a stage that has been started. Stops it. */
void stage_play(const char *script);
