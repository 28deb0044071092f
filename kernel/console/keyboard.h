/* What somebody types: on the serial port, a PS/2 keyboard or a virtio keyboard, in the US layout. For core 0. */
#pragma once

#include "base/env.h"
#include "config/config.h"
#include "kernel/console/keys.h"
#include "kernel/firmware/machine.h"

/* Finds the keyboards. With no `config`, virtio keyboards are used too. `env` is as for devices_discover, which this
 * calls. A later call adds only what the earlier ones left out. */
void keyboard_open(const struct machine *machine, struct env *env, const struct config *config);

/* A printable ASCII character or one of `enum key`, or KEY_NONE. It never waits. Keys then no longer scroll the
 * screen, until the next keyboard_open. */
unsigned keyboard_read(void);

/* Gives the keys back to the screen. */
void keyboard_release(void);

/* Sleeps until a key comes. KEY_NONE at the deadline, which may be NEVER. */
unsigned keyboard_wait(struct instant deadline);

/* Shows `prompt`, and what is typed after it, on the screen and the serial port. Backspace corrects, and Enter ends
 * the line. False if the deadline comes first. */
MUST_USE bool keyboard_read_line(const char *prompt, struct writer *line, struct instant deadline);
