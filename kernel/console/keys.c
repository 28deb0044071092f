#include "kernel/console/keys.h"

/* Up to the keypad's dot, Linux's key codes are the scan codes of set 1. */
#define CODE_LEFT_SHIFT   42
#define CODE_RIGHT_SHIFT  54
#define CODE_CAPS_LOCK    58
#define CODE_KEYPAD_FIRST 71

#define SCAN_RELEASED 0x80
#define SCAN_EXTENDED 0xe0

#define TERMINAL_DELETE 0x7f

static const char plain[] = "\0\033"
                            "1234567890-=\b\0qwertyuiop[]\n\0asdfghjkl;'`\0\\zxcvbnm,./\0*\0 ";
static const char shifted[] = "\0\033"
                              "!@#$%^&*()_+\b\0QWERTYUIOP{}\n\0ASDFGHJKL:\"~\0|ZXCVBNM<>?\0*\0 ";
static const char keypad[] = "789-456+1230.";

_Static_assert(sizeof plain == sizeof shifted && sizeof plain - 1 == CODE_CAPS_LOCK, "a character for each code");

static const struct {
    uint8_t code;
    uint8_t extended_scan_code;
    uint8_t terminal_letter; /* after ESC [ or ESC O */
    uint8_t terminal_digit;  /* between ESC [ and ~ */
    uint16_t key;
} specials[] = {
    {96, 0x1c, 'M', 0, KEY_ENTER},    {98, 0x35, 'o', 0, '/'},
    {102, 0x47, 'H', '1', KEY_HOME},  {103, 0x48, 'A', 0, KEY_UP},
    {104, 0x49, 0, '5', KEY_PAGE_UP}, {107, 0x4f, 'F', '4', KEY_END},
    {108, 0x50, 'B', 0, KEY_DOWN},    {109, 0x51, 0, '6', KEY_PAGE_DOWN},
};

static unsigned key_of(const struct key_decoder *decoder, unsigned code)
{
    if (code < CODE_CAPS_LOCK) {
        bool is_locked = decoder->caps_lock && plain[code] >= 'a' && plain[code] <= 'z';

        return (uint8_t)((decoder->shifts_down != 0) != is_locked ? shifted : plain)[code];
    }
    if (code - CODE_KEYPAD_FIRST < sizeof keypad - 1)
        return (uint8_t)keypad[code - CODE_KEYPAD_FIRST];
    for (size_t i = 0; i < ARRAY_SIZE(specials); i++) {
        if (specials[i].code == code)
            return specials[i].key;
    }
    return KEY_NONE;
}

unsigned keys_from_event(struct key_decoder *decoder, uint16_t code, bool is_down)
{
    uint8_t shift = code == CODE_LEFT_SHIFT ? 1 : code == CODE_RIGHT_SHIFT ? 2 : 0;

    decoder->shifts_down = is_down ? decoder->shifts_down | shift : decoder->shifts_down & ~shift;
    if (code == CODE_CAPS_LOCK && is_down)
        decoder->caps_lock = !decoder->caps_lock;
    return is_down ? key_of(decoder, code) : KEY_NONE;
}

unsigned keys_from_scan_code(struct key_decoder *decoder, uint8_t byte)
{
    bool is_extended = decoder->prefix == SCAN_EXTENDED;

    decoder->prefix = byte;
    if (!is_extended)
        return keys_from_event(decoder, byte & ~SCAN_RELEASED, !(byte & SCAN_RELEASED));
    for (size_t i = 0; i < ARRAY_SIZE(specials); i++) {
        if (specials[i].extended_scan_code == byte)
            return specials[i].key;
    }
    return KEY_NONE;
}

/* ECMA-48, 5.4: parameters, then a final byte from '@' on. */
static unsigned continue_sequence(struct key_decoder *decoder, uint8_t byte)
{
    if (byte < '@') {
        decoder->parameter = decoder->parameter == 0 ? byte : UINT8_MAX;
        return KEY_NONE;
    }
    decoder->prefix = 0;
    for (size_t i = 0; i < ARRAY_SIZE(specials); i++) {
        if (byte == '~' ? decoder->parameter != 0 && decoder->parameter == specials[i].terminal_digit
                        : byte == specials[i].terminal_letter)
            return specials[i].key;
    }
    return KEY_NONE;
}

unsigned keys_from_terminal(struct key_decoder *decoder, uint8_t byte)
{
    uint8_t prefix = decoder->prefix;

    if (prefix == '[' && byte >= ' ')
        return continue_sequence(decoder, byte);
    if (prefix == KEY_ESCAPE && (byte == '[' || byte == 'O')) {
        *decoder = (struct key_decoder){.prefix = '['};
        return KEY_NONE;
    }

    decoder->prefix = byte < ' ' ? byte : 0;
    if (byte == '\r' || (byte == '\n' && prefix != '\r'))
        return KEY_ENTER;
    if (byte == '\b' || byte == TERMINAL_DELETE)
        return KEY_BACKSPACE;
    return key_is_printable(byte) ? byte : KEY_NONE;
}
