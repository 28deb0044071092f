/* The screen: the firmware's framebuffer, or a virtio-gpu device. For core 0. With no screen, all of this does nothing.
 *
 * It shows a header above the tail of the log, and follows the log by itself, in small steps, whenever core 0 takes a
 * turn or is about to sleep.
 */
#pragma once

#include "base/env.h"
#include "config/config.h"
#include "kernel/firmware/machine.h"

struct canvas;

enum screen_state {
    SCREEN_STARTING,
    SCREEN_READY,
    SCREEN_NOT_DURABLE,
    SCREEN_INSTALLING,
    SCREEN_DIAGNOSTICS,
    SCREEN_REFUSING,
    SCREEN_HALTED,
};

/* With no `config`, virtio-gpu is used where the firmware left no framebuffer. `env` is as for devices_discover, which
 * this calls. It may be called again. */
void screen_open(const struct machine *machine, struct env *env, const struct config *config);

bool screen_is_open(void);

/* Whether screen_open has been called. */
bool screen_was_asked_for(void);

/* The header. A serving kernel keeps all three current by itself. Texts are copied. */
void screen_set_state(enum screen_state state);
void screen_set_address(const char *text);
void screen_set_fingerprint(const char *text);

/* Brings the screen up to date now: before long work without a sleep, or a power-off. */
void screen_flush(void);

/* Takes the whole screen from the log, as a canvas of its size. NULL with no screen, or too little memory. */
struct canvas *screen_take(void);

/* Shows what has been drawn on that canvas. */
void screen_present(void);

/* Frees the canvas, and shows the log again. A fatal error does so too. */
void screen_release(void);

/* For boot: shows the log on the firmware's framebuffer, before any device is looked for. */
void screen_open_early(const struct machine *machine);

/* For the keyboard: takes an `enum key`. */
void screen_scroll(unsigned key);

/* For a panic, on any core: all of the log's picture is drawn again, whatever was going on. */
void screen_seize(void);
