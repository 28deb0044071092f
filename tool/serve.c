/* `keelmq serve`. */
#include "linux/serve.h"

#include <netinet/in.h>

#include "tool/hint.h"
#include "tool/missing_disk.h"

/* Where a client on this computer finds the broker. */
static struct address reachable_address(const struct serve_options *options)
{
    struct address any_ipv4 = address_from_ipv4(INADDR_ANY);

    if (!options->has_bind || address_equal(&options->bind, &any_ipv4))
        return address_from_ipv4(INADDR_LOOPBACK);
    return address_is_none(&options->bind) ? (struct address){.bytes = {[15] = 1}} : options->bind;
}

enum exit_code serve_command_run(struct tool *tool)
{
    struct serve_options options = {
        .threads = tool_flag_number(tool, FLAG_THREADS, 1),
        .has_bind = tool_has_flag(tool, FLAG_BIND),
        .tap = tool_flag(tool, FLAG_TAP, NULL),
        .disk = tool_flag(tool, FLAG_DISK, NULL),
        .memory_bytes = tool_flag_number(tool, FLAG_MEM, 0) * MIB,
    };
    const char *bind = tool_flag(tool, FLAG_BIND, "");
    struct address address;
    struct loaded loaded;
    bool served;

    if (options.has_bind && !address_parse(bytes_from_string(bind), &options.bind))
        return command_misused(tool, "--bind takes an IP address, such as 0.0.0.0 or ::, not `%s`.", bind);
    if (options.has_bind && options.tap)
        return command_misused(tool,
                               "--bind and --tap exclude each other; on a TAP device, [network] sets the address.");
    if (!load_configuration(tool, &loaded))
        return EXIT_FAILED;
    address = reachable_address(&options);
    options.greeting = options.tap ? NULL : hint_for(tool, &loaded, &address);
    served = (!options.disk || missing_disk_make(options.disk)) && serve_run(loaded.config, &options);
    load_free(tool, &loaded);
    return served ? EXIT_DONE : EXIT_FAILED;
}
