#include <elf.h>

#include "kernel/sandbox/program.h"
#include "tests/unit/support/test.h"

#define PAGE ((uint64_t)4096)

static struct {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    _Alignas(PAGE) uint8_t pages[3][PAGE];
} file;

static struct program program;

static void make_file(void)
{
    static const uint32_t rights[] = {PF_R | PF_X, PF_R, PF_R | PF_W};

    file.header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = EM_AARCH64,
        .e_entry = PROGRAM_START + 8,
        .e_phoff = sizeof file.header,
        .e_phentsize = sizeof file.segments[0],
        .e_phnum = 3,
    };
    for (uint64_t i = 0; i < 3; i++)
        file.segments[i] = (Elf64_Phdr){PT_LOAD, rights[i], (i + 1) * PAGE, PROGRAM_START + i * PAGE, 0, PAGE, PAGE, 0};
    file.segments[2].p_filesz = 10;
    file.segments[2].p_memsz = 5 * PAGE;
}

static const char *parse(size_t size)
{
    return program_parse(BYTES(&file, size), PROGRAM_AARCH64, &program);
}

TEST(a_program_is_read)
{
    make_file();
    assert_null(parse(sizeof file));
    assert_int_equal(program.entry, PROGRAM_START + 8);
    assert_ptr_equal(program.segments[SEGMENT_CONSTANTS].content.data, file.pages[1]);
    assert_int_equal(program.segments[SEGMENT_DATA].address, PROGRAM_START + 2 * PAGE);
    assert_int_equal(program.segments[SEGMENT_DATA].size, 5 * PAGE);
    assert_int_equal(program.segments[SEGMENT_DATA].content.size, 10);
}

TEST(a_file_that_is_cut_anywhere_is_refused)
{
    make_file();
    for (size_t size = 0; size < 3 * PAGE + 10; size++)
        assert_non_null(parse(size));
}

#define REFUSES(field, value, reason) \
    make_file();                      \
    file.field = (value);             \
    assert_non_null(strstr(parse(sizeof file) ?: "", reason))

TEST(each_rule_is_checked)
{
    REFUSES(header.e_ident[EI_CLASS], ELFCLASS32, "not a static ELF");
    REFUSES(header.e_type, ET_DYN, "not a static ELF");
    REFUSES(header.e_machine, EM_X86_64, "for this CPU");
    REFUSES(header.e_phnum, 4, "three segments");
    REFUSES(header.e_phoff, UINT64_MAX, "cut short");
    REFUSES(header.e_entry, PROGRAM_START + PAGE, "entry point");
    REFUSES(header.e_entry, PROGRAM_START - 1, "entry point");
    REFUSES(segments[0].p_flags, PF_R | PF_W | PF_X, "rights");
    REFUSES(segments[1].p_type, PT_TLS, "type");
    REFUSES(segments[0].p_offset, PAGE + 8, "whole pages");
    REFUSES(segments[0].p_offset, -PAGE, "cut short");
    REFUSES(segments[0].p_vaddr, MIB, "out of its place");
    REFUSES(segments[2].p_vaddr, PROGRAM_START, "out of its place");
    REFUSES(segments[2].p_vaddr, -PAGE, "out of its place");
    REFUSES(segments[2].p_memsz, -PAGE, "out of its place");
    REFUSES(segments[1].p_memsz, 2 * PAGE, "does not fit");
}
