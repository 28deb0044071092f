/* The GUID partition table and its protective MBR (UEFI 2.10, sections 5.2.3 and 5.3). */
#pragma once

#include "store/volume.h"

#define GPT_ENTRIES   128
#define GPT_GUID_SIZE 16
#define GPT_NAME_MAX  36

struct gpt_entry {
    uint8_t type[GPT_GUID_SIZE]; /* zeros if it is unused */
    uint8_t guid[GPT_GUID_SIZE];
    uint64_t first_sector;
    uint64_t last_sector;
    uint64_t attributes;
    uint16_t name[GPT_NAME_MAX];
};

struct gpt {
    uint8_t guid[GPT_GUID_SIZE];
    uint64_t first_usable_sector;
    uint64_t backup_sector; /* the last of the disk, when the table was written */
    uint32_t entry_count;
    bool primary_is_sound; /* and the MBR */
    bool backup_is_sound;  /* and the same as the primary */
    struct gpt_entry entries[GPT_ENTRIES];
};

/* Starts a table with no partitions, in memory. */
void gpt_init(struct gpt *gpt, struct volume *volume);
void gpt_add(struct gpt *gpt, struct volume *volume, const uint8_t *type, const char *name, uint64_t offset,
             uint64_t size);

/* OUTCOME_DAMAGED if neither copy is sound. */
MUST_USE enum outcome gpt_read(struct gpt *gpt, struct volume *volume, uint64_t disk_size);

/* Each flushes. Never write one unless the other is sound. */
MUST_USE bool gpt_write_primary(struct gpt *gpt, struct volume *volume);
MUST_USE bool gpt_write_backup(struct gpt *gpt, struct volume *volume);

bool gpt_entry_is_used(const struct gpt_entry *entry);
