#include "kernel/drivers/virtio/vsock.h"

#include "base/reader.h"

#define RECEIVE_QUEUE  0
#define TRANSMIT_QUEUE 1
#define EVENT_QUEUE    2
#define PACKET_COUNT   16
#define PACKET_SIZE    2048
#define EVENT_COUNT    2

#define CONFIG_CID            0
#define FIRST_GUEST_CID       3
#define EVENT_TRANSPORT_RESET 0

/* 5.10.6 */
#define HEADER_SIZE      44
#define TYPE_STREAM      1
#define SHUTDOWN_RECEIVE 1u
#define SHUTDOWN_SEND    2u

/* What comes is dropped at once. The peer is given credit all the same, so that a stray key does not block it. */
#define OWN_ROOM 4096

enum operation {
    OPERATION_NONE,
    OPERATION_REQUEST,
    OPERATION_RESPONSE,
    OPERATION_RESET,
    OPERATION_SHUTDOWN,
    OPERATION_DATA,
    OPERATION_CREDIT_UPDATE,
    OPERATION_CREDIT_REQUEST,
};

struct header {
    uint64_t source_cid;
    uint64_t target_cid;
    uint32_t source_port;
    uint32_t target_port;
    uint32_t size;
    uint16_t type;
    uint16_t operation;
    uint32_t flags;
    uint32_t room;
    uint32_t consumed;
} PACKED;

_Static_assert(sizeof(struct header) == HEADER_SIZE, "it is read and written as it is");

static void send_packet(struct virtio_vsock *vsock, struct writer *out, struct header header, struct bytes payload)
{
    header.source_cid = vsock->cid;
    header.size = (uint32_t)payload.size;
    header.room = OWN_ROOM;
    write_bytes(out, BYTES(&header, sizeof header));
    write_bytes(out, payload);
    virtio_slots_send(&vsock->outgoing, out);
}

static struct header header_for(const struct vsock_connection *connection, enum operation operation)
{
    return (struct header){
        .target_cid = connection->peer_cid,
        .source_port = connection->port,
        .target_port = connection->peer_port,
        .type = TYPE_STREAM,
        .operation = (uint16_t)operation,
        .flags = operation == OPERATION_SHUTDOWN ? SHUTDOWN_RECEIVE | SHUTDOWN_SEND : 0,
        .consumed = connection->consumed,
    };
}

static struct vsock_connection *find_connection(struct virtio_vsock *vsock, const struct header *header)
{
    for (struct vsock_connection *each = vsock->connections; each < vsock->connections + VSOCK_CONNECTIONS; each++) {
        if (each->state != VSOCK_UNUSED && each->peer_cid == header->source_cid &&
            each->peer_port == header->source_port && each->port == header->target_port)
            return each;
    }
    return NULL;
}

static struct vsock_connection *find_place(struct virtio_vsock *vsock)
{
    struct vsock_connection *place = NULL;

    for (struct vsock_connection *each = vsock->connections; each < vsock->connections + VSOCK_CONNECTIONS; each++) {
        if (each->state == VSOCK_UNUSED || (each->state == VSOCK_CLOSING && !place))
            place = each;
    }
    return place;
}

static struct vsock_connection *accept_connection(struct virtio_vsock *vsock, const struct header *header)
{
    struct vsock_connection *connection = find_place(vsock);

    if (!connection || (header->target_port != VSOCK_PORT_LOG && header->target_port != VSOCK_PORT_STATUS))
        return NULL;
    memset(connection, 0, sizeof *connection);
    connection->state = VSOCK_OPEN;
    connection->peer_cid = header->source_cid;
    connection->peer_port = header->source_port;
    connection->port = header->target_port;
    if (connection->port == VSOCK_PORT_STATUS) {
        struct writer status = writer_of(connection->status.text, sizeof connection->status.text);

        vsock->write_status(&status);
        connection->status.size = status.size;
    }
    return connection;
}

/* Returns the answer. */
static enum operation advance(struct vsock_connection *connection, const struct header *header, bool is_new)
{
    connection->peer_room = header->room;
    connection->peer_consumed = header->consumed;
    switch (header->operation) {
    case OPERATION_REQUEST:
        return is_new ? OPERATION_RESPONSE : OPERATION_RESET;
    case OPERATION_SHUTDOWN:
        return header->flags & SHUTDOWN_RECEIVE ? OPERATION_RESET : OPERATION_NONE;
    case OPERATION_DATA:
        connection->consumed += header->size;
        return OPERATION_CREDIT_UPDATE;
    case OPERATION_CREDIT_REQUEST:
        return OPERATION_CREDIT_UPDATE;
    case OPERATION_CREDIT_UPDATE:
        return OPERATION_NONE;
    default:
        return OPERATION_RESET;
    }
}

static void take_packet(struct virtio_vsock *vsock, const struct header *header, struct writer *out)
{
    bool is_stream = header->type == TYPE_STREAM;
    struct vsock_connection *connection = is_stream ? find_connection(vsock, header) : NULL;
    bool is_new = is_stream && !connection && header->operation == OPERATION_REQUEST;
    struct header reset = {
        .target_cid = header->source_cid,
        .source_port = header->target_port,
        .target_port = header->source_port,
        .type = header->type,
        .operation = OPERATION_RESET,
    };
    enum operation answer;

    if (is_new)
        connection = accept_connection(vsock, header);
    answer = connection ? advance(connection, header, is_new) : OPERATION_RESET;
    if (connection && answer == OPERATION_RESET)
        connection->state = VSOCK_UNUSED;
    if (answer != OPERATION_NONE && header->operation != OPERATION_RESET)
        send_packet(vsock, out, answer == OPERATION_RESET ? reset : header_for(connection, answer), NO_BYTES);
}

static void check_packet(struct virtio_vsock *vsock, struct reader in, struct writer *out)
{
    struct env *env = vsock->device->env;
    struct header header;

    read_copy(&in, &header, sizeof header);
    read_skip(&in, header.size);
    if (!in.failed && header.target_cid == vsock->cid)
        take_packet(vsock, &header, out);
    else if (log_limit_allows(&vsock->complaints, env->log, env->now))
        log_warning(env->log, "virtio-vsock: dropped a packet that was %s", in.failed ? "cut short" : "for another");
}

/* A peer that claims to have consumed more than it was sent gets nothing. */
static uint32_t credit_of(const struct vsock_connection *connection)
{
    uint32_t unconsumed = connection->sent - connection->peer_consumed;

    return unconsumed < connection->peer_room && unconsumed <= INT32_MAX ? connection->peer_room - unconsumed : 0;
}

static bool is_finished(const struct vsock_connection *connection)
{
    return connection->port == VSOCK_PORT_STATUS && connection->sent == connection->status.size;
}

static bool wants_to_send(const struct virtio_vsock *vsock, const struct vsock_connection *connection)
{
    bool has_text = connection->port == VSOCK_PORT_STATUS || log_stream_has_more(&connection->log, vsock->tail);

    return connection->state == VSOCK_OPEN && (is_finished(connection) || (has_text && credit_of(connection) > 0));
}

static void send_next(struct virtio_vsock *vsock, struct vsock_connection *connection, struct writer *out)
{
    uint8_t memory[PACKET_SIZE - HEADER_SIZE];
    struct writer text = writer_of(memory, MIN(sizeof memory, (size_t)credit_of(connection)));

    if (is_finished(connection)) {
        connection->state = VSOCK_CLOSING;
        send_packet(vsock, out, header_for(connection, OPERATION_SHUTDOWN), NO_BYTES);
        return;
    }
    if (connection->port == VSOCK_PORT_LOG)
        log_stream_read(&connection->log, vsock->tail, &text);
    else
        write_bytes(&text, BYTES(connection->status.text + connection->sent,
                                 MIN(connection->status.size - connection->sent, text.capacity)));
    connection->sent += (uint32_t)text.size;
    send_packet(vsock, out, header_for(connection, OPERATION_DATA), writer_bytes(&text));
}

static bool read_cid(struct virtio_vsock *vsock)
{
    struct virtio_device *device = vsock->device;

    return device->transport->read_config(device, CONFIG_CID, sizeof vsock->cid, &vsock->cid) &&
           vsock->cid >= FIRST_GUEST_CID && vsock->cid != UINT32_MAX;
}

/* 5.10.6.7: after a migration, the connections are gone, and we may have another address. */
static bool take_event(struct virtio_vsock *vsock)
{
    struct bytes event;

    if (!virtio_slots_receive(&vsock->events, &event))
        return false;
    if (event.size == sizeof(uint32_t) && load_le32(event.data) == EVENT_TRANSPORT_RESET) {
        memset(vsock->connections, 0, sizeof vsock->connections);
        read_cid(vsock);
    }
    return true;
}

/* A packet is taken only when there is room to answer it. */
struct instant virtio_vsock_run(struct virtio_vsock *vsock)
{
    bool worked = take_event(vsock);
    struct bytes packet;
    struct writer out;

    if (!virtio_slots_begin(&vsock->outgoing, &out))
        return virtio_slots_retry(&vsock->outgoing);
    if (virtio_slots_receive(&vsock->incoming, &packet)) {
        check_packet(vsock, reader_of(packet), &out);
        worked = true;
    }
    for (struct vsock_connection *each = vsock->connections; each < vsock->connections + VSOCK_CONNECTIONS; each++) {
        if (!wants_to_send(vsock, each))
            continue;
        if (!virtio_slots_begin(&vsock->outgoing, &out))
            return virtio_slots_retry(&vsock->outgoing);
        send_next(vsock, each, &out);
        worked = true;
    }
    return worked ? vsock->device->env->now : virtio_slots_next_look(&vsock->incoming);
}

static bool set_up(struct virtio_vsock *vsock)
{
    struct virtio_device *device = vsock->device;

    if (!virtio_begin(device) || !virtio_agree(device, 0))
        return false;
    if (!read_cid(vsock))
        return virtio_reject(device, "it has no address that a guest may have");
    return virtio_slots_open(&vsock->incoming, device, RECEIVE_QUEUE, PACKET_COUNT, PACKET_SIZE, 0) &&
           virtio_slots_open(&vsock->outgoing, device, TRANSMIT_QUEUE, PACKET_COUNT, PACKET_SIZE, VIRTIO_NO_CORE) &&
           virtio_slots_open(&vsock->events, device, EVENT_QUEUE, EVENT_COUNT, sizeof(uint32_t), 0);
}

bool virtio_vsock_init(struct virtio_vsock *vsock, struct virtio_device *device, struct log_tail *tail,
                       void (*write_status)(struct writer *out))
{
    *vsock = (struct virtio_vsock){.device = device, .tail = tail, .write_status = write_status};
    if (!set_up(vsock)) {
        virtio_vsock_clear(vsock);
        return false;
    }
    virtio_start(device);
    virtio_slots_offer(&vsock->incoming);
    virtio_slots_offer(&vsock->events);
    log_info(device->env->log, "virtio-vsock: %s, CID %u, the log on port %u and the status on port %u", device->name,
             vsock->cid, VSOCK_PORT_LOG, VSOCK_PORT_STATUS);
    return true;
}

void virtio_vsock_clear(struct virtio_vsock *vsock)
{
    if (!virtio_abandon(vsock->device))
        return;
    virtio_slots_clear(&vsock->incoming);
    virtio_slots_clear(&vsock->outgoing);
    virtio_slots_clear(&vsock->events);
}
