#include <limits.h>

#include "draw/font.h"
#include "tests/unit/support/test.h"

#define INK    0xffffff
#define WIDTH  64
#define HEIGHT 64
#define STRIDE 70

static uint32_t pixels[HEIGHT * STRIDE];
static const struct canvas canvas = {pixels, WIDTH, HEIGHT, STRIDE};

/* Counts the ink, also between the rows, and clears it. */
static int take_ink(void)
{
    int count = 0;

    for (size_t i = 0; i < ARRAY_SIZE(pixels); i++)
        count += pixels[i] == INK;
    memset(pixels, 0, sizeof pixels);
    return count;
}

static int ink_of(int height, int x, int y, const char *text)
{
    draw_text(&canvas, font_for_height(height), x, y, bytes_from_string(text), INK);
    return take_ink();
}

TEST(rectangles_are_clipped)
{
    static const struct {
        struct rect area;
        int ink;
    } cases[] = {
        {{1, 2, 3, 4}, 12},    {{-2, -2, 4, 5}, 6}, {{WIDTH - 1, HEIGHT - 2, INT_MAX, INT_MAX}, 2},
        {{WIDTH, 0, 5, 5}, 0}, {{5, 5, -3, 4}, 0},  {{INT_MIN, INT_MIN, INT_MAX, INT_MAX}, 0},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        canvas_fill(&canvas, cases[i].area, INK);
        assert_int_equal(take_ink(), cases[i].ink);
    }
}

TEST(a_part_has_its_own_origin_and_edges)
{
    struct canvas part = canvas_part(&canvas, RECT(10, 20, 4, 3));

    canvas_fill(&part, RECT(1, 1, 100, 100), INK);
    assert_int_equal(canvas_row(&canvas, 21)[11], INK);
    assert_int_equal(take_ink(), 6);
}

TEST(a_square_with_round_corners_is_a_disc)
{
    canvas_fill_rounded(&canvas, RECT(0, 0, 40, 40), 100, INK);
    assert_in_range(take_ink(), 1245, 1270); /* 20 * 20 * pi is 1257 */
}

TEST(sizes_come_from_the_finest_face)
{
    static const int sizes[][3] = {{0, 12, 1}, {23, 16, 1}, {24, 24, 1}, {40, 32, 1}, {50, 48, 2}, {64, 64, 2}};

    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        struct font font = font_for_height(sizes[i][0]);

        assert_int_equal(font.height, sizes[i][1]);
        assert_int_equal(font.scale, sizes[i][2]);
    }
}

TEST(text_is_scaled_and_clipped)
{
    assert_true(ink_of(32, 0, 0, "K") > 0);
    assert_int_equal(ink_of(64, 0, 0, "K"), 4 * ink_of(32, 0, 0, "K"));
    assert_int_equal(ink_of(16, -4, 0, "K") + ink_of(16, WIDTH - 4, 0, "K"), ink_of(16, 0, 0, "K"));
    assert_int_equal(ink_of(16, 0, -8, "K") + ink_of(16, 0, HEIGHT - 8, "K"), ink_of(16, 0, 0, "K"));
    assert_int_equal(ink_of(16, 0, 0, " "), 0);
}

TEST(what_the_font_lacks_is_a_box)
{
    int box = ink_of(16, 0, 0, "\u6c34");

    assert_true(box > 0);
    assert_int_equal(ink_of(16, 0, 0, "\x01\xff"), 2 * box);
    assert_int_equal(ink_of(16, 0, 0, "\xc3K"), box + ink_of(16, 0, 0, "K"));
    assert_true(ink_of(16, 0, 0, "\u00e9") > ink_of(16, 0, 0, "e"));
    assert_int_equal(text_cells(BYTES_OF("\u00b5s\xe2\x82")), 4);
    assert_bytes_equal(text_first_cells(BYTES_OF("\u00b5s!"), 2), BYTES_OF("\u00b5s"));
}
