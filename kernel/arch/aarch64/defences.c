/* The defences that later CPUs have added. mmu.c turns on those that belong to the MMU. */
#include "kernel/arch/aarch64/arm.h"
#include "kernel/console/console.h"
#include "kernel/core.h"
#include "kernel/memory/freed.h"
#include "kernel/memory/lottery.h"
#include "kernel/memory/pages.h"

/* Fields of the ID registers */
#define MMFR1_PAN         20
#define ISAR1_PAC_QARMA5  4
#define ISAR1_PAC_PRIVATE 8
#define ISAR2_PAC_QARMA3  12
#define PFR0_DIT          48
#define PFR1_BTI          0
#define PFR1_MTE          8
#define MTE_WITH_MEMORY   2

#define PSTATE_PAN            s3_0_c4_c2_3
#define PSTATE_DIT            s3_3_c4_c2_5
#define PSTATE_TAGS_UNCHECKED s3_3_c4_c2_7
#define PAN_ON                (1 << 22)
#define DIT_ON                (1 << 24)

#define TAG_CONTROL    s3_0_c1_c0_6 /* GCR_EL1 */
#define TAG_SEED       s3_0_c1_c0_5 /* RGSR_EL1 */
#define NEVER_TAG_0    0x1
#define TAG_SEED_SHIFT 8
#define TAG_GRANULE    16
#define TAG_SHIFT      56
#define WITH_TAGS      ".arch_extension memtag\n"

struct defences defences;

static uint16_t tag_seeds[MAX_CORES];

static void store_tags(uint8_t *block, size_t size)
{
    for (size_t done = 0; done < size; done += TAG_GRANULE)
        __asm__ volatile(WITH_TAGS "stg %0, [%0]" : : "r"(block + done) : "memory");
}

static void *tag(void *block, size_t size)
{
    __asm__ volatile(WITH_TAGS "irg %0, %0" : "+r"(block));
    store_tags(block, size);
    return block;
}

static void untag(void *block, size_t size)
{
    (void)*(volatile uint8_t *)block;
    store_tags(without_tag(block), size);
}

/* QEMU 7.2 keeps one pair of tags for a whole page, and so faults correct code. */
static bool tags_are_kept_apart(void)
{
    uint8_t *page = pages_alloc(1);
    uint8_t *tagged = (uint8_t *)((uintptr_t)page | UINT64_C(1) << TAG_SHIFT);
    uint8_t *found = page;

    if (!page)
        return false;
    store_tags(tagged, TAG_GRANULE);
    store_tags(page + 2 * TAG_GRANULE, TAG_GRANULE);
    __asm__ volatile(WITH_TAGS "ldg %0, [%0]" : "+r"(found) : : "memory");
    store_tags(page, TAG_GRANULE);
    pages_free(page, 1);
    return found == tagged;
}

void defences_tag_heap(void)
{
    heap_guard.tag = tag;
    heap_guard.untag = untag;
}

void defences_init(void)
{
    if (!defences.mte)
        return;
    if (tags_are_kept_apart())
        defences_tag_heap();
    else
        log_warning(&console_log, "kernel: this CPU mixes up its memory tags, so the heap has none");
    for (unsigned core = 0; core < MAX_CORES; core++)
        tag_seeds[core] = (uint16_t)lottery_draw() | 1;
}

void defences_detect(void)
{
    uint64_t isar1 = REGISTER_READ(id_aa64isar1_el1);
    uint64_t pfr1 = REGISTER_READ(id_aa64pfr1_el1);

    defences.pan = ID_FIELD(REGISTER_READ(id_aa64mmfr1_el1), MMFR1_PAN) > 0;
    defences.pac = ID_FIELD(isar1, ISAR1_PAC_QARMA5) > 0 || ID_FIELD(isar1, ISAR1_PAC_PRIVATE) > 0 ||
                   ID_FIELD(REGISTER_READ(id_aa64isar2_el1), ISAR2_PAC_QARMA3) > 0;
    defences.bti = ID_FIELD(pfr1, PFR1_BTI) > 0;
    defences.dit = ID_FIELD(REGISTER_READ(id_aa64pfr0_el1), PFR0_DIT) > 0;
    defences.mte = ID_FIELD(pfr1, PFR1_MTE) >= MTE_WITH_MEMORY;
}

void defences_resume(void)
{
    if (defences.pan)
        REGISTER_WRITE(PSTATE_PAN, PAN_ON);
    if (defences.dit)
        REGISTER_WRITE(PSTATE_DIT, DIT_ON);
    if (defences.mte)
        REGISTER_WRITE(PSTATE_TAGS_UNCHECKED, 0);
}

void defences_init_core(void)
{
    if (defences.mte) {
        REGISTER_WRITE(TAG_CONTROL, NEVER_TAG_0);
        REGISTER_WRITE(TAG_SEED, (uint64_t)tag_seeds[core_index()] << TAG_SEED_SHIFT);
    }
    defences_resume();
}
