#include <stdlib.h>

#include "base/text.h"
#include "kernel/console/keys.h"
#include "kernel/console/view.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

static struct status status;
static struct log_tail tail;
static struct view view;

static void keep_line(struct log *log, enum log_level level, struct bytes line)
{
    (void)log;
    log_tail_add(&tail, 3723, level, line);
    status_follow(&status, level, line);
}

static struct log lines = {.write = keep_line, .level = LOG_DEBUG};

static void open_view(int width, int height)
{
    free(view.tile);
    memset(&status, 0, sizeof status);
    memset(&tail, 0, sizeof tail);
    view = (struct view){.status = &status, .tail = &tail};
    view_init(&view, width, height, calloc(1, view_memory_size(width, height)));
}

/* Returns how many pixels were drawn. */
static int draw_frame(void)
{
    struct canvas piece;
    struct rect place;
    int pixels = 0;

    view_compose(&view);
    while (view_draw(&view, &piece, &place)) {
        require(place.x + place.width <= view.screen.width && place.y + place.height <= view.screen.height);
        require(piece.width == place.width && place.width <= 32 * view.font.width && place.height <= view.font.height);
        pixels += place.width * place.height;
    }
    return pixels;
}

static bool shows(const char *text)
{
    static uint8_t memory[64 * KIB];
    struct writer out = writer_of(memory, sizeof memory);

    draw_frame();
    for (int cell = 0; cell < view.columns * view.rows; cell++) {
        if (view.shown[cell].quarter <= 1)
            write_u8(&out, view.shown[cell].character);
    }
    return text_find(writer_bytes(&out), bytes_from_string(text)) < out.size;
}

TEST(the_first_frame_covers_the_screen_and_later_ones_only_what_changed)
{
    static const int sizes[][2] = {{640, 400}, {801, 603}, {1920, 1080}, {640, 2000}};

    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        open_view(sizes[i][0], sizes[i][1]);
        assert_int_equal(draw_frame(), sizes[i][0] * sizes[i][1]);
        assert_int_equal(draw_frame(), 0);
        log_announce(&lines, "hello");
        assert_int_equal(draw_frame(), 5 * view.font.width * view.font.height);
    }
}

TEST(the_header_follows_the_lines_that_scripts_see_and_no_words_of_a_client)
{
    open_view(640, 400);
    assert_true(shows(" STARTING "));
    log_announce(&lines, "config: fingerprint %064u", 1);
    log_announce(&lines, "KEELMQ READY");
    log_announce(&lines, "config: fingerprint %064u", 2);
    log_warning(&lines, "panic, refusing to serve");
    assert_int_equal(status_state(&status), SCREEN_READY);
    assert_true(shows("Fingerprint  0000000000000000000000000000000000000000000000000000000000000002"));
    assert_true(shows("01:02:03  warning: panic"));
    log_error(&lines, "broker: NOT DURABLE: the store has failed");
    assert_int_equal(status_state(&status), SCREEN_NOT_DURABLE);
}

TEST(the_reason_of_a_panic_outlasts_its_report)
{
    open_view(640, 400);
    log_announce(&lines, "panic on core 0: %0400u", 0);
    for (unsigned line = 0; line < 40; line++)
        log_announce(&lines, "  at image+0x%x", line);
    assert_true(shows("panic on core 0") && shows(" HALTED ") && shows("image+0x27"));
}

TEST(a_scrolled_screen_stays_put_until_its_lines_are_gone)
{
    open_view(640, 400);
    for (unsigned line = 0; line < 100; line++)
        log_info(&lines, "line %u.", line);
    assert_true(shows("line 99.") && !shows("line 0."));
    view_scroll(&view, KEY_UP);
    assert_true(shows("line 98.") && !shows("line 99."));
    view_scroll(&view, KEY_PAGE_DOWN);
    assert_true(shows("line 99.") && !shows("earlier lines"));

    view_scroll(&view, KEY_HOME);
    log_info(&lines, "line 100.");
    assert_true(shows("line 0.") && shows("earlier lines"));
    for (unsigned line = 101; line < LOG_TAIL_LINES + 50; line++)
        log_info(&lines, "line %u.", line);
    assert_true(shows("line 50.") && !shows("line 49."));
}

TEST(any_text_and_any_keys_stay_on_the_screen)
{
    static struct fake_env fake;

    fake_env_init(&fake, 1);
    open_view(640, 400);
    for (unsigned round = 0; round < 200; round++) {
        uint8_t text[LOG_LINE_MAX];
        struct bytes line = BYTES(text, fake_env_pick(&fake, sizeof text + 1));

        random_fill(fake.env.random, text, sizeof text);
        log_tail_add(&tail, (int64_t)round << 26, fake_env_pick(&fake, LOG_DEBUG + 1), line);
        STATUS_SET(&status, prompt, round % 3 ? NO_BYTES : line);
        STATUS_SET(&status, reason, round % 5 ? NO_BYTES : line);
        STATUS_SET(&status, address, line);
        view_scroll(&view, KEY_UP + fake_env_pick(&fake, 6));
        assert_in_range(draw_frame(), 0, 640 * 400);
    }
}
