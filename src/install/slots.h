/* What GRUB and we note about each of a disk's two slots. mk/iso/slots.cfg is GRUB's side.
 *
 * Each slot has a record of its own, so a write that is torn costs that slot and never the other.
 */
#pragma once

#include "install/esp.h"

#define SLOT_SIGNER_SIZE 32

enum slot_state {
    SLOT_NONE,  /* empty, being written, or its record is damaged */
    SLOT_NEW,   /* GRUB will try it once */
    SLOT_TRIED, /* and has; unless it is running now, it failed */
    SLOT_GOOD,
};

struct slot_record {
    enum slot_state state;
    uint32_t sequence;           /* the higher boots first */
    uint8_t origin[SHA256_SIZE]; /* the id of the kit that it was written from */
    bool has_signer;
    uint8_t signer[SLOT_SIGNER_SIZE];
};

/* `start` is that of the EFI system partition. */
MUST_USE bool slot_read(struct volume *volume, uint64_t start, unsigned slot, struct slot_record *record);
MUST_USE bool slot_write(struct volume *volume, uint64_t start, unsigned slot, const struct slot_record *record);

/* For a kernel on trial, once it serves: its slot is good from now on. */
MUST_USE bool slot_confirm(struct volume *volume, unsigned slot);

static inline char slot_letter(unsigned slot)
{
    return (char)('a' + slot);
}
