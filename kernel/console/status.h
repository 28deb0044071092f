/* What the screen's header and the status service say of the machine.
 *
 * Most of it follows the lines that scripts rely on, so it cannot disagree with the log. Any core may write a field,
 * and then counts a change. A reader that met half a text thus comes again, and each text always has its NUL.
 */
#pragma once

#include <stdatomic.h>

#include "base/log.h"
#include "kernel/console/screen.h"

#define STATUS_TEXT_SIZE 128

struct status {
    _Atomic unsigned changes;
    _Atomic enum screen_state state;
    atomic_bool is_volatile; /* READY then shows as NOT DURABLE */
    atomic_bool keys_scroll;
    char address[STATUS_TEXT_SIZE];
    char fingerprint[STATUS_TEXT_SIZE];
    char reason[LOG_LINE_MAX];         /* of a fatal error */
    char outlook[STATUS_TEXT_SIZE];    /* and what will happen next */
    char prompt[2 * STATUS_TEXT_SIZE]; /* with what has been typed */
};

/* `field` is one of its texts. What does not fit is left out. */
#define STATUS_SET(status, field, text) status_set_text(status, (status)->field, sizeof(status)->field, text)
void status_set_text(struct status *status, char *field, size_t size, struct bytes text);

void status_set_state(struct status *status, enum screen_state state);

/* For each line of the log. */
void status_follow(struct status *status, enum log_level level, struct bytes line);

enum screen_state status_state(const struct status *status);
const char *status_state_name(enum screen_state state);

/* Lines of "name: value". */
void status_write(const struct status *status, struct writer *out);
