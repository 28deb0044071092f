/* The installer's list of disks, and its dialogue with whoever is at the console. */
#pragma once

#include "install/target.h"
#include "kernel/drivers/disk_survey.h"

#define CHOICE_DISKS_MAX 64

struct disk_list {
    struct target targets[CHOICE_DISKS_MAX];
    struct disk *disks[CHOICE_DISKS_MAX];
    size_t count;
    size_t usable_count;
    bool is_whole;
};

struct choice {
    size_t index;
    bool erases; /* if not, the disk is KeelMQ's and keeps its data */
};

/* Finds out what each disk holds, and shows that. It only reads. */
void choice_list_disks(struct disk_list *list, struct disk_survey *survey);

/* Waits for somebody to type a choice. */
struct choice choice_ask(const struct disk_list *list);

/* False if somebody stops it. */
bool choice_count_down(void);
