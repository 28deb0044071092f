#include "kit/kit.h"

#include "base/reader.h"
#include "base/text.h"
#include "kit/variables.h"

/* POSIX.1-2017, pax, "ustar Interchange Format". */
#define BLOCK_SIZE      512
#define END_BLOCKS      2
#define NAME_SIZE       100
#define SIZE_AT         124
#define SIZE_DIGITS     11
#define CHECKSUM_AT     148
#define CHECKSUM_SIZE   8
#define CHECKSUM_DIGITS 6
#define MAGIC_AT        257
#define MAGIC           "ustar"

#define DIGEST_SUFFIX    ".sha256"
#define DIGEST_LINE_MAX  (2 * SHA256_SIZE + NAME_SIZE + 3)
#define DIGEST_LINES_MAX (4 * KIB)
#define SETTINGS_MAX     256

/* With the member that follows it, which has its digest. */
struct member {
    struct bytes name;
    struct bytes contents;
    struct bytes digest_line;
};

static struct bytes read_file(struct reader *in, struct bytes *name)
{
    struct bytes header = read_bytes(in, BLOCK_SIZE);
    struct bytes name_field = bytes_first(header, NAME_SIZE);
    struct bytes contents;
    uint64_t size = 0;

    *name = bytes_split(&name_field, '\0');
    if (!bytes_start_with(bytes_after(header, MAGIC_AT), BYTES_OF(MAGIC)) ||
        !text_parse_number(bytes_first(bytes_after(header, SIZE_AT), SIZE_DIGITS), 8, KIT_SIZE_MAX, &size))
        reader_fail(in);
    contents = read_bytes(in, (size_t)size);
    read_skip(in, -contents.size % BLOCK_SIZE);
    return contents;
}

static bool read_member(struct reader *in, struct member *member)
{
    struct bytes digest_name;

    member->contents = read_file(in, &member->name);
    member->digest_line = read_file(in, &digest_name);
    return !in->failed && bytes_start_with(digest_name, member->name) &&
           bytes_equal(bytes_after(digest_name, member->name.size), BYTES_OF(DIGEST_SUFFIX));
}

/* As sha256sum prints it. */
static void write_digest_line(struct writer *out, struct bytes name, struct bytes contents)
{
    uint8_t digest[SHA256_SIZE] = {0};

    out->failed |= !digest_sha256(contents, digest);
    write_hex(out, BYTES(digest, sizeof digest));
    write_format(out, "  %.*s\n", BYTES_ARG(name));
}

static bool read_sound_member(struct reader *in, struct member *member, struct writer *error)
{
    char memory[DIGEST_LINE_MAX];
    struct writer line = writer_of(memory, sizeof memory);

    if (!read_member(in, member)) {
        write_format(error, "its archive is cut short or malformed");
        return false;
    }
    write_digest_line(&line, member->name, member->contents);
    if (line.failed)
        write_format(error, "there is too little memory to check it");
    else if (!bytes_equal(writer_bytes(&line), member->digest_line))
        write_format(error, "its file %.*s does not match its digest", BYTES_ARG(member->name));
    else
        return true;
    return false;
}

bool kit_open(struct kit *kit, struct bytes archive, struct writer *error)
{
    struct reader in = reader_of(archive);
    struct member member;

    do {
        kit->release = bytes_first(archive, archive.size - in.left);
        if (!read_sound_member(&in, &member, error))
            return false;
    } while (!bytes_equal(member.name, BYTES_OF("config")));
    kit->config = member.contents;

    if (!read_sound_member(&in, &member, error))
        return false;
    if (kit->release.size > 0 && text_parse_hex(variables_get(member.contents, "id"), kit->id, sizeof kit->id))
        return true;
    write_format(error, "it lacks a release or its settings");
    return false;
}

struct bytes kit_member(const struct kit *kit, const char *name)
{
    struct reader in = reader_of(kit->release);
    struct member member;

    while (read_member(&in, &member)) {
        if (bytes_equal(member.name, bytes_from_string(name)))
            return member.contents;
    }
    return NO_BYTES;
}

static void store_octal(uint8_t *to, size_t digits, size_t value)
{
    to[digits] = '\0';
    for (; digits > 0; value /= 8)
        to[--digits] = '0' + value % 8;
}

/* The fields that do not matter are those of the kit's first header, whichever tar wrote that. */
static void write_file(struct writer *out, const struct kit *kit, const char *name, const char *suffix,
                       struct bytes contents)
{
    uint8_t header[BLOCK_SIZE];
    struct writer name_field = writer_of(header, NAME_SIZE);
    size_t sum = 0;

    memcpy(header, kit->release.data, sizeof header);
    memset(header, 0, NAME_SIZE);
    write_format(&name_field, "%s%s", name, suffix);
    store_octal(header + SIZE_AT, SIZE_DIGITS, contents.size);
    memset(header + CHECKSUM_AT, ' ', CHECKSUM_SIZE);
    for (size_t i = 0; i < sizeof header; i++)
        sum += header[i];
    store_octal(header + CHECKSUM_AT, CHECKSUM_DIGITS, sum);

    write_bytes(out, BYTES(header, sizeof header));
    write_bytes(out, contents);
    write_zeros(out, -contents.size % BLOCK_SIZE);
}

/* Adds its digest to `lines` too. */
static void write_member(struct writer *out, const struct kit *kit, const char *name, struct bytes contents,
                         struct writer *lines)
{
    size_t start = lines->size;

    write_digest_line(lines, bytes_from_string(name), contents);
    write_file(out, kit, name, "", contents);
    write_file(out, kit, name, DIGEST_SUFFIX, bytes_after(writer_bytes(lines), start));
}

bool kit_write_end(struct writer *out, const struct kit *kit, struct bytes config, const char *entry)
{
    char lines_memory[DIGEST_LINES_MAX];
    char settings_memory[SETTINGS_MAX];
    struct writer lines = writer_of(lines_memory, sizeof lines_memory);
    struct writer settings = writer_of(settings_memory, sizeof settings_memory);
    struct reader in = reader_of(kit->release);
    struct member member;
    uint8_t id[SHA256_SIZE];

    while (read_member(&in, &member))
        write_bytes(&lines, member.digest_line);
    write_member(out, kit, "config", config, &lines);
    if (!digest_sha256(writer_bytes(&lines), id))
        return false;

    write_format(&settings, VARIABLES_SIGNATURE "entry=%s\nid=", entry);
    write_hex(&settings, BYTES(id, sizeof id));
    write_u8(&settings, '\n');
    write_member(out, kit, "settings", writer_bytes(&settings), &lines);
    write_zeros(out, END_BLOCKS * BLOCK_SIZE);
    return !out->failed && !lines.failed && !settings.failed;
}
