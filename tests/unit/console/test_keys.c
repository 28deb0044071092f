#include "base/writer.h"
#include "kernel/console/keys.h"
#include "tests/unit/support/test.h"

/* Keys that are not characters come out as ^, v, U(p), D(own), H(ome) and E(nd). */
static struct bytes decode(unsigned (*decoder)(struct key_decoder *, uint8_t), struct bytes input)
{
    static char memory[64];
    struct writer out = writer_of(memory, sizeof memory);
    struct key_decoder state = {0};

    for (size_t i = 0; i < input.size; i++) {
        unsigned key = decoder(&state, input.data[i]);

        if (key != KEY_NONE)
            write_u8(&out, key >= KEY_UP ? (uint8_t)"^vUDHE"[key - KEY_UP] : (uint8_t)key);
    }
    return writer_bytes(&out);
}

#define assert_keys(decoder, input, keys) assert_bytes_equal(decode(decoder, BYTES_OF(input)), BYTES_OF(keys))

TEST(shift_holds_until_both_are_up_and_caps_lock_changes_only_letters)
{
    assert_keys(keys_from_scan_code, "\x1e\x9e\x2a\x36\x1e\xaa\x02\xb6\x02", "aA!1");
    assert_keys(keys_from_scan_code, "\x3a\xba\x1e\x02\x2a\x1e\xaa\x3a\xba\x1e", "A1aa");
}

TEST(extended_scan_codes_are_not_the_keypad_and_their_false_shifts_are_ignored)
{
    assert_keys(keys_from_scan_code, "\x49\xe0\x49\xe0\xc9\xe0\x2a\x1e\xe0\x1c\xe0\x47\xe0\x50", "9Ua\nHv");
}

TEST(a_terminal_may_end_lines_and_name_keys_in_several_ways)
{
    assert_keys(keys_from_terminal, "a\r\nb\rc\n\n\x7f\b", "a\nb\nc\n\n\b\b");
    assert_keys(keys_from_terminal, "\033[A\033OB\033[5~\033[6~\033[1~\033[F", "^vUDHE");
    assert_keys(keys_from_terminal, "\033[15~a\033[200~b\033[~\033[1\rc\xc3\xa9", "ab\nc");
}

TEST(every_code_gives_a_known_key_or_none)
{
    struct key_decoder decoder = {0};

    for (unsigned code = 0; code <= UINT16_MAX; code++) {
        unsigned key = keys_from_event(&decoder, (uint16_t)code, true);

        assert_true(key_is_printable(key) || (key >= KEY_UP && key <= KEY_END) || key == KEY_NONE || key == KEY_ENTER ||
                    key == KEY_BACKSPACE || key == KEY_ESCAPE);
    }
}
