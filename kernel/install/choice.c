#include "kernel/install/choice.h"

#include "base/text.h"
#include "kernel/clock.h"
#include "kernel/console/console.h"
#include "kernel/console/keyboard.h"
#include "kit/iso9660.h"
#include "store/offline.h"

#define COUNTDOWN_S      30
#define COUNTDOWN_STEP_S 5
#define ANSWER_MAX       32

static bool is_the_iso(struct env *env, struct disk *disk)
{
    uint8_t *start = heap_alloc(env->heap, ISO_START_SIZE);
    bool is_ours = start && disk->read(disk, 0, start, ISO_START_SIZE) && iso_is_ours(BYTES(start, ISO_START_SIZE));

    heap_free(env->heap, start);
    return is_ours;
}

static enum target_kind examine_ours(struct env *env, struct disk *disk, struct writer *description)
{
    struct store_host host = {.env = env, .disk = disk};
    struct store *store = store_open(&host, STORE_READ_ONLY, description);

    if (!store)
        return TARGET_IN_DOUBT;
    store_close(store);
    write_format(description, "KeelMQ's");
    return TARGET_KEELMQ;
}

static const char *find_obstacle(struct env *env, struct virtio_disk *disk)
{
    if (disk->size >= ISO_START_SIZE && is_the_iso(env, &disk->disk))
        return "a KeelMQ ISO";
    if (disk->read_only)
        return "read-only";
    return disk->size < STORE_DISK_SIZE_MIN ? "smaller than the 128 MiB that KeelMQ needs" : NULL;
}

static enum target_kind examine(struct env *env, struct virtio_disk *disk, struct writer *description)
{
    const char *obstacle = find_obstacle(env, disk);

    if (obstacle) {
        write_format(description, "cannot be used: it is %s", obstacle);
        return TARGET_UNUSABLE;
    }
    switch (store_probe(env, &disk->disk)) {
    case STORE_FOUND_BLANK:
        write_format(description, "blank");
        return TARGET_BLANK;
    case STORE_FOUND_FOREIGN:
        write_format(description, "holds other data");
        return TARGET_FOREIGN;
    default:
        return examine_ours(env, &disk->disk, description);
    }
}

void choice_list_disks(struct disk_list *list, struct disk_survey *survey)
{
    *list = (struct disk_list){.is_whole = survey->is_whole};
    LIST_FOR_EACH (link, &survey->disks) {
        struct surveyed_disk *found = CONTAINER_OF(link, struct surveyed_disk, link);
        char memory[LOG_LINE_MAX];
        struct writer description = writer_of(memory, sizeof memory);
        enum target_kind kind;

        if (list->count == CHOICE_DISKS_MAX) {
            list->is_whole = false;
            return;
        }
        kind = examine(survey->env, found->disk, &description);
        list->targets[list->count] = (struct target){kind, found->serial};
        list->disks[list->count++] = &found->disk->disk;
        list->usable_count += kind != TARGET_UNUSABLE;
        log_announce(&console_log, "  disk %zu: %llu MiB, %s", list->count,
                     (unsigned long long)(found->disk->size / MIB), writer_string(&description));
        log_announce(&console_log, "          %s, %s%s", found->disk->name,
                     *found->serial ? "serial number " : "no serial number", found->serial);
    }
}

/* Returns NULL, or what is wrong with it. */
static const char *parse_answer(const struct disk_list *list, struct bytes answer, struct choice *choice)
{
    struct bytes verb = bytes_split(&answer, ' ');
    uint64_t number;

    choice->erases = text_equal_ignoring_case(verb, BYTES_OF("erase"));
    if ((!choice->erases && !text_equal_ignoring_case(verb, BYTES_OF("update"))) ||
        !text_parse_number(text_trim(answer), 10, UINT8_MAX, &number))
        return "that is not `erase N` or `update N`";
    if (number < 1 || number > list->count)
        return "no disk has that number";
    choice->index = (size_t)number - 1;
    if (list->targets[choice->index].kind == TARGET_UNUSABLE)
        return "that disk cannot be used";
    if (!choice->erases && list->targets[choice->index].kind != TARGET_KEELMQ)
        return "that disk has no KeelMQ to update";
    if (choice->erases && target_has_rival(list->targets, list->count, choice->index))
        return "another disk is KeelMQ's, and a broker serves from only one. Update that disk, or detach it";
    return NULL;
}

struct choice choice_ask(const struct disk_list *list)
{
    log_announce(&console_log, "Type `erase N` to install on disk N. ALL THAT IT HOLDS IS LOST.");
    for (size_t i = 0; i < list->count; i++) {
        if (list->targets[i].kind == TARGET_KEELMQ)
            log_announce(&console_log, "Type `update %zu` to update that disk, which keeps its data.", i + 1);
    }
    log_announce(&console_log, "Nothing has been written. To leave, turn the machine off.");
    for (;;) {
        char memory[ANSWER_MAX];
        struct writer answer = writer_of(memory, sizeof memory);
        struct choice choice;
        const char *problem;

        if (!keyboard_read_line("> ", &answer, NEVER) || answer.size == 0)
            continue;
        problem = parse_answer(list, text_trim(writer_bytes(&answer)), &choice);
        if (!problem)
            return choice;
        log_announce(&console_log, "install: %s", problem);
    }
}

/* Only Enter, Escape and S count, so noise on a serial line does not hold up a server with nobody at it. */
static unsigned wait_for_verdict(struct instant deadline)
{
    unsigned key;

    do {
        key = keyboard_wait(deadline);
    } while (key != KEY_NONE && key != KEY_ENTER && key != KEY_ESCAPE && key != 's' && key != 'S');
    return key;
}

bool choice_count_down(void)
{
    unsigned key = KEY_NONE;

    /* An Enter that was meant for the menu must not start it. */
    while (keyboard_read() != KEY_NONE)
        continue;
    for (unsigned left_s = COUNTDOWN_S; left_s > 0 && key == KEY_NONE; left_s -= COUNTDOWN_STEP_S) {
        log_announce(&console_log, "install: starting in %2u s. Enter starts now, S stops.", left_s);
        key = wait_for_verdict(instant_plus_ms(clock_now(), COUNTDOWN_STEP_S * MS_PER_S));
    }
    return key == KEY_NONE || key == KEY_ENTER;
}
