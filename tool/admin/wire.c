#include "tool/admin/wire.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "tool/admin/view.h"

#define READ_SIZE (64 * KIB)

/* A signal that comes just before a wait is noticed this much later. */
#define WAIT_SLICE_MS 250

#define CHECK_ADDRESS "Check that the broker runs there. --host HOST:PORT names another address."
#define SEE_ITS_LOG   "The broker's log, on its screen or serial port, says why."

static volatile sig_atomic_t interruption;

static void note_interruption(int number)
{
    interruption = number;
}

void wire_catch_interruptions(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};

    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        struct sigaction before;

        /* A second one ends the process, and one that is ignored, as by nohup, stays so. */
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(
                numbers[i],
                &(struct sigaction){.sa_handler = note_interruption, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)},
                NULL);
    }
}

int wire_interruption(void)
{
    return interruption;
}

bool wire_fail(struct wire *wire, const char *remedy, const char *format, ...)
{
    char cause[2 * LOG_LINE_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    wire->cause = view_escape(wire->tool, bytes_from_string(cause));
    wire->remedy = remedy;
    return false;
}

static bool run_out_of_memory(struct wire *wire)
{
    return wire_fail(wire, "Free some, and try again.", "there is not enough memory.");
}

void wire_allow(struct wire *wire, uint32_t seconds)
{
    system_read_clocks(&wire->tool->system);
    wire->allowed_s = seconds;
    wire->deadline = instant_plus_s(wire->tool->system.env.now, seconds);
}

static bool await(struct wire *wire, short events)
{
    struct system *system = &wire->tool->system;
    struct pollfd watched = {wire->fd, events, 0};

    while (!interruption) {
        int left_ms = system_timeout_ms(system->env.now, wire->deadline);
        int ready = poll(&watched, 1, MIN(left_ms, WAIT_SLICE_MS));

        system_read_clocks(system);
        if (ready > 0)
            return true;
        if (left_ms == 0)
            return wire_fail(wire,
                             wire->records ? "It may be overloaded. --timeout SECONDS waits longer."
                                           : "Check the address and any firewall. --timeout SECONDS waits longer.",
                             "%s did not answer within %u s.", wire->target->text, wire->allowed_s);
    }
    wire->cause = NULL;
    return false;
}

static bool connect_to(struct wire *wire, const struct addrinfo *address)
{
    int error = 0;

    wire->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (wire->fd < 0 || (connect(wire->fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS))
        error = errno;
    else if (!await(wire, POLLOUT))
        return false;
    else
        getsockopt(wire->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});

    if (error == ECONNREFUSED)
        return wire_fail(wire, CHECK_ADDRESS, "nothing is listening at %s.", wire->target->text);
    if (error != 0)
        return wire_fail(wire, CHECK_ADDRESS, "cannot reach %s: %s.", wire->target->text, strerror(error));
    setsockopt(wire->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return true;
}

/* Each of a name's addresses gets the whole time. */
static bool dial(struct wire *wire, uint32_t timeout_s)
{
    const struct target *target = wire->target;
    struct addrinfo wish = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    int error = getaddrinfo(target->host, tool_format(wire->tool, "%u", target->port), &wish, &found);

    if (error != 0)
        return wire_fail(wire, "Check the name after --host.", "cannot find %s: %s.", target->host,
                         gai_strerror(error));
    for (const struct addrinfo *address = found; address && wire->fd < 0; address = address->ai_next) {
        wire_allow(wire, timeout_s);
        if (!connect_to(wire, address) && wire->fd >= 0) {
            close(wire->fd);
            wire->fd = -1;
        }
    }
    freeaddrinfo(found);
    return wire->fd >= 0;
}

static uint8_t *extend_outgoing(struct tls_sink *sink, size_t size)
{
    struct wire *wire = CONTAINER_OF(sink, struct wire, sink);

    return buffer_extend(&wire->outgoing, &wire->tool->system.heap, size);
}

/* A broker that has closed may have said why first, so that is left for reading to find. */
static bool flush(struct wire *wire)
{
    struct buffer *outgoing = &wire->outgoing;

    while (buffer_size(outgoing) > 0) {
        ssize_t count = send(wire->fd, buffer_data(outgoing), buffer_size(outgoing), MSG_NOSIGNAL);

        if (count >= 0 || errno != EAGAIN)
            buffer_consume(outgoing, &wire->tool->system.heap, count >= 0 ? (size_t)count : buffer_size(outgoing));
        else if (!await(wire, POLLOUT))
            return false;
    }
    return true;
}

static bool note_closed(struct wire *wire)
{
    wire->was_closed = true;
    if (!wire->records)
        return wire_fail(wire, "Check that the broker is ready, and that this is its port for MQTT over TLS.",
                         "%s closed the connection before TLS was set up.", wire->target->text);
    return wire_fail(wire, SEE_ITS_LOG, "%s closed the connection.", wire->target->text);
}

static bool read_more(struct wire *wire)
{
    uint8_t data[READ_SIZE];
    ssize_t count;

    do {
        if (!await(wire, POLLIN))
            return false;
        count = recv(wire->fd, data, sizeof data, 0);
    } while (count < 0 && errno == EAGAIN);
    if (count <= 0)
        return note_closed(wire);
    return buffer_append(&wire->sealed, &wire->tool->system.heap, BYTES(data, (size_t)count)) ||
           run_out_of_memory(wire);
}

static bool explain_handshake(struct wire *wire, const struct tls_handshake *handshake)
{
    char memory[LOG_LINE_MAX];
    struct writer description = writer_of(memory, sizeof memory);
    const char *remedy = "Check that this is the broker's port for MQTT over TLS.";

    switch (tls_handshake_failure(handshake, &description)) {
    case TLS_FAILURE_UNTRUSTED:
        remedy = tool_format(wire->tool, "%s does not hold this broker's CA. Check --dir and --host.",
                             wire->target->authority_path);
        break;
    case TLS_FAILURE_BAD_NAME:
        remedy = "Give --host one of those names, or keep the address and give one to --server-name.";
        break;
    case TLS_FAILURE_EXPIRED:
        remedy = "Check this computer's clock. If it is right, --any-date lets you in to apply a new certificate.";
        break;
    default:
        break;
    }
    return wire_fail(wire, remedy, "%s: %s.", wire->target->text, writer_string(&description));
}

static bool shake_hands(struct wire *wire, struct tls_handshake *handshake)
{
    enum tls_progress progress = TLS_NEED_MORE;

    while (progress == TLS_NEED_MORE) {
        struct bytes input;

        if (!flush(wire) || !read_more(wire))
            return false;
        input = buffer_bytes(&wire->sealed);
        progress = tls_handshake_feed(handshake, &input, &wire->sink);
        buffer_consume(&wire->sealed, &wire->tool->system.heap, buffer_size(&wire->sealed) - input.size);
    }
    if (!flush(wire))
        return false;
    if (progress != TLS_DONE)
        return explain_handshake(wire, handshake);
    wire->records = tls_handshake_take_records(handshake);
    return wire->records || run_out_of_memory(wire);
}

bool wire_open(struct wire *wire, struct tool *tool, const struct target *target, uint32_t timeout_s)
{
    char memory[LOG_LINE_MAX];
    struct writer error = writer_of(memory, sizeof memory);
    struct tls_handshake *handshake;
    bool is_open;

    *wire = (struct wire){tool, target, .fd = -1, .sink.extend = extend_outgoing};
    wire->core = tls_core_create_for_clients(&tool->system.env);
    if (!wire->core)
        return run_out_of_memory(wire);
    wire->client = tls_client_create(wire->core, &target->tls, &error);
    if (!wire->client)
        return wire_fail(wire, "Check the files in --dir.", "%s.", writer_string(&error));
    if (!dial(wire, timeout_s))
        return false;
    handshake = tls_client_connect(wire->client, NULL, &wire->sink);
    is_open = handshake ? shake_hands(wire, handshake) : run_out_of_memory(wire);
    tls_handshake_free(handshake);
    return is_open;
}

void wire_close(struct wire *wire)
{
    struct heap *heap = &wire->tool->system.heap;

    if (wire->records) {
        tls_write_close(wire->core, wire->records, &wire->sink);
        send(wire->fd, buffer_data(&wire->outgoing), buffer_size(&wire->outgoing), MSG_NOSIGNAL);
    }
    if (wire->fd >= 0)
        close(wire->fd);
    buffer_clear(&wire->outgoing, heap);
    buffer_clear(&wire->sealed, heap);
    buffer_clear(&wire->plain, heap);
    tls_records_free(wire->core, wire->records);
    tls_client_destroy(wire->client);
    tls_core_destroy(wire->core);
    *wire = (struct wire){wire->tool, wire->target, .fd = -1};
}

bool wire_send(struct wire *wire, struct bytes packet)
{
    return tls_write(wire->core, wire->records, packet, &wire->sink) ? flush(wire) : run_out_of_memory(wire);
}

static bool explain_alert(struct wire *wire, uint8_t alert)
{
    const char *remedy = SEE_ITS_LOG;

    if (alert == TLS_ALERT_UNKNOWN_CA || alert == TLS_ALERT_DECRYPT_ERROR)
        remedy = "Its tls.client_ca does not hold the CA that issued it. Check --dir, or name another with --cert.";
    else if (alert == TLS_ALERT_CERTIFICATE_EXPIRED)
        remedy = "Issue a new one, or check the broker's clock.";
    else if (alert == TLS_ALERT_CERTIFICATE_REVOKED)
        remedy = "Name another operator's certificate with --cert.";
    wire->was_closed = true;
    return wire_fail(wire, remedy, "%s refused the certificate %s: %s.", wire->target->text,
                     wire->target->certificate_path, tls_alert_text(alert));
}

static bool open_record(struct wire *wire)
{
    struct heap *heap = &wire->tool->system.heap;
    struct tls_record record;

    switch (tls_read(wire->core, wire->records, buffer_data(&wire->sealed), buffer_size(&wire->sealed), &record)) {
    case TLS_NEED_MORE:
        return read_more(wire);
    case TLS_CLOSED:
        return note_closed(wire);
    case TLS_FAILED:
        if (record.failure == TLS_FAILURE_PEER_ALERT)
            return explain_alert(wire, tls_record_alert(&record));
        return wire_fail(wire, "Try again.", "%s sent a TLS record that cannot be opened.", wire->target->text);
    default:
        if (!buffer_append(&wire->plain, heap, BYTES(record.plaintext, record.plaintext_size)))
            return run_out_of_memory(wire);
        buffer_consume(&wire->sealed, heap, record.size);
        return true;
    }
}

bool wire_receive(struct wire *wire, struct mqtt_header *header, struct bytes *body)
{
    buffer_consume(&wire->plain, &wire->tool->system.heap, wire->packet_size);
    wire->packet_size = 0;
    do {
        struct bytes plain = buffer_bytes(&wire->plain);
        enum mqtt_framing framing = mqtt_read_header(plain, header);

        if (framing == MQTT_HEADER_MALFORMED ||
            (framing == MQTT_HEADER_COMPLETE && mqtt_check_header(header, MQTT_VERSION_5) != MQTT_SUCCESS))
            return wire_fail(wire, "Check that this is the broker's port for MQTT over TLS.", "%s does not speak MQTT.",
                             wire->target->text);
        if (framing == MQTT_HEADER_COMPLETE && header->packet_size <= plain.size) {
            wire->packet_size = header->packet_size;
            *body = mqtt_body(plain, header);
            return true;
        }
    } while (open_record(wire));
    return false;
}
