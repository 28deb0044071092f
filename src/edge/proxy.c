#include "edge/proxy.h"

#include "base/reader.h"

#define SIGNATURE "\r\n\r\n\0\r\nQUIT\n"

enum command {
    COMMAND_LOCAL = 0x20,
    COMMAND_PROXY = 0x21,
};

enum family {
    FAMILY_UNSPECIFIED = 0x00,
    FAMILY_TCP_IPV4 = 0x11,
    FAMILY_TCP_IPV6 = 0x21,
};

/* The source and destination addresses, then their ports. Extensions may follow; we use none. */
static bool parse_client(struct bytes body, uint8_t family, struct endpoint *client)
{
    struct reader in = reader_of(body);
    struct endpoint source;

    if (family == FAMILY_TCP_IPV4) {
        source.address = address_from_ipv4(read_be32(&in));
        read_skip(&in, sizeof(uint32_t));
    } else if (family == FAMILY_TCP_IPV6) {
        read_copy(&in, source.address.bytes, sizeof source.address.bytes);
        read_skip(&in, sizeof source.address.bytes);
    } else {
        return family == FAMILY_UNSPECIFIED;
    }
    source.port = read_be16(&in);
    read_skip(&in, sizeof source.port);

    if (!in.failed)
        *client = source;
    return !in.failed;
}

enum proxy_result proxy_parse(struct bytes input, struct endpoint *client, size_t *size)
{
    struct bytes signature = BYTES_OF(SIGNATURE);
    struct reader in = reader_of(input);

    if (!bytes_start_with(signature, bytes_first(input, signature.size)))
        return PROXY_MALFORMED;
    read_skip(&in, signature.size);

    uint8_t command = read_u8(&in);
    uint8_t family = read_u8(&in);
    struct bytes body = read_prefixed16(&in);

    if (in.failed)
        return PROXY_NEED_MORE;
    *size = input.size - in.left;
    if (command == COMMAND_LOCAL || (command == COMMAND_PROXY && parse_client(body, family, client)))
        return PROXY_DONE;
    return PROXY_MALFORMED;
}
