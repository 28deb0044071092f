/* One ring of the audit log: pages of one block, each filled by many small appends.
 *
 * A power cut may ruin the block that is being written, so the newest page is written by turns to its own slot and to
 * the next page's. Its last version is in its own before the next page begins. All goes through the volume's scratch
 * memory, and what returns false has said why in the volume's `problem`.
 */
#pragma once

#include "store/audit.h"
#include "store/volume.h"

#define AUDIT_RING_SIZE  MIB
#define AUDIT_RING_SLOTS (AUDIT_RING_SIZE / BLOCK_SIZE_MIN)

struct audit_ring {
    struct volume *volume;
    unsigned index;
    uint64_t page_count;   /* of all that were ever begun */
    bool newest_is_abroad; /* its last version is in the next page's slot */
    uint64_t last_number;
    uint64_t last_ticket;
    uint64_t last_numbers[AUDIT_RING_SLOTS]; /* of each page's last entry, by its own slot; 0 if it is missing */
};

/* Finds the newest page, and reports those that are missing as damage. */
MUST_USE bool audit_ring_load(struct audit_ring *ring);

/* Durably. `entries` are encoded, and are numbered from `number` on. With `replaces`, the first takes the place and the
 * number of the newest, if it fits there. */
MUST_USE bool audit_ring_append(struct audit_ring *ring, struct bytes entries, uint64_t number, bool replaces);

/* Reads into `block` the first sound page that has an entry above `number`. Gives its entries, or none at the end. */
MUST_USE bool audit_ring_read_after(struct audit_ring *ring, uint64_t number, uint8_t *block, struct reader *entries);

enum {
    AUDIT_OF_CHANGES,
    AUDIT_OF_THE_REST,
    AUDIT_RINGS
};

struct audit_log {
    bool is_loaded;
    struct audit_ring rings[AUDIT_RINGS];
};
