#include "image/encoding.h"
#include "image/toml.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

static struct fake_env fake;
static struct toml_error error;
static char rendered[16 * KIB];

/* Floats show behind a ~, and dates and times behind a @. */
static void render(struct writer *out, const struct toml_value *value)
{
    static const char *const marks[] = {[TOML_FLOAT] = "~", [TOML_BOOLEAN] = "", [TOML_DATE_TIME] = "@"};
    const char *brackets = value->type == TOML_TABLE ? "{}" : "[]";

    if (value->type == TOML_STRING) {
        write_format(out, "<%.*s>", BYTES_ARG(value->text));
    } else if (value->type == TOML_INTEGER) {
        write_format(out, "%lld", (long long)value->integer);
    } else if (value->type != TOML_TABLE && value->type != TOML_ARRAY) {
        write_format(out, "%s%.*s", marks[value->type], BYTES_ARG(value->text));
    } else {
        write_u8(out, brackets[0]);
        for (const struct toml_value *member = value->first; member; member = member->next) {
            write_format(out, "%.*s%s", BYTES_ARG(member->key), value->type == TOML_TABLE ? "=" : "");
            render(out, member);
            write_format(out, "%s", member->next ? " " : "");
        }
        write_u8(out, brackets[1]);
    }
}

/* NULL if the text is refused. */
static const char *parse(struct bytes text)
{
    struct arena arena = {.heap = fake.env.heap};
    struct writer out = writer_of(rendered, sizeof rendered);
    const struct toml_value *root = toml_parse(&arena, encoding_to_utf8(&arena, text), &error);

    if (root)
        render(&out, root);
    else
        assert_true(error.line > 0 && error.cause && error.remedy);
    arena_clear(&arena);
    assert_int_equal(fake.heap.blocks, 0);
    return root ? writer_string(&out) : NULL;
}

static const struct {
    const char *text;
    const char *tree;
} valid[] = {
    {"", "{}"},
    {"\xef\xbb\xbf# only\r\n\r\n\tport = 1 # one  ", "{port=1}"},
    {"n = [+1, -0, 1_000, 0xBeef, 0o17, 0b101]", "{n=[1 0 1000 48879 15 5]}"},
    {"n = [9223372036854775807, -9223372036854775808]", "{n=[9223372036854775807 -9223372036854775808]}"},
    {"f = [0.5, -1e06, 2_0.0_1E+2, -inf, nan]", "{f=[~0.5 ~-1e06 ~2_0.0_1E+2 ~-inf ~nan]}"},
    {"d = [2024-02-29, 23:59:60.5, 2026-01-02 03:04:05z, 2026-01-02T03:04:05-07:30]",
     "{d=[@2024-02-29 @23:59:60.5 @2026-01-02 03:04:05z @2026-01-02T03:04:05-07:30]}"},
    {"s = \"\\t\\\"\\\\\\u00e9\\U0001F6A2\"", "{s=<\t\"\\é🚢>}"},
    {"s = 'C:\\keys\\new'", "{s=<C:\\keys\\new>}"},
    {"s = \"\"\"\r\nport\r\nstar\\  \n\n  board\"\"\"\"\"", "{s=<port\nstarboard\"\">}"},
    {"s = '''it's \\n''''", "{s=<it's \\n'>}"},
    {"a . 'b.c' . \"\" = true\n1.5 = false", "{a={b.c={=true}} 1={5=false}}"},
    {"list = [ # first\n  [1], {x = 'y', z.w = []},\n]", "{list=[[1] {x=<y> z={w=[]}}]}"},
    {"[a.b]\nx = 1\n[ a ]\ny = 2", "{a={b={x=1} y=2}}"},
    {"[a]\nb.x = 1\n[a.b.c]", "{a={b={x=1 c={}}}}"},
    {"[[a]]\n[[a.b]]\n[a.c]\n[[a]]\n[a.c]", "{a=[{b=[{}] c={}} {c={}}]}"},
};

TEST(valid_documents_give_their_trees)
{
    fake_env_init(&fake, 1);
    for (size_t i = 0; i < ARRAY_SIZE(valid); i++)
        assert_string_equal(parse(bytes_from_string(valid[i].text)) ?: error.cause, valid[i].tree);
}

TEST(faults_are_named_with_their_lines)
{
    static const struct {
        const char *text;
        unsigned line;
        const char *cause;
    } cases[] = {
        {"a = 1\n\na = 2", 3, "already defined"},
        {"[a]\n[a]", 2, "already defined"},
        {"[a]\n[[a]]", 2, "already defined"},
        {"a = []\n[[a]]", 2, "already defined"},
        {"a = {}\na.b = 1", 2, "already defined"},
        {"a.b = 1\n[a]", 2, "already defined"},
        {"[a.b]\n[a]\nb.c = 1", 3, "already defined"},
        {"a = '''\n\n'''\nb = yes", 4, "no valid number"},
        {"a = 007", 1, "no valid number"},
        {"a = 1__0", 1, "no valid number"},
        {"a = 1.", 1, "no valid number"},
        {"a = -0x1", 1, "no valid number"},
        {"a = 9223372036854775808", 1, "no valid number"},
        {"a = 2100-02-29", 1, "no valid number"},
        {"a = 12:30", 1, "no valid number"},
        {"a =\n1", 1, "value is missing"},
        {"a: 1", 1, "no = follows"},
        {"a = 1 b = 2", 1, "goes on"},
        {"a = \"open\nb = 1", 1, "string is not closed"},
        {"a = \"C:\\keys\"", 1, "no valid escape"},
        {"a = \"\\ud800\"", 1, "no valid escape"},
        {"a = [1\n2]", 2, "array is not closed"},
        {"a = {b = 1,}", 1, "key is missing"},
        {"a = {b = 1\n}", 1, "inline table is not closed"},
        {"[[a]\n", 1, "header is not closed"},
        {"a = “b”", 1, "typographic"},
        {"a\xc2\xa0= 1", 1, "no-break space"},
        {"\n# caf\xe9\n", 2, "not UTF-8"},
        {"a = 1\rb = 2", 1, "CR alone"},
        {"a = '\x1b'", 1, "control character"},
    };

    fake_env_init(&fake, 1);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        if (parse(bytes_from_string(cases[i].text)) || error.line != cases[i].line ||
            !strstr(error.cause, cases[i].cause))
            fail_msg("%s: line %u: %s", cases[i].text, error.line, error.cause ?: "accepted");
    }
}

TEST(wide_text_is_read_as_utf8)
{
    fake_env_init(&fake, 1);
    assert_string_equal(parse(BYTES_OF("\xff\xfe"
                                       "s\0=\0'\0\xe9\0\x3d\xd8\xa2\xde'\0")),
                        "{s=<é🚢>}");
    assert_string_equal(parse(BYTES_OF("\xfe\xff\0s\0=\0'\0\xe9\0'")), "{s=<é>}");
    assert_string_equal(parse(BYTES_OF("s\0=\0'\0'\0")), "{s=<>}");
    assert_string_equal(parse(BYTES_OF("\xff\xfe\0\0#\0\0\0")), "{}");
    assert_null(parse(BYTES_OF("\xff\xfe#\0\x3d\xd8!\0")));
    assert_null(parse(BYTES_OF("\xff\xfe#\0!")));
}

static void assert_repetition_refused(const char *start, const char *format, const char *cause)
{
    static char text[MIB];
    struct writer out = writer_of(text, sizeof text);

    write_format(&out, "%s", start);
    for (unsigned i = 0; !out.failed; i++)
        write_format(&out, "k%u%s", i, format);
    assert_null(parse(writer_bytes(&out)));
    assert_non_null(strstr(error.cause, cause));
}

TEST(depth_and_width_are_bounded)
{
    fake_env_init(&fake, 1);
    assert_repetition_refused("", "=[{", "nested too deeply");
    assert_repetition_refused("", ".", "nested too deeply");
    assert_repetition_refused("[", ".", "nested too deeply");
    assert_repetition_refused("", "=1\n", "too many keys");
}

TEST(damaged_documents_and_failed_allocations_do_no_harm)
{
    static const char palette[] = "\"'\\[]{}.,=#\n\r _-+:0eTu\xc3";
    unsigned refused = 0;

    fake_env_init(&fake, 1);
    for (int round = 0; round < 20000; round++) {
        struct bytes original = bytes_from_string(valid[1 + fake_env_pick(&fake, ARRAY_SIZE(valid) - 1)].text);
        char text[128];
        size_t size = 1 + fake_env_pick(&fake, (uint32_t)original.size);
        char *start = text + sizeof text - size; /* so that reading past its end is caught */

        bytes_copy(start, bytes_first(original, size));
        start[fake_env_pick(&fake, (uint32_t)size)] = palette[fake_env_pick(&fake, sizeof palette)];
        fake.heap.fail_in = fake_env_pick(&fake, 20);
        refused += !parse(BYTES(start, size));
    }
    assert_in_range(refused, 1000, 19900);
}
