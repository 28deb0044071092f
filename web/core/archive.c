/* The call's files as a ZIP archive, stored as they are, and with their Unix modes. Sections are of PKWARE's APPNOTE.
 */
#include "base/crc32.h"
#include "base/date.h"
#include "web/core/call.h"

#define LOCAL_HEADER   0x04034b50
#define CENTRAL_HEADER 0x02014b50
#define DIRECTORY_END  0x06054b50
#define HEADERS_SIZE   (30 + 46)
#define END_SIZE       22

#define VERSION      10 /* 1.0 */
#define MADE_ON_UNIX (3 << 8)
#define UTF8_NAMES   (1 << 11)
#define STORED       0
#define REGULAR_FILE 0100000
#define FIRST_YEAR   1980

/* What both of a file's headers hold: 4.3.7 and 4.3.12. */
static void write_description(struct writer *out, const struct given_file *file, struct date date)
{
    write_le16(out, VERSION);
    write_le16(out, UTF8_NAMES);
    write_le16(out, STORED);
    write_le16(out, (uint16_t)(date.hour << 11 | date.minute << 5 | date.second / 2));
    write_le16(out, (uint16_t)((MAX(date.year, (unsigned)FIRST_YEAR) - FIRST_YEAR) << 9 | date.month << 5 | date.day));
    write_le32(out, crc32_of(file->contents.data, file->contents.size));
    write_le32(out, file->contents.size); /* in the archive */
    write_le32(out, file->contents.size);
    write_le16(out, (uint16_t)strlen(file->path));
    write_le16(out, 0); /* no extra field */
}

static void write_file(struct writer *out, struct writer *directory, const struct given_file *file, struct date date)
{
    write_le32(directory, CENTRAL_HEADER);
    write_le16(directory, MADE_ON_UNIX | VERSION);
    write_description(directory, file, date);
    write_zeros(directory, 3 * sizeof(uint16_t)); /* no comment, the first disk, and not known to be text */
    write_le32(directory, (REGULAR_FILE | file->mode) << 16);
    write_le32(directory, out->size);
    write_bytes(directory, bytes_from_string(file->path));

    write_le32(out, LOCAL_HEADER);
    write_description(out, file, date);
    write_bytes(out, bytes_from_string(file->path));
    write_bytes(out, file->contents);
}

/* 4.3.16 */
static void write_directory(struct writer *out, struct bytes directory, uint16_t count)
{
    size_t offset = out->size;

    write_bytes(out, directory);
    write_le32(out, DIRECTORY_END);
    write_zeros(out, 2 * sizeof(uint16_t)); /* there is one disk */
    write_le16(out, count);                 /* on it */
    write_le16(out, count);
    write_le32(out, directory.size);
    write_le32(out, offset);
    write_le16(out, 0); /* no comment */
}

bool call_archive(struct call *call)
{
    const struct given_file *end = call->files + call->file_count;
    bool fits = call->file_count < UINT16_MAX;
    size_t headers_size = END_SIZE;
    size_t contents_size = 0;
    struct writer directory;
    struct writer out;

    for (const struct given_file *file = call->files; file < end; file++) {
        fits &= !file->is_too_large && strlen(file->path) <= UINT16_MAX;
        headers_size += HEADERS_SIZE + 2 * strlen(file->path);
        contents_size += file->contents.size;
    }
    if (!fits)
        return input_refuse(&call->input, NOWHERE, "Leave some out.", "the files are too many or too large.");
    directory = writer_of(arena_alloc(call->input.arena, headers_size, 1), headers_size);
    out = writer_of(arena_alloc(call->input.arena, headers_size + contents_size, 1), headers_size + contents_size);
    if (!directory.data || !out.data)
        return false;

    for (const struct given_file *file = call->files; file < end; file++)
        write_file(&out, &directory, file, date_from_unix(call->input.unix_time_s));
    write_directory(&out, writer_bytes(&directory), (uint16_t)call->file_count);
    ASSERT(!out.failed && !directory.failed);
    json_null(&call->value, NULL);
    call->attachment = writer_bytes(&out);
    return true;
}
