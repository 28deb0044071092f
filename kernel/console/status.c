#include "kernel/console/status.h"

#define FINGERPRINT_PREFIX BYTES_OF("config: fingerprint ")

void status_set_text(struct status *status, char *field, size_t size, struct bytes text)
{
    text = bytes_first(text, size - 1);
    bytes_copy(field, text);
    field[text.size] = '\0';
    status->changes++;
}

void status_set_state(struct status *status, enum screen_state state)
{
    status->state = state;
    status->changes++;
}

static void follow_announcement(struct status *status, struct bytes line)
{
    bool is_panic = bytes_start_with(line, BYTES_OF("panic"));

    if (bytes_start_with(line, FINGERPRINT_PREFIX)) {
        line = bytes_after(line, FINGERPRINT_PREFIX.size);
        STATUS_SET(status, fingerprint, bytes_split(&line, ' '));
    } else if (bytes_start_with(line, BYTES_OF("KEELMQ READY"))) {
        status_set_state(status, SCREEN_READY);
    } else if (is_panic || bytes_start_with(line, BYTES_OF("refusing to "))) {
        STATUS_SET(status, reason, line);
        status_set_state(status, is_panic ? SCREEN_HALTED : SCREEN_REFUSING);
    }
}

void status_follow(struct status *status, enum log_level level, struct bytes line)
{
    if (level == LOG_ANNOUNCEMENT) {
        follow_announcement(status, line);
    } else if (bytes_start_with(line, BYTES_OF("broker: NOT DURABLE"))) {
        status->is_volatile = true;
        status->changes++;
    }
}

enum screen_state status_state(const struct status *status)
{
    enum screen_state state = status->state;

    return state == SCREEN_READY && status->is_volatile ? SCREEN_NOT_DURABLE : state;
}

const char *status_state_name(enum screen_state state)
{
    static const char *const names[] = {
        [SCREEN_STARTING] = "STARTING",       [SCREEN_READY] = "READY",
        [SCREEN_NOT_DURABLE] = "NOT DURABLE", [SCREEN_INSTALLING] = "INSTALLING",
        [SCREEN_DIAGNOSTICS] = "DIAGNOSTICS", [SCREEN_REFUSING] = "REFUSING",
        [SCREEN_HALTED] = "HALTED",
    };

    return names[state];
}

static void write_field(struct writer *out, const char *name, const char *value)
{
    if (value[0] != '\0')
        write_format(out, "%s: %s\n", name, value);
}

void status_write(const struct status *status, struct writer *out)
{
    write_field(out, "state", status_state_name(status_state(status)));
    write_field(out, "address", status->address);
    write_field(out, "fingerprint", status->fingerprint);
    write_field(out, "reason", status->reason);
}
