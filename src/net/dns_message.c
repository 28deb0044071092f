#include "net/dns_message.h"

#include "base/reader.h"
#include "net/ip.h"

#define FLAG_RESPONSE          0x8000
#define FLAG_OPCODE            0x7800
#define FLAG_TRUNCATED         0x0200
#define FLAG_RECURSION_DESIRED 0x0100
#define FLAG_CODE              0x000f

#define CODE_NO_SUCH_NAME 3
#define TYPE_CNAME        5
#define CLASS_INTERNET    1

#define LABEL_MAX    63
#define POINTER_MARK 0xc0
#define POINTERS_MAX 16

/* Its labels, each behind its length, in lower case and with no pointer. */
struct name {
    uint8_t bytes[DNS_NAME_MAX + 2];
    size_t size;
};

static void write_label(struct writer *out, struct bytes label)
{
    write_u8(out, (uint8_t)label.size);
    for (size_t i = 0; i < label.size; i++)
        write_u8(out, label.data[i] >= 'A' && label.data[i] <= 'Z' ? label.data[i] - 'A' + 'a' : label.data[i]);
}

static struct name name_of(struct bytes text)
{
    struct name name;
    struct writer out = writer_of(name.bytes, sizeof name.bytes);

    while (text.size > 0)
        write_label(&out, bytes_split(&text, '.'));
    write_label(&out, NO_BYTES);
    name.size = out.size;
    return name;
}

static bool names_equal(const struct name *a, const struct name *b)
{
    return bytes_equal(BYTES(a->bytes, a->size), BYTES(b->bytes, b->size));
}

/* Section 4.1.4. A name that is wrong fails `in`. */
static struct name read_name(struct reader *in, struct bytes message)
{
    struct name name;
    struct writer out = writer_of(name.bytes, sizeof name.bytes);
    struct reader elsewhere, *from = in;
    unsigned pointers = 0;
    uint8_t size;

    do {
        size = read_u8(from);
        if (size >= POINTER_MARK && pointers++ < POINTERS_MAX) {
            size_t offset = (size_t)(size - POINTER_MARK) << 8 | read_u8(from);

            in->failed |= from->failed;
            elsewhere = reader_of(message);
            read_skip(&elsewhere, offset);
            from = &elsewhere;
        } else {
            from->failed |= size > LABEL_MAX;
            write_label(&out, read_bytes(from, size));
        }
        in->failed |= from->failed || out.failed;
    } while (size != 0 && !in->failed);
    name.size = out.size;
    return name;
}

void dns_write_query(struct writer *out, const struct dns_question *question)
{
    struct name name = name_of(question->name);

    write_be16(out, question->id);
    write_be16(out, FLAG_RECURSION_DESIRED);
    write_be16(out, 1);
    write_zeros(out, 3 * sizeof(uint16_t));
    write_bytes(out, BYTES(name.bytes, name.size));
    write_be16(out, (uint16_t)question->type);
    write_be16(out, CLASS_INTERNET);
}

/* An alias precedes the records of its target (RFC 1034 4.3.2), so `wanted` moves along the chain. */
static void take_record(struct reader *in, struct bytes message, enum dns_type asked, struct name *wanted,
                        struct dns_answer *out)
{
    struct name owner = read_name(in, message);
    uint16_t type = read_be16(in);
    uint16_t class = read_be16(in);
    uint32_t ttl_s = read_be32(in);
    struct reader data = reader_of(read_prefixed16(in));

    if (in->failed || class != CLASS_INTERNET || !names_equal(&owner, wanted))
        return;
    if (type == TYPE_CNAME) {
        *wanted = read_name(&data, message);
    } else if (type == asked && out->count < DNS_ADDRESSES_MAX) {
        out->addresses[out->count] = type == DNS_A ? read_ipv4(&data) : read_ipv6(&data);
        out->count += reader_finished(&data);
    } else {
        return;
    }
    in->failed |= !reader_finished(&data);
    out->ttl_s = MIN(out->ttl_s, ttl_s > INT32_MAX ? 0 : ttl_s); /* RFC 2181 8 */
}

bool dns_parse_answer(struct bytes message, const struct dns_question *question, struct dns_answer *out)
{
    struct reader in = reader_of(message);
    uint16_t id = read_be16(&in);
    uint16_t flags = read_be16(&in);
    uint16_t question_count = read_be16(&in);
    uint16_t answer_count = read_be16(&in);
    struct name wanted = name_of(question->name);
    struct name asked;

    read_skip(&in, 2 * sizeof(uint16_t));
    asked = read_name(&in, message);
    if (read_be16(&in) != question->type || read_be16(&in) != CLASS_INTERNET || in.failed || id != question->id ||
        (flags & (FLAG_RESPONSE | FLAG_OPCODE)) != FLAG_RESPONSE || question_count != 1 ||
        !names_equal(&asked, &wanted))
        return false; /* RFC 5452 9.1 */

    *out = (struct dns_answer){.ttl_s = INT32_MAX};
    if (flags & FLAG_CODE) {
        out->result = (flags & FLAG_CODE) == CODE_NO_SUCH_NAME ? DNS_NO_SUCH_NAME : DNS_SERVER_FAILED;
        return true;
    }
    for (unsigned i = 0; i < answer_count && !in.failed; i++)
        take_record(&in, message, question->type, &wanted, out);

    /* One address is enough, so what a truncated answer has is used, and TCP is not tried. */
    if (flags & FLAG_TRUNCATED ? out->count == 0 : in.failed)
        *out = (struct dns_answer){.result = DNS_SERVER_FAILED};
    return true;
}
