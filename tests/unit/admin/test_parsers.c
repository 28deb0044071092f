#include "admin/http.h"
#include "admin/words.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

#define USAGE "NAME [--after CURSOR] [--force]"

static struct words words;
static char error_memory[256];

static bool parse(struct bytes line)
{
    static uint8_t memory[4 * KIB];
    struct writer room = writer_of(memory, line.size);
    struct writer error = writer_of(error_memory, sizeof error_memory);
    bool parsed = words_parse(line, USAGE, &room, &words, &error);

    assert_false(room.failed);
    assert_int_equal(parsed, error.size == 0);
    return parsed;
}

TEST(options_are_taken_out_wherever_they_stand)
{
    struct bytes value;

    require(parse(BYTES_OF("  --force a  --after \"x y\" \"--after\" \"\" \"\\\"\\\\\\x00\" ")));
    assert_int_equal(words.count, 4);
    assert_bytes_equal(words.items[0], BYTES_OF("a"));
    assert_bytes_equal(words.items[1], BYTES_OF("--after"));
    assert_bytes_equal(words.items[2], NO_BYTES);
    assert_bytes_equal(words.items[3], BYTES_OF("\"\\\0"));
    require(words_find_option(&words, "--force", NULL) && words_find_option(&words, "--after", &value));
    assert_bytes_equal(value, BYTES_OF("x y"));
}

TEST(bad_lines_are_refused)
{
    static const char *const lines[] = {
        "\"", "\"\\", "\"\\n\"", "\"\\x4\"", "\"a\"b", "--", "--aft 1", "--after", "--force]", "--force --force",
    };

    for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
        assert_false(parse(bytes_from_string(lines[i])));
}

TEST(any_word_that_is_written_is_read_back)
{
    static const uint8_t alphabet[] = "--\"\\ x0\n\xff";
    static struct fake_env fake;

    fake_env_init(&fake, 1);
    for (int round = 0; round < 20000; round++) {
        uint8_t word[8];
        uint8_t memory[64];
        struct writer line = writer_of(memory, sizeof memory);
        size_t size = fake_env_pick(&fake, sizeof word);

        for (size_t i = 0; i < size; i++)
            word[i] = alphabet[fake_env_pick(&fake, sizeof alphabet)];
        parse(BYTES(word, size));
        words_write(&line, BYTES(word, size));
        require(parse(writer_bytes(&line)) && words.count == 1);
        assert_bytes_equal(words.items[0], BYTES(word, size));
    }
}

TEST(a_request_means_the_same_in_any_pieces)
{
    static const struct {
        const char *text;
        enum http_wish wish;
    } cases[] = {
        {"GET /metrics HTTP/1.1\r\nHost: a\r\nAccept: */*\r\n\r\n", HTTP_METRICS},
        {"\r\nHEAD /health?full HTTP/1.0\n\n", HTTP_HEALTH},
        {"GET /metrics HTTP/1.1\r\nHost: a\r\n", HTTP_NEED_MORE},
        {"GET /metrics/ HTTP/1.1\r\n\r\n", HTTP_OTHER_PATH},
        {"PUT /metrics HTTP/1.1\r\n\r\n", HTTP_OTHER_METHOD},
        {"GET /metrics\r\n", HTTP_MALFORMED},
        {"PRI * HTTP/2.0\r\n", HTTP_MALFORMED},
        {"\x10", HTTP_MALFORMED},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        for (size_t piece = 1; piece < 64; piece++) {
            struct bytes rest = bytes_from_string(cases[i].text);
            struct http_reader reader = {0};
            enum http_wish wish = HTTP_NEED_MORE;

            for (; rest.size > 0 && wish == HTTP_NEED_MORE; rest = bytes_after(rest, piece))
                wish = http_read(&reader, bytes_first(rest, piece));
            assert_int_equal(wish, cases[i].wish);
        }
    }
}

TEST(an_endless_request_is_cut_off)
{
    static const char *const cases[][2] = {{"GET /", "a"}, {"GET / HTTP/1.1\r\n", "a: b\r\n"}, {"", "\r\n"}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct http_reader reader = {0};
        enum http_wish wish = http_read(&reader, bytes_from_string(cases[i][0]));

        for (size_t count = 0; count < HTTP_HEAD_MAX_BYTES && wish == HTTP_NEED_MORE; count++)
            wish = http_read(&reader, bytes_from_string(cases[i][1]));
        assert_int_equal(wish, HTTP_TOO_LARGE);
    }
}
