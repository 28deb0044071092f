/* One run of the `keelmq` command.
 *
 * All that a command allocates is in the arena, which is wiped at the end. If memory runs out, the
 * functions here end the process; so a command prepares what it writes before it touches a file.
 */
#pragma once

#include "crypto/pki.h"
#include "linux/system.h"
#include "tool/command.h"

struct tool {
    struct system system;
    struct arena arena;
    struct invocation invocation;
};

/* The caller closes it. */
struct pki *tool_open_pki(struct tool *tool);

__attribute__((returns_nonnull)) void *tool_alloc(struct tool *tool, size_t count, size_t size);
PRINTF(2, 3) const char *tool_format(struct tool *tool, const char *format, ...);

/* Passes on what a library made in the arena, which has no data only if memory ran out. */
struct bytes tool_require(struct bytes made);

/* As one word of a shell command. */
const char *tool_quote(struct tool *tool, const char *word);

/* Writes a line to standard error, with '?' for each control character. */
PRINTF(1, 2) void tool_complain(const char *format, ...);

/* Complains of the cause, which the format gives, and then of the remedy. Returns false. */
PRINTF(2, 3) bool tool_refuse(const char *remedy, const char *format, ...);

const char *tool_flag(const struct tool *tool, enum flag_id id, const char *otherwise);
uint32_t tool_flag_number(const struct tool *tool, enum flag_id id, uint32_t otherwise);

static inline bool tool_has_flag(const struct tool *tool, enum flag_id id)
{
    return tool->invocation.values[id].count > 0;
}
