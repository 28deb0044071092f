/* An operator's session with a broker: commands and their results, as docs/admin-protocol.md has them. */
#pragma once

#include "base/json_reader.h"
#include "crypto/signature.h"
#include "tool/admin/wire.h"

/* It must not move while it is open. */
struct remote {
    struct tool *tool;
    struct target target;
    struct wire wire;
    uint32_t max_packet_bytes;
    uint64_t last_id;
    const struct secret_key *control_key; /* the last that was used */

    bool was_sent;     /* the last change, whatever became of it */
    bool was_shut_out; /* the broker ended the connection as not authorized */

    /* Of the last command, and borrowed until the next. */
    struct json result;
    struct bytes attachment;
    struct json error; /* missing unless the broker refused it */
    struct json message;
};

/* Opens a session, runs `work` in it, and closes it. If `work` returns false, and has left a refusal in the remote or a
 * cause in its wire, this tells of it. */
enum exit_code remote_run(struct tool *tool, bool (*work)(struct remote *remote, void *context), void *context);

/* A whole session for one change, whose result it prints. */
enum exit_code remote_run_change(struct tool *tool, const char *line, struct bytes attachment);

/* Replaces the connection by a new one, with a full handshake. */
MUST_USE bool remote_reconnect(struct remote *remote);

/* Waits out a rate limit. `remote_change` also signs, if the broker wants that. */
MUST_USE bool remote_ask(struct remote *remote, const char *line);
MUST_USE bool remote_change(struct remote *remote, const char *line, struct bytes attachment);

/* The line that signs a command, which is empty if the broker has no control key. NULL on failure. */
const char *remote_sign(struct remote *remote, const char *line, struct bytes attachment);

/* Asks for each page in turn, until there is no next or `take` returns false. */
MUST_USE bool remote_ask_pages(struct remote *remote, const char *line,
                               bool (*take)(struct remote *remote, void *context), void *context);

/* Tells of the last failure, once. Returns false. */
bool remote_complain(struct remote *remote);

/* For a result that lacks what it must have. Returns false. */
bool remote_distrust(struct remote *remote);

/* False if it was interrupted. A resized terminal may end it early. */
bool remote_pause(uint32_t ms);

/* `line` with one more word, in quotes if need be. */
const char *remote_add_word(struct tool *tool, const char *line, struct bytes word);

/* The broker's command that has this command's name; and the same with its operands. */
const char *remote_verb(const struct tool *tool);
const char *remote_line(struct tool *tool);
