/* `retained` and `retained delete`.
 *
 * Topics have no order that a cursor could name. So between two pages a list's scan is parked, which costs one node of
 * the tree, and the cursor says which scan it is.
 */
#pragma once

#include "broker/retained.h"

/* One more list makes the cursor of the one that has waited longest lapse. */
#define PARKED_SCANS_MAX 8

struct parked_scans {
    uint32_t last_cursor;
    struct parked_scan {
        struct retained_scan *scan; /* may be NULL */
        uint32_t cursor;
    } slots[PARKED_SCANS_MAX];
};

void parked_scans_clear(struct parked_scans *parked, struct retained *retained);
