#include "base/writer.h"
#include "draw/canvas.h"
#include "kernel/firmware/machine.h"
#include "tests/unit/support/test.h"

#define ADDRESS 0xfd000000

static const struct framebuffer usual = {ADDRESS, 1024, 768, 4096, 4, {16, 8}, {8, 8}, {0, 8}};

static const char *fault_of(struct framebuffer framebuffer)
{
    static struct machine machine;

    machine = (struct machine){.framebuffer = framebuffer, .module = {64 * MIB, 65 * MIB}};
    ranges_add(&machine.ram, range_of(MIB, 127 * MIB));
    machine_reserve(&machine, range_of(120 * MIB, 8 * MIB));
    return framebuffer_fault(&machine);
}

static void assert_puts(struct framebuffer framebuffer, struct bytes expected)
{
    _Alignas(uint32_t) static uint8_t memory[2 * 4096];
    uint32_t colour = 0xff8008;

    assert_null(fault_of(framebuffer));
    memset(memory, 0, sizeof memory);
    framebuffer_put(&framebuffer, memory, &(struct canvas){&colour, 1, 1, 1}, 3, 1);
    assert_bytes_equal(BYTES(memory + framebuffer.pitch + 3 * framebuffer.pixel_size, expected.size), expected);
}

static struct framebuffer from_tag(uint8_t depth, uint8_t type, const char channels[6], size_t size)
{
    uint8_t memory[30];
    struct writer out = writer_of(memory, sizeof memory);

    write_le64(&out, ADDRESS);
    write_le32(&out, 4096);
    write_le32(&out, 1024);
    write_le32(&out, 768);
    write_u8(&out, depth);
    write_u8(&out, type);
    write_le16(&out, 0);
    write_bytes(&out, BYTES(channels, 6));
    return framebuffer_from_multiboot2(BYTES(memory, size));
}

static struct framebuffer from_efi(uint32_t format, uint32_t red_mask, uint32_t pixels_in_row, size_t size)
{
    uint32_t information[] = {0, 1024, 768, format, red_mask, 0xffc00, 0x3ff, 0, pixels_in_row};

    return framebuffer_from_efi(BYTES(information, size), ADDRESS, 3 * MIB);
}

TEST(each_kind_of_pixel_gets_the_colour)
{
    assert_puts(from_tag(32, 1, "\20\10\10\10\0\10", 30), BYTES_OF("\x08\x80\xff\0\0"));
    assert_puts(from_tag(24, 1, "\0\10\10\10\20\10", 30), BYTES_OF("\xff\x80\x08\0"));
    assert_puts(from_tag(16, 1, "\13\5\5\6\0\5", 30), BYTES_OF("\x01\xfc\0"));
    assert_puts(from_tag(15, 1, "\12\5\5\5\0\5", 30), BYTES_OF("\x01\x7e\0"));
    assert_puts(from_efi(0, 0, 1024, 36), BYTES_OF("\xff\x80\x08\0"));
    assert_puts(from_efi(1, 0, 1024, 36), BYTES_OF("\x08\x80\xff\0"));
    assert_puts(from_efi(2, 0x3ff00000, 1024, 36), BYTES_OF("\x20\x08\xf8\x3f"));
}

TEST(text_modes_palettes_screens_without_memory_and_short_descriptions_give_none)
{
    assert_int_equal(from_tag(16, 2, "\20\10\10\10\0\10", 30).address, 0);
    assert_int_equal(from_tag(8, 0, "\20\10\10\10\0\10", 30).address, 0);
    assert_int_equal(from_efi(3, 0, 1024, 36).address, 0);
    for (size_t size = 0; size < 30; size++)
        assert_int_equal(from_tag(32, 1, "\20\10\10\10\0\10", size).address, 0);
    for (size_t size = 0; size < 36; size++)
        assert_int_equal(from_efi(1, 0, 1024, size).address, 0);
}

#define WITH(field, value)                  \
    ({                                      \
        struct framebuffer changed = usual; \
        changed.field = value;              \
        changed;                            \
    })

TEST(absurd_ones_are_refused)
{
    const struct framebuffer absurd[] = {
        WITH(width, 0),
        WITH(width, UINT32_MAX),
        WITH(height, UINT32_MAX),
        WITH(pitch, 4092),
        WITH(pitch, 4098),
        WITH(pitch, 0xfffffffc),
        WITH(pixel_size, 0),
        WITH(pixel_size, 2),
        WITH(red.shift, 255),
        WITH(blue.bits, 0),
        WITH(address, UINT64_MAX - 3),
        WITH(address, 119 * MIB),
        from_efi(1, 0, 2048, 36),
        from_efi(1, 0, 0x40000400, 36),
        from_efi(2, 0x50000000, 1024, 36),
    };

    assert_null(fault_of(WITH(address, 120 * MIB)));
    for (size_t i = 0; i < ARRAY_SIZE(absurd); i++)
        assert_non_null(fault_of(absurd[i]));
}
