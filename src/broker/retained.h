/* Retained messages, in a tree of topic levels, and how many each identity has left there.
 *
 * A scan is resumable, so a subscription to "#" is paced by its subscriber and never holds the core
 * for long. It sees only what was retained before it began: the subscription brings the rest.
 */
#pragma once

#include "base/env.h"
#include "base/hash.h"
#include "base/identity.h"
#include "broker/message.h"

struct retained;
struct retained_scan;

/* NULL without memory. */
struct retained *retained_create(struct env *env, const struct hash_key *key);

/* No scan is left. Accepts NULL. */
void retained_destroy(struct retained *store);

size_t retained_count(const struct retained *store);

enum retained_room {
    RETAINED_FITS,
    RETAINED_OVER_QUOTA,
    RETAINED_NO_MEMORY,
};

/* Whether an identity that may have `quota` messages (0: any number) can retain one of `size` on `topic`. */
enum retained_room retained_check_room(struct retained *store, struct bytes topic, size_t size,
                                       const struct identity *identity, uint32_t quota);

/* Takes a reference, and replaces what the topic had. False, with nothing changed, without memory. */
MUST_USE bool retained_put(struct retained *store, struct message *message, const struct identity *identity);

/* Who left the topic's message. NULL if it has none. */
const struct identity *retained_owner(struct retained *store, struct bytes topic);

void retained_delete(struct retained *store, struct bytes topic);

/* Deletes one message that has expired, and returns a reference to it. NULL if there is none. */
MUST_USE struct message *retained_take_expired(struct retained *store);
struct instant retained_deadline(const struct retained *store);

/* For a boot. A message takes the next serial, and a scan finds those below the one that is next when it begins. */
void retained_set_serial(struct retained *store, uint64_t next);

/* The filter is copied. NULL without memory. */
MUST_USE struct retained_scan *retained_scan_begin(struct retained *store, struct bytes filter);
void retained_scan_end(struct retained *store, struct retained_scan *scan);

/* Has it find what is retained after it began too, so that it misses no topic that is often replaced. */
void retained_scan_include_later(struct retained_scan *scan);

/* Moves a scan that is not finished on by one topic, which need not match. */
void retained_scan_advance(struct retained *store, struct retained_scan *scan);

/* The message where the scan stands, if there is one that matches; borrowed until the store next changes. */
struct message *retained_scan_current(const struct retained_scan *scan);

bool retained_scan_is_finished(const struct retained_scan *scan);
struct bytes retained_scan_filter(const struct retained_scan *scan);
size_t retained_scan_size(const struct retained_scan *scan);

/* Prefetches what replacing the messages of up to TABLE_WARM_MAX topics will need. */
void retained_warm(struct retained *store, const struct bytes *topics, size_t count);
