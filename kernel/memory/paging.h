/* Both CPUs translate through four levels of 512 entries. Each architecture says how an entry is written. */
#pragma once

#include "base/base.h"

#define PAGING_PRESENT UINT64_C(1)
#define PAGING_ADDRESS UINT64_C(0x0000fffffffff000)

enum mapping {
    MAPPING_CODE,
    MAPPING_CONSTANT,
    MAPPING_DATA,
    MAPPING_HEAP,   /* data with memory tags, where the CPU has them */
    MAPPING_TABLES, /* the same, in pages that can be locked one by one */
    MAPPING_DEVICE,
    MAPPING_USER_CODE,
    MAPPING_USER_CONSTANT,
    MAPPING_USER_DATA,
};

/* A page of 4 KiB, or a block of 2 MiB. */
uint64_t paging_leaf_entry(uint64_t address, enum mapping mapping, bool block);
uint64_t paging_table_entry(uint64_t address);

/* Makes the entries written so far visible to every core's table walker. */
void paging_publish(void);

/* Empties this core's TLB. */
void paging_flush(void);
