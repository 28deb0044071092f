#include "tests/unit/broker/script.h"

#include <stdio.h>
#include <stdlib.h>

#define LINE_MAX_SIZE 1024

struct cast {
    struct peer *peers['z' - 'a' + 1];
    const char *line;
};

static void check(const struct cast *cast, bool condition, const char *complaint, struct bytes seen)
{
    uint8_t memory[LINE_MAX_SIZE];
    struct writer hex = writer_of(memory, sizeof memory);

    if (condition)
        return;
    write_hex(&hex, seen);
    fprintf(stderr, "at \"%s\": %s %.*s\n", cast->line, complaint, BYTES_ARG(writer_bytes(&hex)));
    require(condition);
}

static void check_quiet(const struct cast *cast)
{
    for (size_t i = 0; i < ARRAY_SIZE(cast->peers); i++) {
        struct bytes extra = cast->peers[i] ? stage_take(cast->peers[i]) : NO_BYTES;

        check(cast, extra.size == 0, "a client has also received", extra);
        check(cast, !cast->peers[i] || !cast->peers[i]->closed, "a client has been closed", NO_BYTES);
    }
}

static const char *after(const char *text, const char *word)
{
    return strncmp(text, word, strlen(word)) == 0 ? text + strlen(word) : NULL;
}

static void act(struct peer **peer, const char *name, const char *step)
{
    if (after(step, "open ")) {
        *peer = stage_open(after(step, "open "));
    } else if (after(step, "connect ")) {
        *peer = stage_connect((unsigned)strtoul(after(step, "connect "), NULL, 10), name, strstr(step, "keep"));
    } else if (after(step, "> ")) {
        stage_send(*peer, "%s", after(step, "> "));
    } else if (after(step, "fault ")) {
        stage_fault(*peer, (enum mqtt_reason)strtoul(after(step, "fault "), NULL, 16));
    } else {
        require(strcmp(step, "drop") == 0);
        stage_drop(*peer);
        *peer = NULL;
    }
}

static void play_client_line(struct cast *cast, const char *line)
{
    const char name[] = {line[0], '\0'};
    const char *step = line + 2;
    struct peer **peer;

    require(line[0] >= 'a' && line[0] <= 'z' && line[1] == ' ');
    peer = &cast->peers[line[0] - 'a'];
    if (after(step, "< ")) {
        struct bytes packet = stage_take(*peer);

        check(cast, bytes_equal(packet, mqtt_notation("%s", after(step, "< "))), "it received", packet);
    } else if (after(step, "closed")) {
        struct bytes extra = stage_take(*peer);

        require(*peer);
        check(cast, (*peer)->closed && extra.size == 0, "it is open, or received", extra);
        *peer = NULL;
    } else {
        check_quiet(cast);
        act(peer, name, step);
    }
}

static void check_rows(const struct cast *cast, const char *step)
{
    char *name;
    size_t count = strtoul(step, &name, 10);
    enum table_id table = 0;

    while (table < TABLE_COUNT && strcmp(row_tables[table].name, name + 1) != 0)
        table++;
    check(cast, table < TABLE_COUNT && model_store_count(table) == count, "it has not so many", NO_BYTES);
}

static enum store_state state_named(const char *name)
{
    if (after(name, "fail"))
        return after(name, "failed") ? STORE_FAILED : STORE_FAILING;
    return after(name, "full") ? STORE_FULL : STORE_READY;
}

static void play_store_line(struct cast *cast, const char *line)
{
    check_quiet(cast);
    stage_settle();
    if (after(line, "power cut ")) {
        stage_cut_power((unsigned)strtoul(after(line, "power cut "), NULL, 10));
        memset((void *)cast->peers, 0, sizeof cast->peers);
        model_store.holds_commits = false;
    } else if (after(line, "store ")) {
        model_store_set_state(state_named(after(line, "store ")));
    } else if (after(line, "commit")) {
        model_store_commit();
    } else {
        require(after(line, "hold") || after(line, "flow"));
        model_store.holds_commits = after(line, "hold");
    }
    stage_settle();
}

void stage_play(const char *script)
{
    struct bytes rest = bytes_from_string(script);
    char line[LINE_MAX_SIZE];
    struct cast cast = {.line = line};

    while (rest.size > 0) {
        struct bytes next = bytes_split(&rest, '\n');

        snprintf(line, sizeof line, "%.*s", BYTES_ARG(next));
        if (after(line, "wait ")) {
            check_quiet(&cast);
            stage_advance_ms(strtoul(after(line, "wait "), NULL, 10));
        } else if (after(line, "log ")) {
            check(&cast, fake_env_logged(&stage.fake, after(line, "log ")), "not in the log", NO_BYTES);
        } else if (after(line, "rows ")) {
            check_rows(&cast, after(line, "rows "));
        } else if (next.size > 1 && line[1] != ' ') {
            play_store_line(&cast, line);
        } else {
            play_client_line(&cast, line);
        }
    }
    check_quiet(&cast);
    stage_stop();
}
