#include "kernel/firmware/framebuffer.h"

#include "base/reader.h"
#include "draw/canvas.h"
#include "kernel/firmware/machine.h"

#define MULTIBOOT2_DIRECT_COLOUR 1

/* UEFI 2.10, 12.9.2 */
enum efi_pixel_format {
    EFI_RED_FIRST,
    EFI_BLUE_FIRST,
    EFI_BIT_MASKS,
};

#define WIDTH_MIN  640
#define HEIGHT_MIN 400
#define SIDE_MAX   8192
#define PITCH_MAX  (8 * SIDE_MAX)

static struct framebuffer_channel read_channel(struct reader *in)
{
    uint8_t shift = read_u8(in);

    return (struct framebuffer_channel){shift, read_u8(in)};
}

/* Multiboot2 specification, 3.6.12 */
struct framebuffer framebuffer_from_multiboot2(struct bytes tag)
{
    struct reader in = reader_of(tag);
    struct framebuffer found = {.address = read_le64(&in)};
    uint8_t type;

    found.pitch = read_le32(&in);
    found.width = read_le32(&in);
    found.height = read_le32(&in);
    found.pixel_size = (read_u8(&in) + 7u) / 8;
    type = read_u8(&in);
    read_skip(&in, sizeof(uint16_t));
    found.red = read_channel(&in);
    found.green = read_channel(&in);
    found.blue = read_channel(&in);
    return !in.failed && type == MULTIBOOT2_DIRECT_COLOUR ? found : (struct framebuffer){0};
}

/* A mask with a gap gives a channel of no bits. */
static struct framebuffer_channel channel_of(uint32_t mask)
{
    unsigned shift = mask != 0 ? (unsigned)__builtin_ctz(mask) : 0;
    uint32_t ones = mask >> shift;

    return (struct framebuffer_channel){(uint8_t)shift, ones & (ones + 1) ? 0 : (uint8_t)__builtin_popcount(ones)};
}

struct framebuffer framebuffer_from_efi(struct bytes information, uint64_t address, uint64_t size)
{
    static const uint32_t fixed_masks[][4] = {
        [EFI_RED_FIRST] = {0xff, 0xff00, 0xff0000, 0xff000000},
        [EFI_BLUE_FIRST] = {0xff0000, 0xff00, 0xff, 0xff000000},
    };
    struct reader in = reader_of(bytes_after(information, sizeof(uint32_t))); /* its version */
    struct framebuffer found = {.address = address};
    uint32_t masks[4];
    uint32_t format;
    uint64_t pitch;

    found.width = read_le32(&in);
    found.height = read_le32(&in);
    format = read_le32(&in);
    read_copy(&in, masks, sizeof masks);
    if (format < EFI_BIT_MASKS)
        memcpy(masks, fixed_masks[format], sizeof masks);
    found.red = channel_of(masks[0]);
    found.green = channel_of(masks[1]);
    found.blue = channel_of(masks[2]);
    found.pixel_size = 4 - (uint32_t)__builtin_clz(masks[0] | masks[1] | masks[2] | masks[3] | 1) / 8;

    /* Rows that do not fit the memory are left with no length, for framebuffer_fault to find. */
    pitch = (uint64_t)read_le32(&in) * found.pixel_size;
    found.pitch = pitch <= PITCH_MAX && pitch * found.height <= size ? (uint32_t)pitch : 0;
    return !in.failed && format <= EFI_BIT_MASKS ? found : (struct framebuffer){0};
}

static bool is_within(struct framebuffer_channel channel, uint32_t pixel_size)
{
    return channel.bits > 0 && channel.shift + channel.bits <= 8 * pixel_size;
}

static bool overlaps_ram(const struct machine *machine, struct range range)
{
    struct ranges free = machine_free_ram(machine);

    for (unsigned index = 0; index < free.count; index++) {
        if (free.at[index].start < range.end && range.start < free.at[index].end)
            return true;
    }
    return machine->module.start < range.end && range.start < machine->module.end;
}

const char *framebuffer_fault(const struct machine *machine)
{
    const struct framebuffer *it = &machine->framebuffer;
    uint64_t size = (uint64_t)it->pitch * it->height;

    if (it->width < WIDTH_MIN || it->height < HEIGHT_MIN || it->width > SIDE_MAX || it->height > SIDE_MAX)
        return "it is not between 640 by 400 and 8192 by 8192";
    if (it->pixel_size < 2 || it->pixel_size > 4 || !is_within(it->red, it->pixel_size) ||
        !is_within(it->green, it->pixel_size) || !is_within(it->blue, it->pixel_size))
        return "its pixels are of an unknown kind";
    if (it->pitch < it->width * it->pixel_size || it->pitch > PITCH_MAX)
        return "its rows have an impossible length";
    if (it->pixel_size != 3 && (it->address | it->pitch) % it->pixel_size != 0)
        return "it is misaligned";
    if (range_size(range_of(it->address, size)) != size || overlaps_ram(machine, range_of(it->address, size)))
        return "it is not where a screen can be";
    return NULL;
}

static uint32_t place(uint32_t value, struct framebuffer_channel channel)
{
    return (value & 0xff) * 0x01010101u >> (32 - channel.bits) << channel.shift;
}

static void put_pixel(volatile uint8_t *to, uint32_t pixel, uint32_t size)
{
    if (size == sizeof(uint32_t)) {
        *(volatile uint32_t *)(volatile void *)to = pixel;
    } else if (size == sizeof(uint16_t)) {
        *(volatile uint16_t *)(volatile void *)to = (uint16_t)pixel;
    } else {
        for (uint32_t index = 0; index < size; index++)
            to[index] = (uint8_t)(pixel >> 8 * index);
    }
}

void framebuffer_put(const struct framebuffer *framebuffer, volatile void *memory, const struct canvas *canvas, int x,
                     int y)
{
    const struct framebuffer it = *framebuffer;
    uint32_t colour = 0;
    uint32_t pixel = 0;

    for (int row = 0; row < canvas->height; row++) {
        volatile uint8_t *to = (volatile uint8_t *)memory + (size_t)(y + row) * it.pitch + (size_t)x * it.pixel_size;
        const uint32_t *from = canvas_row(canvas, row);

        for (int column = 0; column < canvas->width; column++, to += it.pixel_size) {
            if (from[column] != colour) {
                colour = from[column];
                pixel = place(colour >> 16, it.red) | place(colour >> 8, it.green) | place(colour, it.blue);
            }
            put_pixel(to, pixel, it.pixel_size);
        }
    }
}
