/* Turns what keyboards and terminals send into keys. Each decoder is ready when zeroed, and takes any input. */
#pragma once

#include "base/base.h"

/* A key is one of these, or a printable ASCII character. */
enum key {
    KEY_NONE = 0,
    KEY_BACKSPACE = '\b',
    KEY_ENTER = '\n',
    KEY_ESCAPE = 0x1b,
    KEY_UP = 0x100,
    KEY_DOWN,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN,
    KEY_HOME,
    KEY_END,
};

struct key_decoder {
    uint8_t shifts_down;
    bool caps_lock;
    uint8_t prefix;    /* of the sequence that has begun */
    uint8_t parameter; /* of a terminal's sequence */
};

/* A key went down or up. `code` is Linux's, which virtio-input uses. */
unsigned keys_from_event(struct key_decoder *decoder, uint16_t code, bool is_down);

/* A byte of scan code set 1. */
unsigned keys_from_scan_code(struct key_decoder *decoder, uint8_t byte);

/* A byte from a terminal. Escape only ever starts a sequence there. */
unsigned keys_from_terminal(struct key_decoder *decoder, uint8_t byte);

static inline bool key_is_printable(unsigned key)
{
    return key >= ' ' && key <= '~';
}
