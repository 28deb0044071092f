#include "image/mosquitto_acl.h"

#include "base/identity.h"

#define PLACEHOLDER_GROWTH 4 /* %c becomes {client} */

/* Unlike bytes_split, it knows a filter that ends in an empty level from one that has ended. */
struct levels {
    struct bytes rest;
    bool ended;
};

static struct bytes take_level(struct levels *levels)
{
    levels->ended = !bytes_contain(levels->rest, '/');
    return bytes_split(&levels->rest, '/');
}

/* A name may hold slashes, so from a placeholder on anything may match. */
bool acl_may_overlap(struct bytes a, struct bytes b)
{
    struct levels first = {.rest = a};
    struct levels second = {.rest = b};

    while (!first.ended && !second.ended) {
        struct bytes x = take_level(&first);
        struct bytes y = take_level(&second);

        if (word_is(x, "#") || word_is(y, "#") || bytes_contain(x, '{') || bytes_contain(y, '{'))
            return true;
        if (!word_is(x, "+") && !word_is(y, "+") && !bytes_equal(x, y))
            return false;
    }
    return first.ended == second.ended || word_is(first.ended ? second.rest : first.rest, "#");
}

static bool is_valid_filter(struct bytes filter)
{
    for (struct levels levels = {.rest = filter}; !levels.ended;) {
        struct bytes level = take_level(&levels);

        if ((bytes_contain(level, '#') && !levels.ended) ||
            ((bytes_contain(level, '#') || bytes_contain(level, '+')) && level.size > 1))
            return false;
    }
    return filter.size <= UINT16_MAX / PLACEHOLDER_GROWTH;
}

static void write_level(struct writer *out, struct bytes level, struct acl_line *line)
{
    while (level.size > 0) {
        bool is_name = line->is_pattern && bytes_start_with(level, BYTES_OF("%u"));
        bool is_client = line->is_pattern && bytes_start_with(level, BYTES_OF("%c"));

        write_bytes(out, is_name ? BYTES_OF("{id}") : is_client ? BYTES_OF("{client}") : bytes_first(level, 1));
        level = bytes_after(level, is_name || is_client ? 2 : 1);
        line->needs_name |= is_name;
    }
}

/* False if it had to be widened: KeelMQ would take a brace, or a lone %u or %c, for a placeholder. */
static bool translate(struct writer *out, struct bytes filter, struct acl_line *line)
{
    for (struct levels levels = {.rest = filter}; !levels.ended;) {
        struct bytes level = take_level(&levels);

        if (bytes_contain(level, '{') || (!line->is_pattern && (word_is(level, "%u") || word_is(level, "%c")))) {
            write_u8(out, '#');
            return false;
        }
        write_level(out, level, line);
        if (!levels.ended)
            write_u8(out, '/');
    }
    return true;
}

static unsigned permissions_of(struct bytes word)
{
    if (word_is(word, "readwrite"))
        return PERMIT_READ | PERMIT_WRITE;
    return word_is(word, "read")    ? PERMIT_READ
           : word_is(word, "write") ? PERMIT_WRITE
           : word_is(word, "deny")  ? PERMIT_NOTHING
                                    : 0;
}

/* These two are false if the line is left out. */

static bool set_filter(struct importer *importer, struct acl_line *line, struct bytes filter)
{
    size_t size = PLACEHOLDER_GROWTH * filter.size;
    struct writer out = writer_of(arena_alloc(importer->host->arena, size, 1), size);
    struct bytes rest = filter;
    struct bytes first_level = bytes_split(&rest, '/');
    bool denies = line->permissions == PERMIT_NOTHING;

    if (word_is(first_level, "$SYS") || word_is(first_level, "$share")) {
        if (!denies)
            import_note(importer, line->place, "%s",
                        word_is(first_level, "$SYS") ? "in KeelMQ, only operators reach $SYS."
                                                     : "a shared subscription is judged by the topics that it gets.");
        return false;
    }
    if (!out.data)
        return false;
    if (!translate(&out, filter, line)) {
        import_note(importer, line->place, "KeelMQ would take a { or %% here for a placeholder, so %s%.*s.",
                    denies ? "it denies all of " : "nothing is granted",
                    BYTES_ARG(denies ? writer_bytes(&out) : NO_BYTES));
        if (!denies)
            return false;
    }
    line->filter = writer_bytes(&out);
    return true;
}

static bool read_rule(struct importer *importer, struct acl_line *line, struct bytes rest)
{
    struct bytes word = words_take(&rest);
    struct bytes filter = rest.size > 0 ? rest : word;

    line->permissions = rest.size > 0 ? permissions_of(word) : PERMIT_READ | PERMIT_WRITE;
    if (line->permissions == 0)
        import_refuse(importer, line->place, "write read, write, readwrite or deny before the topic, not `%.*s`.",
                      QUOTED(word));
    else if (bytes_contain(word, '\t'))
        import_refuse(importer, line->place, "Mosquitto takes this tab as part of the topic. Write a space.");
    else if (filter.size == 0 || !is_valid_filter(filter))
        import_refuse(importer, line->place,
                      "\"%.*s\" is not a topic filter. A + or # is a whole level, and # the last.", QUOTED(filter));
    else
        return set_filter(importer, line, filter);
    return false;
}

/* In KeelMQ a * in a name would match other users too. Their denies are widened, and their grants are left out. */
static bool can_name_user(struct importer *importer, const struct acl_line *line)
{
    bool denies = line->permissions == PERMIT_NOTHING;

    if (line->is_pattern || (line->user.size <= IDENTITY_NAME_MAX && !bytes_contain(line->user, '*')))
        return true;
    if (line->user.size > IDENTITY_NAME_MAX) {
        import_note(importer, line->place, "KeelMQ takes names of 1 to 255 bytes.");
        return false;
    }
    import_note(importer, line->place, "KeelMQ takes the * in \"%.*s\" for any text, so %s.", QUOTED(line->user),
                denies ? "this denies to all whose names fit" : "nothing is granted");
    return denies;
}

struct acl_line *acl_read(struct importer *importer, const struct setting *file)
{
    struct lines lines = import_open(importer, import_locate(importer, file), file->place);
    struct acl_line *first = NULL;
    struct acl_line **end = &first;
    struct bytes user = NO_BYTES;

    for (struct bytes rest; lines_next(importer, &lines, &rest);) {
        struct bytes keyword = words_take(&rest);
        struct acl_line line = {.place = lines.place, .is_pattern = word_is(keyword, "pattern"), .user = user};

        if (word_is(keyword, "user") && rest.size > 0) {
            user = rest;
        } else if (!line.is_pattern && !word_is(keyword, "topic")) {
            import_refuse(importer, lines.place, "a line is `user NAME`, `topic ...` or `pattern ...`, with spaces.");
        } else if (read_rule(importer, &line, rest) && can_name_user(importer, &line)) {
            *end = ARENA_NEW(importer->host->arena, struct acl_line);
            if (!*end)
                break;
            **end = line;
            end = &(*end)->next;
        }
    }
    return first;
}
