/* For Eva: the reader's copying functions and MQTT's lengths, on any bytes in a block of exactly their size. */
#include <__fc_builtin.h>
#include <stdlib.h>

#include "mqtt/packet.h"

#define INPUT_MAX 9 /* one more than the widest number */

/* Every reading function leaves a reader that is again of this kind, or one that has failed. */
static struct reader any_reader(struct bytes input)
{
    struct reader in = reader_of(input);

    if (Frama_C_interval(0, 1))
        reader_fail(&in);
    return in;
}

#define CHECK_NUMBER(function, width)                                                                              \
    static void check_##function(struct reader in)                                                                 \
    {                                                                                                              \
        size_t left = in.left;                                                                                     \
        uint64_t value = function(&in);                                                                            \
                                                                                                                   \
        holds(left < (width) ? in.failed && value == 0 && in.left == 0 : !in.failed && in.left == left - (width)); \
    }

/*@ requires condition;
    assigns \nothing;
*/
void holds(bool condition);

CHECK_NUMBER(read_u8, 1)
CHECK_NUMBER(read_le16, 2)
CHECK_NUMBER(read_le32, 4)
CHECK_NUMBER(read_le64, 8)

static void check_varint(struct reader in)
{
    uint32_t value = mqtt_read_varint(&in);

    holds(value <= MQTT_VARINT_MAX);
}

static void check_header(struct bytes input)
{
    struct mqtt_header header;

    if (mqtt_read_header(input, &header) != MQTT_HEADER_COMPLETE)
        return;
    holds(header.header_size >= 2 && header.header_size <= 5 && header.header_size <= input.size);
    holds(header.packet_size >= header.header_size && header.packet_size <= header.header_size + MQTT_VARINT_MAX);
}

static void check_varint_fits(void)
{
    size_t value = Frama_C_size_t_interval(0, MQTT_VARINT_MAX);
    uint8_t room[4];
    struct writer out = writer_of(room, sizeof room);

    mqtt_write_varint(&out, value);
    holds(!out.failed && mqtt_varint_size(value) <= sizeof room);
}

static void check_input(size_t size)
{
    uint8_t *block = malloc(size);
    struct bytes input = BYTES(block, size);

    Frama_C_make_unknown((char *)block, size);
    switch (Frama_C_interval(0, 5)) {
    case 0:
        check_read_u8(any_reader(input));
        break;
    case 1:
        check_read_le16(any_reader(input));
        break;
    case 2:
        check_read_le32(any_reader(input));
        break;
    case 3:
        check_read_le64(any_reader(input));
        break;
    case 4:
        check_varint(any_reader(input));
        break;
    default:
        check_header(input);
    }
}

int main(void)
{
    size_t size = Frama_C_size_t_interval(0, INPUT_MAX);

    check_varint_fits();
    /*@ split size; */
    check_input(size);
    return 0;
}
