#include <stdio.h>

#include "tool/tool.h"

int main(int argc, char **argv)
{
    struct tool tool = {0};
    enum exit_code code;

    system_init(&tool.system, NULL);
    tool.arena.heap = &tool.system.heap;
    if (command_parse(&tool, (struct words){(const char **)argv + 1, argc > 0 ? (size_t)argc - 1 : 0}, &code))
        code = tool.invocation.command->run(&tool);
    arena_clear(&tool.arena);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        tool_refuse("Check where it is sent.", "standard output could not be written.");
        return EXIT_FAILED;
    }
    return (int)code;
}
