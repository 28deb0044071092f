#include "net/dhcp_message.h"

#include "net/ip.h"

#define BOOT_REQUEST      1
#define BOOT_REPLY        2
#define HARDWARE_ETHERNET 1
#define MAC_PADDING       10
#define SERVER_NAME_SIZE  64
#define FILE_NAME_SIZE    128
#define MAGIC_COOKIE      0x63825363
#define MAX_ROUTES_SIZE   512

enum option {
    OPTION_PAD = 0,
    OPTION_SUBNET_MASK = 1,
    OPTION_ROUTER = 3,
    OPTION_NAME_SERVERS = 6,
    OPTION_MTU = 26,
    OPTION_WANTED_ADDRESS = 50,
    OPTION_LEASE_TIME = 51,
    OPTION_OVERLOAD = 52,
    OPTION_TYPE = 53,
    OPTION_SERVER = 54,
    OPTION_PARAMETERS = 55,
    OPTION_RENEW_TIME = 58,
    OPTION_REBIND_TIME = 59,
    OPTION_CLASSLESS_ROUTES = 121,
    OPTION_END = 255,
};

enum overload {
    OVERLOAD_FILE_NAME = 1,
    OVERLOAD_SERVER_NAME = 2,
};

/* The options that mean something only when all have been read. */
struct gathered {
    uint32_t mask;
    uint32_t router;
    uint8_t overload;
    struct writer routes; /* RFC 3396: a long option comes in parts */
};

static void write_option(struct writer *out, enum option code, struct bytes value)
{
    write_u8(out, (uint8_t)code);
    write_u8(out, (uint8_t)value.size);
    write_bytes(out, value);
}

static void write_address_option(struct writer *out, enum option code, uint32_t address)
{
    uint8_t value[IPV4_ADDRESS_SIZE];

    store_be32(value, address);
    if (address != 0)
        write_option(out, code, BYTES(value, sizeof value));
}

void dhcp_write_request(uint8_t message[DHCP_REQUEST_SIZE], const struct dhcp_request *request)
{
    /* RFC 3442: the routes are asked for before the router. */
    static const uint8_t parameters[] = {
        OPTION_SUBNET_MASK, OPTION_CLASSLESS_ROUTES, OPTION_ROUTER,       OPTION_MTU,
        OPTION_RENEW_TIME,  OPTION_REBIND_TIME,      OPTION_NAME_SERVERS,
    };
    struct writer out = writer_of(message, DHCP_REQUEST_SIZE);
    uint8_t type = (uint8_t)request->type;

    write_u8(&out, BOOT_REQUEST);
    write_u8(&out, HARDWARE_ETHERNET);
    write_u8(&out, MAC_SIZE);
    write_u8(&out, 0); /* hops */
    write_be32(&out, request->transaction);
    write_be16(&out, request->elapsed_s);
    write_be16(&out, 0); /* flags: we can take a unicast reply */
    write_be32(&out, request->own_address);
    write_zeros(&out, 3 * IPV4_ADDRESS_SIZE);
    write_mac(&out, request->mac);
    write_zeros(&out, MAC_PADDING + SERVER_NAME_SIZE + FILE_NAME_SIZE);
    write_be32(&out, MAGIC_COOKIE);
    write_option(&out, OPTION_TYPE, BYTES(&type, sizeof type));
    write_address_option(&out, OPTION_WANTED_ADDRESS, request->wanted_address);
    write_address_option(&out, OPTION_SERVER, request->server);
    write_option(&out, OPTION_PARAMETERS, BYTES(parameters, sizeof parameters));
    write_u8(&out, OPTION_END);
    write_zeros(&out, out.capacity - out.size);
}

static void take_name_servers(struct reader *in, struct ipv4_setup *setup)
{
    while (in->left >= IPV4_ADDRESS_SIZE && setup->name_server_count < DHCP_NAME_SERVERS_MAX) {
        struct address server = read_ipv4(in);

        if (address_is_unicast(&server))
            setup->name_servers[setup->name_server_count++] = server;
    }
}

/* A value that is too short reads as 0, and so is absent. */
static void take_option(uint8_t code, struct bytes value, struct gathered *gathered, struct dhcp_reply *reply)
{
    struct reader in = reader_of(value);

    switch (code) {
    case OPTION_SUBNET_MASK:
        gathered->mask = read_be32(&in);
        break;
    case OPTION_ROUTER:
        gathered->router = read_be32(&in);
        break;
    case OPTION_NAME_SERVERS:
        take_name_servers(&in, &reply->setup);
        break;
    case OPTION_OVERLOAD:
        gathered->overload = read_u8(&in);
        break;
    case OPTION_CLASSLESS_ROUTES:
        write_bytes(&gathered->routes, value);
        break;
    case OPTION_MTU:
        reply->setup.mtu = read_be16(&in);
        break;
    case OPTION_TYPE:
        reply->type = read_u8(&in);
        break;
    case OPTION_SERVER:
        reply->server = read_be32(&in);
        break;
    case OPTION_LEASE_TIME:
        reply->lease_s = read_be32(&in);
        break;
    case OPTION_RENEW_TIME:
        reply->renew_s = read_be32(&in);
        break;
    case OPTION_REBIND_TIME:
        reply->rebind_s = read_be32(&in);
        break;
    }
}

static bool take_options(struct bytes options, struct gathered *gathered, struct dhcp_reply *reply)
{
    struct reader in = reader_of(options);

    while (in.left > 0) {
        uint8_t code = read_u8(&in);

        if (code == OPTION_END)
            break;
        if (code != OPTION_PAD)
            take_option(code, read_prefixed8(&in), gathered, reply);
    }
    return !in.failed;
}

/* RFC 3442: a length in bits, as many bytes of the destination as that needs, and a router. */
static bool add_classless_routes(struct bytes option, struct routes *routes)
{
    struct reader in = reader_of(option);

    while (in.left > 0) {
        uint8_t bits = read_u8(&in);
        uint8_t destination[IPV4_ADDRESS_SIZE] = {0};
        struct address router;

        if (bits > 32)
            return false;
        read_copy(&in, destination, (bits + 7u) / 8);
        router = read_ipv4(&in);
        if (bits == 0) /* the default route must not be the one that is left out */
            routes->count = MIN(routes->count, ROUTES_MAX - 1u);
        routes_add(routes, (struct prefix){address_from_ipv4(load_be32(destination)), ADDRESS_IPV4_OFFSET_BITS + bits},
                   address_is_unicast(&router) ? router : (struct address){0});
    }
    return !in.failed;
}

/* With no mask, only the gateway is taken to be on the link. */
static bool finish_setup(const struct gathered *gathered, struct ipv4_setup *setup)
{
    uint32_t host_mask = gathered->mask != 0 ? ~gathered->mask : 0;

    if ((host_mask & (host_mask + 1)) != 0 || gathered->routes.failed)
        return false;
    setup->address.length = (uint8_t)(128 - __builtin_popcount(host_mask));
    routes_add(&setup->routes, setup->address, (struct address){0});
    if (gathered->routes.size > 0) /* RFC 3442: the router option is then ignored */
        return add_classless_routes(writer_bytes(&gathered->routes), &setup->routes);
    routes_add_default(&setup->routes, address_from_ipv4(gathered->router));
    return true;
}

bool dhcp_parse_reply(struct bytes message, struct dhcp_reply *out)
{
    uint8_t routes[MAX_ROUTES_SIZE];
    struct gathered gathered = {.routes = writer_of(routes, sizeof routes)};
    struct reader in = reader_of(message);
    uint8_t operation = read_u8(&in);
    struct bytes server_name;
    struct bytes file_name;

    memset(out, 0, sizeof *out);
    read_skip(&in, 3); /* hardware type and length, hops */
    out->transaction = read_be32(&in);
    read_skip(&in, 4 + IPV4_ADDRESS_SIZE); /* seconds, flags, the address that we had */
    out->setup.address.address = read_ipv4(&in);
    read_skip(&in, 2 * IPV4_ADDRESS_SIZE); /* boot server, relay */
    out->mac = read_mac(&in);
    read_skip(&in, MAC_PADDING);
    server_name = read_bytes(&in, SERVER_NAME_SIZE);
    file_name = read_bytes(&in, FILE_NAME_SIZE);

    if (operation != BOOT_REPLY || read_be32(&in) != MAGIC_COOKIE || !take_options(read_rest(&in), &gathered, out))
        return false;
    if ((gathered.overload & OVERLOAD_FILE_NAME) && !take_options(file_name, &gathered, out))
        return false;
    if ((gathered.overload & OVERLOAD_SERVER_NAME) && !take_options(server_name, &gathered, out))
        return false;
    out->has_routing = gathered.mask != 0 || gathered.router != 0 || gathered.routes.size > 0;
    return finish_setup(&gathered, &out->setup);
}
