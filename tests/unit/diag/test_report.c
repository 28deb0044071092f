#include <stdlib.h>

#include "diag/dashboard.h"
#include "diag/panel.h"
#include "tests/unit/support/test.h"

#define FILL_LIST(owner) ((owner).list = (struct diag_list){ARRAY_SIZE((owner).items), ARRAY_SIZE((owner).items) + 3})

static struct diag_report report;
static struct diag_failure failure;
static uint8_t memory[2][DIAG_JSON_MAX];

static struct bytes written(unsigned slot)
{
    struct writer out = writer_of(memory[slot], DIAG_JSON_MAX);

    diag_report_write(&report, &out);
    require(!out.failed);
    return writer_bytes(&out);
}

static bool reads(const char *text)
{
    return diag_report_read(&report, bytes_from_string(text), &failure);
}

/* Every list is too long, every text is as long as it can be, and every figure is the largest. */
static void fill_report(void)
{
    static char text[4 * DIAG_JSON_MAX];
    struct writer out = writer_of(text, sizeof text);
    struct bytes rest;

    memset(&report, 0, sizeof report);
    FILL_LIST(report.network);
    FILL_LIST(report.disks);
    FILL_LIST(report.pci);
    FILL_LIST(report.crypto.handshakes);
    FILL_LIST(report.crypto.primitives);
    FILL_LIST(report.entropy.sources);
    FILL_LIST(report.entropy.tests);

    /* A null is tried as a figure, and is a text if the reader will not have that. */
    for (rest = written(0); rest.size > 0;) {
        if (!bytes_start_with(rest, BYTES_OF("null"))) {
            write_bytes(&out, bytes_first(rest, 1));
            rest = bytes_after(rest, 1);
            continue;
        }
        write_format(&out, "%-*s", DIAG_TEXT_SIZE + 2, "9007199254740992");
        rest = bytes_after(rest, strlen("null"));
    }
    while (!diag_report_read(&report, writer_bytes(&out), &failure)) {
        char *value = text + failure.column - 1;

        require(strstr(failure.cause, "must be a string"));
        memset(value, 'W', DIAG_TEXT_SIZE + 2);
        value[0] = value[DIAG_TEXT_SIZE + 1] = '"';
    }
}

TEST(the_fullest_report_fits_comes_back_and_is_drawn_within_any_canvas)
{
    static const int sizes[][2] = {{1, 1}, {320, 200}, {640, 480}, {1920, 1080}, {200, 3000}};
    struct bytes first;

    fill_report();
    first = written(0);
    assert_int_equal(report.pci.list.found, 67);
    assert_int_equal(strlen(report.disks.items[7].writes.problem), DIAG_TEXT_SIZE - 1);
    assert_true(diag_report_read(&report, first, &failure));
    assert_bytes_equal(written(1), first);

    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        size_t count = (size_t)sizes[i][0] * (size_t)sizes[i][1];
        struct canvas canvas = {calloc(count, sizeof(uint32_t)), sizes[i][0], sizes[i][1], (size_t)sizes[i][0]};
        size_t unpainted = 0;

        require(canvas.pixels);
        dashboard_draw(&canvas, &report);
        for (size_t pixel = 0; pixel < count; pixel++)
            unpainted += canvas.pixels[pixel] == 0;
        free(canvas.pixels);
        assert_int_equal(unpainted, 0);
    }
}

TEST(the_last_report_of_a_log_is_taken)
{
    assert_true(reads("\x1b[2Jboot {\"a\r\n{\"keelmq_diagnostics\":1,\"loader\":\"first\"}\r\nWIPE\r\n"
                      "$SYS/diag/report { \"keelmq_diagnostics\": 1, \"loader\": \"last\", \"newer\": [1] } done\n"));
    assert_string_equal(report.loader, "last");
    assert_true(reads("{\"cpu\": {\"cores\": 3, \"clock_mhz\": null},\n \"keelmq_diagnostics\": 1}"));
    assert_int_equal(report.cpu.cores, 3);
}

TEST(bad_reports_are_refused_with_place_and_cause)
{
    static const struct {
        const char *text;
        size_t line;
        size_t column;
        const char *cause;
    } cases[] = {
        {"", 0, 0, "no diagnostics report"},
        {"{\"other\":1}", 0, 0, "no diagnostics report"},
        {"{\"other\" 1}", 1, 10, "a colon is missing"},
        {"log\n{\"keelmq_diagnostics\":1,\"cpu\":{", 2, 32, "ends too early"},
        {"{\"keelmq_diagnostics\":1,\"date\":\"20\r\n26\"}", 1, 35, "a line end"},
        {"{\"keelmq_diagnostics\":\"1\"}", 1, 23, "must be a whole number"},
        {"{\"keelmq_diagnostics\":2}", 1, 1, "format 2"},
        {"{\"keelmq_diagnostics\":1,\n\"cpu\":{\"cores\":-1}}", 2, 16, "cores: this must be a whole number"},
        {"{\"keelmq_diagnostics\":1,\"pci\":[7]}", 1, 32, "pci: this must be an object"},
        {"{\"keelmq_diagnostics\":1,\"pci\":{}}", 1, 31, "pci: this must be an array"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_false(reads(cases[i].text));
        assert_non_null(strstr(failure.cause, cases[i].cause));
        assert_non_null(failure.remedy);
        assert_int_equal(failure.line, cases[i].line);
        assert_int_equal(failure.column, cases[i].column);
    }
}

TEST(what_a_device_calls_itself_is_made_harmless)
{
    DIAG_SET(report.loader, "%s",
             "a\"\\\x1b\xff"
             "z");
    assert_string_equal(report.loader, "a????z");
}

static void expect_phrase(struct phrase actual, const char *expected)
{
    assert_string_equal(actual.text, expected);
}

TEST(figures_have_three_digits_and_a_unit)
{
    expect_phrase(phrase_count(1002003), "1,002,003");
    expect_phrase(phrase_duration(999), "999 ns");
    expect_phrase(phrase_duration(1234), "1.23 \u00b5s");
    expect_phrase(phrase_duration(19960000), "20.0 ms");
    expect_phrase(phrase_speed(99990000), "100 MB/s");
    expect_phrase(phrase_size(64 * MIB), "64 MiB");
    expect_phrase(phrase_size(1536 * MIB), "1.50 GiB");
}
