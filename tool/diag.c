/* `keelmq diag png`: the dashboard of a diagnostics report, as a picture. */
#include <stdio.h>

#include "base/text.h"
#include "diag/dashboard.h"
#include "draw/png.h"
#include "image/encoding.h"
#include "tool/files.h"

#define DEFAULT_WIDTH  1280
#define DEFAULT_HEIGHT 800
#define SIDE_MAX       8192

static bool read_report(struct tool *tool, const char *operand, struct diag_report *report)
{
    const char *path = strcmp(operand, "-") == 0 ? "/dev/stdin" : operand;
    struct diag_failure failure;
    struct bytes text;
    const char *problem = files_read(tool, path, &text);

    if (problem)
        return tool_refuse("Name a file with the report's JSON, or with the serial port's output.", "%s: %s", path,
                           problem);
    text = encoding_to_utf8(&tool->arena, text);
    if (bytes_start_with(text, BYTES_OF(UTF8_BYTE_ORDER_MARK)))
        text = bytes_after(text, strlen(UTF8_BYTE_ORDER_MARK));
    if (diag_report_read(report, text, &failure))
        return true;
    if (failure.line == 0)
        return tool_refuse(failure.remedy, "%s: %s.", path, failure.cause);
    return tool_refuse(failure.remedy, "%s:%zu:%zu: %s.", path, failure.line, failure.column, failure.cause);
}

static bool set_size(struct canvas *canvas, uint64_t width, uint64_t height)
{
    if (width < DASHBOARD_WIDTH_MIN || height < DASHBOARD_HEIGHT_MIN || width > SIDE_MAX || height > SIDE_MAX)
        return false;
    *canvas = (struct canvas){.width = (int)width, .height = (int)height, .stride = (size_t)width};
    return true;
}

static bool parse_size(struct canvas *canvas, const char *text)
{
    struct bytes rest = bytes_from_string(text);
    uint64_t width;
    uint64_t height;

    return text_parse_number(bytes_split(&rest, 'x'), 10, SIDE_MAX, &width) &&
           text_parse_number(rest, 10, SIDE_MAX, &height) && set_size(canvas, width, height);
}

static bool write_picture(struct tool *tool, struct canvas canvas, const struct diag_report *report)
{
    const char *path = tool_flag(tool, FLAG_OUTPUT, NULL);
    struct writer out = writer_of(tool_alloc(tool, png_size_max(&canvas), 1), png_size_max(&canvas));

    canvas.pixels = tool_alloc(tool, canvas.stride * (size_t)canvas.height, sizeof *canvas.pixels);
    dashboard_draw(&canvas, report);
    if (!png_write(&canvas, tool->arena.heap, &out))
        return tool_refuse("Ask for a lower --resolution.", "there is too little memory.");
    if (!files_replace(tool, (struct new_file){path, writer_bytes(&out), MODE_PUBLIC}))
        return false;
    printf("Wrote %s, %dx%d.\n", path, canvas.width, canvas.height);
    return true;
}

enum exit_code diag_png_run(struct tool *tool)
{
    const char *resolution = tool_flag(tool, FLAG_RESOLUTION, NULL);
    struct diag_report *report = tool_alloc(tool, 1, sizeof *report);
    struct canvas canvas = {.width = DEFAULT_WIDTH, .height = DEFAULT_HEIGHT, .stride = DEFAULT_WIDTH};

    if (resolution && !parse_size(&canvas, resolution))
        return command_misused(tool, "--resolution takes WIDTHxHEIGHT, from %dx%d to %dx%d", DASHBOARD_WIDTH_MIN,
                               DASHBOARD_HEIGHT_MIN, SIDE_MAX, SIDE_MAX);
    if (!read_report(tool, tool->invocation.operand, report))
        return EXIT_FAILED;
    if (!resolution)
        set_size(&canvas, report->screen_width, report->screen_height);
    return write_picture(tool, canvas, report) ? EXIT_DONE : EXIT_FAILED;
}
