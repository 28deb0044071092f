/* TOML's structure: lines, keys, arrays and tables. */
#include "image/toml.h"

#include "base/text.h"
#include "image/encoding.h"
#include "image/toml_scanner.h"

struct toml_value *toml_find(const struct toml_value *table, struct bytes key)
{
    struct toml_value *member = table->type == TOML_TABLE ? table->first : NULL;

    while (member && !bytes_equal(member->key, key))
        member = member->next;
    return member;
}

static bool fail_for_memory(struct toml_scanner *in)
{
    return toml_fail(in, "there is not enough memory to read the file.", "Free some, or shorten the file.");
}

static struct toml_value *fail_as_defined(struct toml_scanner *in)
{
    toml_fail(in, "this key or table is already defined above.", "Keep one definition, and put all its keys there.");
    return NULL;
}

/* The new member is an empty table until it is given a value. */
static struct toml_value *append(struct toml_scanner *in, struct toml_value *parent, struct bytes key,
                                 enum toml_origin origin)
{
    struct toml_value *member = ARENA_NEW(in->arena, struct toml_value);

    if (!member) {
        fail_for_memory(in);
        return NULL;
    }
    if (parent->depth == TOML_DEPTH_MAX) {
        toml_fail(in, "tables and arrays are nested too deeply.", "Look for brackets that are not closed.");
        return NULL;
    }
    if (parent->type == TOML_TABLE && parent->count == TOML_TABLE_KEYS_MAX) {
        toml_fail(in, "the table has too many keys.", "Check that this is the right file.");
        return NULL;
    }
    *member = (struct toml_value){TOML_TABLE, origin, in->line, parent->depth + 1, .key = key};
    *(parent->last ? &parent->last->next : &parent->first) = member;
    parent->last = member;
    parent->count++;
    return member;
}

static bool keep_comment(struct toml_scanner *in, struct bytes text)
{
    struct toml_comment *comment = ARENA_NEW(in->arena, struct toml_comment);

    if (!comment)
        return fail_for_memory(in);
    *comment = (struct toml_comment){.line = in->line, .text = text};
    *in->next_comment = comment;
    in->next_comment = &comment->next;
    return true;
}

static bool skip_comment(struct toml_scanner *in)
{
    struct bytes character;
    struct bytes start;

    toml_skip_spaces(in);
    if (!toml_accept(in, "#"))
        return true;
    start = in->rest;
    while (in->rest.size > 0 && toml_peek(in) != '\n' && toml_peek(in) != '\r') {
        if (!toml_scan_character(in, &character))
            return false;
    }
    return !in->next_comment || keep_comment(in, bytes_first(start, start.size - in->rest.size));
}

static bool skip_blank_lines(struct toml_scanner *in)
{
    do {
        if (!skip_comment(in))
            return false;
    } while (toml_accept_newline(in));
    return true;
}

/* Goes from a table to the one that a part of a header (TOML_IMPLIED) or of a key (TOML_DOTTED) names. */
static struct toml_value *descend(struct toml_scanner *in, struct toml_value *table, struct bytes key,
                                  enum toml_origin origin)
{
    struct toml_value *member = toml_find(table, key);

    if (!member)
        return append(in, table, key, origin);
    if (member->origin == TOML_LITERAL || (origin == TOML_DOTTED && member->origin == TOML_HEADER))
        return fail_as_defined(in);
    if (origin == TOML_DOTTED)
        member->origin = TOML_DOTTED;
    return member->type == TOML_ARRAY ? member->last : member;
}

/* Reads a dotted key. Returns the table that its last part, `key`, belongs in. */
static struct toml_value *parse_key(struct toml_scanner *in, struct toml_value *table, enum toml_origin origin,
                                    struct bytes *key)
{
    struct bytes start = in->rest;

    while (table) {
        toml_skip_spaces(in);
        if (!toml_scan_key(in, key))
            return NULL;
        toml_skip_spaces(in);
        in->error->key = text_trim(bytes_first(start, start.size - in->rest.size));
        if (!toml_accept(in, "."))
            break;
        table = descend(in, table, *key, origin);
    }
    return table;
}

static bool parse_value(struct toml_scanner *in, struct toml_value *value);

static bool parse_pair(struct toml_scanner *in, struct toml_value *table)
{
    struct toml_value *value;
    struct bytes key;

    table = parse_key(in, table, TOML_DOTTED, &key);
    if (!table)
        return false;
    if (!toml_accept(in, "="))
        return toml_fail_unexpected(in, "no = follows the key.", "Write key = value. A comment starts with #.");
    toml_skip_spaces(in);
    value = toml_find(table, key) ? fail_as_defined(in) : append(in, table, key, TOML_LITERAL);
    return value && parse_value(in, value);
}

static bool parse_array(struct toml_scanner *in, struct toml_value *array)
{
    array->type = TOML_ARRAY;
    do {
        struct toml_value *item;

        if (!skip_blank_lines(in))
            return false;
        if (toml_peek(in) == ']')
            break;
        item = append(in, array, NO_BYTES, TOML_LITERAL);
        if (!item || !parse_value(in, item) || !skip_blank_lines(in))
            return false;
    } while (toml_accept(in, ","));
    return toml_accept(in, "]") ||
           toml_fail_unexpected(in, "the array is not closed.", "Put commas between its items, and ] at its end.");
}

static bool parse_inline_table(struct toml_scanner *in, struct toml_value *table)
{
    toml_skip_spaces(in);
    if (toml_accept(in, "}"))
        return true;
    do {
        if (!parse_pair(in, table))
            return false;
        toml_skip_spaces(in);
    } while (toml_accept(in, ","));
    return toml_accept(in, "}") || toml_fail_unexpected(in, "the inline table is not closed.",
                                                        "Put commas between its keys, and } on the same line.");
}

static bool parse_value(struct toml_scanner *in, struct toml_value *value)
{
    if (toml_accept(in, "["))
        return parse_array(in, value);
    if (toml_accept(in, "{"))
        return parse_inline_table(in, value);
    return toml_scan_scalar(in, value);
}

/* After its first bracket. Returns the table that the following keys go into. */
static struct toml_value *parse_header(struct toml_scanner *in, struct toml_value *root)
{
    bool is_array = toml_accept(in, "[");
    struct bytes key;
    struct toml_value *parent = parse_key(in, root, TOML_IMPLIED, &key);
    struct toml_value *member;

    if (!parent)
        return NULL;
    if (!toml_accept(in, is_array ? "]]" : "]")) {
        toml_fail_unexpected(in, "the header is not closed.", "Write [table], or [[table]] for one of several.");
        return NULL;
    }

    member = toml_find(parent, key);
    if (!member) {
        member = append(in, parent, key, TOML_HEADER);
        if (!member || !is_array)
            return member;
        member->type = TOML_ARRAY;
    }
    if (is_array && member->type == TOML_ARRAY && member->origin == TOML_HEADER)
        return append(in, member, NO_BYTES, TOML_HEADER);
    if (is_array || member->origin != TOML_IMPLIED)
        return fail_as_defined(in);
    member->origin = TOML_HEADER;
    member->line = in->line;
    return member;
}

static bool parse_lines(struct toml_scanner *in, struct toml_value *root)
{
    struct toml_value *table = root;

    while (skip_blank_lines(in)) {
        if (in->rest.size == 0)
            return true;
        if (toml_accept(in, "["))
            table = parse_header(in, root);
        else if (!parse_pair(in, table))
            return false;
        if (!table || !skip_comment(in))
            return false;
        if (in->rest.size > 0 && !toml_accept_newline(in))
            return toml_fail_unexpected(in, "the line goes on where it should end.",
                                        "Write one key a line, with text in \"quotes\". A comment starts with #.");
        in->error->key = NO_BYTES;
    }
    return false;
}

const struct toml_value *toml_parse(struct arena *arena, struct bytes text, struct toml_error *error)
{
    return toml_parse_with_comments(arena, text, error, NULL);
}

const struct toml_value *toml_parse_with_comments(struct arena *arena, struct bytes text, struct toml_error *error,
                                                  struct toml_comment **comments)
{
    struct toml_value *root = ARENA_NEW(arena, struct toml_value);
    struct toml_scanner in = {text, 1, arena, writer_of(arena_alloc(arena, text.size, 1), text.size), error, comments};

    if (comments)
        *comments = NULL;
    *error = (struct toml_error){0};
    if (!root || !in.strings.data) {
        fail_for_memory(&in);
        return NULL;
    }
    *root = (struct toml_value){.type = TOML_TABLE, .origin = TOML_HEADER};
    toml_accept(&in, UTF8_BYTE_ORDER_MARK);
    return parse_lines(&in, root) ? root : NULL;
}
