#include "kernel/sandbox/program.h"

#include "base/reader.h"
#include "kernel/memory/pages.h"

/* The System V ABI, chapters 4 and 5. */
#define IDENTITY        "\177ELF\2\1\1" /* 64 bits, little-endian, version 1 */
#define IDENTITY_SIZE   16
#define TYPE_EXECUTABLE 2
#define ENTRY_SIZE      56
#define ENTRY_LOAD      1
#define MAY_EXECUTE     0x1
#define MAY_WRITE       0x2
#define MAY_READ        0x4

/* The segment may lie anywhere in the program's range from `lowest` up. */
static const char *parse_segment(struct reader *in, struct bytes file, enum segment_kind kind, uint64_t lowest,
                                 struct segment *out)
{
    static const uint32_t rights[SEGMENT_KINDS] = {MAY_READ | MAY_EXECUTE, MAY_READ, MAY_READ | MAY_WRITE};
    const uint64_t end = PROGRAM_START + PROGRAM_SIZE_MAX;
    struct reader content = reader_of(file);
    uint32_t type = read_le32(in);
    uint32_t flags = read_le32(in);
    uint64_t offset = read_le64(in);

    out->address = read_le64(in);
    read_skip(in, sizeof(uint64_t)); /* the physical address */
    read_skip(&content, offset);
    out->content = read_bytes(&content, read_le64(in));
    out->size = read_le64(in);
    read_skip(in, sizeof(uint64_t)); /* the alignment */

    if (in->failed || content.failed)
        return "it is cut short";
    if (type != ENTRY_LOAD || flags != rights[kind])
        return "a segment has the wrong type or rights";
    if ((offset | out->address | out->size) % PAGE_SIZE != 0 || out->size == 0)
        return "a segment is not whole pages";
    if (out->address < lowest || out->address > end || out->size > end - out->address)
        return "a segment is out of its place";
    if (kind == SEGMENT_DATA ? out->content.size > out->size : out->content.size != out->size)
        return "a segment's content does not fit it";
    return NULL;
}

static const char *parse_header(struct bytes file, enum program_machine machine, uint64_t *entry, uint64_t *table)
{
    struct reader in = reader_of(file);
    bool is_elf = bytes_start_with(read_bytes(&in, IDENTITY_SIZE), BYTES_OF(IDENTITY));
    uint16_t type = read_le16(&in);
    uint16_t its_machine = read_le16(&in);
    uint16_t entry_size;

    read_skip(&in, sizeof(uint32_t)); /* the version again */
    *entry = read_le64(&in);
    *table = read_le64(&in);
    read_skip(&in, sizeof(uint64_t) + sizeof(uint32_t) + sizeof(uint16_t)); /* sections, flags, the header's size */
    entry_size = read_le16(&in);

    if (!is_elf || type != TYPE_EXECUTABLE || its_machine != machine || entry_size != ENTRY_SIZE)
        return "it is not a static ELF program for this CPU";
    return read_le16(&in) == SEGMENT_KINDS ? NULL : "it does not have three segments";
}

const char *program_parse(struct bytes file, enum program_machine machine, struct program *out)
{
    const struct segment *code = &out->segments[SEGMENT_CODE];
    struct reader in = reader_of(file);
    uint64_t lowest = PROGRAM_START;
    uint64_t table;
    const char *problem = parse_header(file, machine, &out->entry, &table);

    if (problem)
        return problem;

    read_skip(&in, table);
    for (enum segment_kind kind = 0; kind < SEGMENT_KINDS; kind++) {
        problem = parse_segment(&in, file, kind, lowest, &out->segments[kind]);
        if (problem)
            return problem;
        lowest = out->segments[kind].address + out->segments[kind].size;
    }
    return out->entry - code->address < code->size ? NULL : "its entry point is not in its code";
}
