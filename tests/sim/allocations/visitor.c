#include "tests/sim/allocations/visitor.h"

#include "mqtt/parse.h"
#include "tests/sim/fleet.h"
#include "tests/unit/support/test.h"

#define PATIENCE_S 40

#define UPGRADE                                                                           \
    "GET /mqtt HTTP/1.1\r\nHost: broker\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" \
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n"        \
    "Sec-WebSocket-Protocol: mqtt\r\n\r\n"
#define END_OF_HEAD "\r\n\r\n"

/* RFC 6455 5.2 */
#define FRAME_FINAL_BINARY 0x82
#define FRAME_MASKED       0x80
#define FRAME_LENGTH_16    126
#define FRAME_LENGTH_64    127

static struct visitor visitors[FLEET_MAX_GUESTS];
static struct visitor *waiting;
static size_t known_size;

static struct heap *heap(void)
{
    return fleet.world.dice.env.heap;
}

static void append(struct buffer *buffer, struct bytes bytes)
{
    require(buffer_append(buffer, heap(), bytes));
}

bool buffer_holds(const struct buffer *buffer, const char *text)
{
    return buffer_size(buffer) > 0 && memmem(buffer_data(buffer), buffer_size(buffer), text, strlen(text));
}

struct visitor *visitor_create(uint32_t port, const char *name)
{
    struct world *world = &fleet.world;
    struct visitor *visitor = &visitors[fleet.guest_count];

    require(fleet.guest_count < FLEET_MAX_GUESTS);
    memset(visitor, 0, sizeof *visitor);
    sim_socket_init(&visitor->socket, world, SIM_MAX_CLIENTS + fleet.guest_count, port, name);
    visitor->uses_websocket = port == world->config.websocket.port || port == world->config.websocket.secure_port;
    sim_socket_open(&visitor->socket);
    visitor_hang_up(visitor);
    fleet.guests[fleet.guest_count++] = &visitor->socket;
    return visitor;
}

void visitors_destroy(void)
{
    for (; fleet.guest_count > 0; fleet.guest_count--) {
        struct visitor *visitor = &visitors[fleet.guest_count - 1];

        sim_socket_destroy(&visitor->socket);
        buffer_clear(&visitor->packets, heap());
        buffer_clear(&visitor->answer, heap());
        visitor_forget(visitor);
    }
}

void visitor_forget(struct visitor *visitor)
{
    buffer_clear(&visitor->heard, heap());
}

void visitor_hang_up(struct visitor *visitor)
{
    sim_socket_reset(&visitor->socket);
}

static bool has_news(void)
{
    return buffer_size(&waiting->socket.received) > known_size || sim_socket_has_ended(&waiting->socket);
}

/* False if nothing more has come, or ever will. */
static bool receive_more(struct visitor *visitor, struct instant deadline)
{
    waiting = visitor;
    known_size = buffer_size(&visitor->socket.received);
    sim_socket_send_frames(&visitor->socket);
    fleet_run_until(has_news, (uint32_t)(instant_us_between(world_now(&fleet.world), deadline) / US_PER_S));
    return buffer_size(&visitor->socket.received) > known_size;
}

static struct instant end_of_patience(void)
{
    return instant_plus_s(world_now(&fleet.world), PATIENCE_S);
}

static void upgrade(struct visitor *visitor)
{
    struct buffer *received = &visitor->socket.received;
    struct instant deadline = end_of_patience();

    sim_socket_write(&visitor->socket, BYTES_OF(UPGRADE));
    while (!buffer_holds(received, END_OF_HEAD) && receive_more(visitor, deadline))
        continue;
    visitor->is_upgraded = buffer_holds(received, "HTTP/1.1 101 ");
    buffer_clear(received, heap());
}

void visitor_dial(struct visitor *visitor)
{
    visitor_hang_up(visitor);
    sim_socket_open(&visitor->socket);
    buffer_clear(&visitor->packets, heap());
    visitor->withholds_acknowledgements = false;
    sim_socket_write(&visitor->socket, visitor->preamble);
    if (visitor->uses_websocket)
        upgrade(visitor);
}

/* A mask of zeros leaves the payload as it is. */
void visitor_send(struct visitor *visitor, struct bytes packets)
{
    uint8_t memory[16];
    struct writer head = writer_of(memory, sizeof memory);

    if (visitor->uses_websocket) {
        require(packets.size <= UINT16_MAX);
        write_u8(&head, FRAME_FINAL_BINARY);
        write_u8(&head, FRAME_MASKED | (uint8_t)MIN(packets.size, (size_t)FRAME_LENGTH_16));
        if (packets.size >= FRAME_LENGTH_16)
            write_be16(&head, (uint16_t)packets.size);
        write_be32(&head, 0);
        sim_socket_write(&visitor->socket, writer_bytes(&head));
    }
    sim_socket_write(&visitor->socket, packets);
}

static bool unwrap_frame(struct visitor *visitor)
{
    struct buffer *received = &visitor->socket.received;
    struct reader in = reader_of(buffer_bytes(received));
    uint8_t first = read_u8(&in);
    uint8_t size = read_u8(&in);
    struct bytes payload = read_bytes(&in, size == FRAME_LENGTH_64   ? read_be64(&in)
                                           : size == FRAME_LENGTH_16 ? read_be16(&in)
                                                                     : size);

    if (in.failed)
        return false;
    if (first == FRAME_FINAL_BINARY)
        append(&visitor->packets, payload);
    buffer_consume(received, heap(), buffer_size(received) - in.left);
    return true;
}

static void take_publish(struct visitor *visitor, uint8_t flags, struct bytes body)
{
    struct reader in = reader_of(body);
    uint8_t qos = flags >> MQTT_FLAG_QOS_SHIFT & MQTT_QOS_MASK;
    struct bytes topic = read_prefixed16(&in);
    uint16_t packet_id = qos > 0 ? read_be16(&in) : 0;
    uint8_t properties_size = read_u8(&in);

    read_skip(&in, properties_size);
    require(!in.failed && properties_size <= INT8_MAX);
    append(&visitor->heard, topic);
    append(&visitor->heard, BYTES_OF(" "));
    append(&visitor->heard, read_rest(&in));
    append(&visitor->heard, BYTES_OF("\n"));
    if (qos > 0 && !visitor->withholds_acknowledgements)
        SAY(visitor, "%s 02 %04x", qos == 1 ? "40" : "50", packet_id);
}

/* Returns the type of the next packet, whose body is then the answer, or 0. */
static enum mqtt_type take_packet(struct visitor *visitor, struct instant deadline)
{
    struct buffer *packets = visitor->uses_websocket ? &visitor->packets : &visitor->socket.received;
    struct mqtt_header header;
    struct bytes body;

    while (mqtt_read_header(buffer_bytes(packets), &header) != MQTT_HEADER_COMPLETE ||
           header.packet_size > buffer_size(packets)) {
        if (!(visitor->is_upgraded && unwrap_frame(visitor)) && !receive_more(visitor, deadline))
            return 0;
    }
    body = mqtt_body(buffer_bytes(packets), &header);
    buffer_clear(&visitor->answer, heap());
    append(&visitor->answer, body);
    if (header.type == MQTT_PUBLISH)
        take_publish(visitor, header.flags, body);
    else if (header.type == MQTT_PUBREL && body.data)
        SAY(visitor, "70 02 %04x", load_be16(body.data));
    buffer_consume(packets, heap(), header.packet_size);
    return header.type;
}

bool visitor_awaits(struct visitor *visitor, enum mqtt_type type)
{
    struct instant deadline = end_of_patience();
    enum mqtt_type taken;

    while ((taken = take_packet(visitor, deadline)) != 0 && taken != type)
        continue;
    return taken == type;
}

static enum mqtt_type answer_to(uint8_t first)
{
    enum mqtt_type type = first >> 4;

    return type == MQTT_PUBLISH ? type + (first >> MQTT_FLAG_QOS_SHIFT & MQTT_QOS_MASK) : type + 1;
}

/* Where there are several reasons, all count. */
static bool is_granted(enum mqtt_type type, struct bytes body)
{
    struct reader in = reader_of(body);

    read_skip(&in, type == MQTT_CONNACK ? 1 : sizeof(uint16_t));
    if (type != MQTT_SUBACK && type != MQTT_UNSUBACK)
        return !mqtt_is_error(read_u8(&in));
    read_skip(&in, read_u8(&in));
    while (in.left > 0) {
        if (mqtt_is_error(read_u8(&in)))
            return false;
    }
    return true;
}

bool visitor_asks(struct visitor *visitor, struct bytes packet)
{
    enum mqtt_type type = answer_to(packet.data[0]);

    if (type == MQTT_CONNACK)
        visitor_dial(visitor);
    visitor_send(visitor, packet);
    return visitor_awaits(visitor, type) && is_granted(type, buffer_bytes(&visitor->answer));
}

bool visitor_connects(struct visitor *visitor, const char *client_id)
{
    return ASK(visitor, "10[`MQTT` 05 02 0000 [] `%s`]", client_id);
}

bool visitor_resumes(struct visitor *visitor, const char *client_id)
{
    return ASK(visitor, "10[`MQTT` 05 00 0000 [11 ffffffff] `%s`]", client_id);
}

bool visitor_hears(struct visitor *visitor, const char *text)
{
    struct instant deadline = end_of_patience();

    while (!buffer_holds(&visitor->heard, text)) {
        if (take_packet(visitor, deadline) == 0)
            return false;
    }
    return true;
}

bool visitor_is_shown_out(struct visitor *visitor)
{
    struct instant deadline = end_of_patience();

    while (receive_more(visitor, deadline))
        continue;
    return sim_socket_has_ended(&visitor->socket);
}
