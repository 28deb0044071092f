/* A backbone's end on the network's core: the NATS client, its two streams and their readers. line.h says what it does.
 *
 * A turn is `carrier_run` before `uplinks_run`, the backbone's notes, then `carrier_flush` before `uplinks_flush`.
 */
#pragma once

#include "base/channel.h"
#include "bridge/uplink.h"
#include "config/config.h"

struct carrier;

/* The configuration is borrowed. NULL on failure, with the reason in `error` unless it is memory. */
struct carrier *carrier_create(struct env *env, const struct config_backbone *config, struct uplinks *uplinks,
                               struct channel *to_backbone, struct writer *error);

/* After the uplinks. */
void carrier_destroy(struct carrier *carrier);

void carrier_run(struct carrier *carrier);
void carrier_take_note(struct carrier *carrier, const struct note *note);
void carrier_flush(struct carrier *carrier);
struct instant carrier_deadline(const struct carrier *carrier);

/* Of attempts and of connections. */
uint64_t carrier_failures(const struct carrier *carrier);
