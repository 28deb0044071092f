/* The edge reads CONNECT only to learn who the client is. The broker gets the same bytes, and answers them. */
#include "crypto/password.h"
#include "edge/internal.h"
#include "mqtt/parse.h"
#include "mqtt/write.h"

/* Room for a client id, a will, a user name and a password of the greatest length each. */
#define MAX_CONNECT_SIZE (384 * KIB)

/* About as long as a step of a handshake. */
#define ITERATIONS_PER_STEP 500

void login_set_name(struct arrival *arrival, enum realm realm, struct bytes name)
{
    name = bytes_first(name, sizeof arrival->name);
    bytes_copy(arrival->name, name);
    arrival->name_size = name.size;
    arrival->realm = realm;
}

static struct bytes name_of(const struct arrival *arrival)
{
    return BYTES(arrival->name, arrival->name_size);
}

static void send_refusal(struct edge *edge, struct arrival *arrival, enum mqtt_reason reason)
{
    uint8_t memory[MQTT_REFUSAL_MAX];
    struct writer connack = writer_of(memory, sizeof memory);

    mqtt_write_refusal(&connack, arrival->version, reason);
    if (connack.size > 0)
        outbound_add_packets(edge, arrival->connection, writer_bytes(&connack));
}

static void pass_on_last_words(struct edge *edge, struct connection *connection, struct bytes input)
{
    struct bytes packets = bytes_first(input, inbound_measure_whole_packets(edge, input));
    bool sent = channel_send(edge->to_broker, NOTE_DATA, connection_handle(connection), packets);

    connection_forget(edge, connection, sent ? EDGE_LOST : EDGE_NO_MEMORY);
}

static bool refuse_if_unwelcome(struct edge *edge, struct arrival *arrival, enum role role)
{
    struct identity identity = {arrival->realm, arrival->listener->tls ? role : ROLE_PLAIN, name_of(arrival)};
    const char *objection = review_objection(edge, arrival->connection) ?: policy_objection(edge->policy, &identity);

    if (!objection)
        return false;
    send_refusal(edge, arrival, MQTT_NOT_AUTHORIZED);
    connection_refuse(edge, arrival->connection, EDGE_NOT_ADMITTED, "%s%.*s: %s", realm_prefix(identity.realm),
                      BYTES_ARG(identity.name), objection);
    return true;
}

/* Introduces the client to the broker, and passes on CONNECT and whatever came behind it. */
static void introduce(struct edge *edge, struct arrival *arrival, enum role role)
{
    struct connection *connection = arrival->connection;
    struct note_open *open = channel_add(edge->to_broker, NOTE_OPEN, connection_handle(connection),
                                         offsetof(struct note_open, name) + arrival->name_size);
    struct buffer packets = arrival->input;
    bool input_ended = arrival->input_ended;

    if (!open) {
        connection_out_of_memory(edge, connection);
        return;
    }
    open->peer = arrival->peer;
    open->realm = arrival->realm;
    open->role = arrival->listener->tls ? role : ROLE_PLAIN;
    bytes_copy(open->name, name_of(arrival));

    arrival->input = (struct buffer){0};
    admission_leave(edge, arrival);
    arrival_free(edge, arrival);
    keep_alive_await_broker(edge, connection);
    connection->state = CONNECTION_OPEN;

    if (connection->stream)
        inbound_take_packets(edge, connection, buffer_bytes(&packets));
    else
        pass_on_last_words(edge, connection, buffer_bytes(&packets));
    buffer_clear(&packets, edge->env->heap);
    if (input_ended)
        connection_end_of_input(edge, connection);
}

static void admit(struct edge *edge, struct arrival *arrival, enum role role)
{
    if (!refuse_if_unwelcome(edge, arrival, role))
        introduce(edge, arrival, role);
}

static bool refuse_if_locked_out(struct edge *edge, struct arrival *arrival)
{
    if (!gate_is_locked_out(edge->gate, &arrival->peer.address, edge->env->now))
        return false;
    send_refusal(edge, arrival, MQTT_BANNED);
    connection_refuse(edge, arrival->connection, EDGE_LOCKED_OUT,
                      "its address is locked out for up to %u s, after %u failed logins",
                      edge->config->limits.login_lockout_s, edge->config->limits.login_failures);
    return true;
}

static void start_password_check(struct edge *edge, struct arrival *arrival, const struct mqtt_connect *connect)
{
    const struct config_user *user = config_find_user(edge->config, connect->user_name);

    if (!connect->has_user_name) {
        send_refusal(edge, arrival, MQTT_NOT_AUTHORIZED);
        connection_refuse(edge, arrival->connection, EDGE_BAD_LOGIN, "it brought no %suser name",
                          arrival->listener->tls ? "certificate and no " : "");
        return;
    }
    if (refuse_if_locked_out(edge, arrival))
        return;

    arrival->password = password_check_start(edge->env->heap, user ? user->password_hash : NO_BYTES, connect->password,
                                             edge->gate->password_cost);
    if (!arrival->password) {
        connection_out_of_memory(edge, arrival->connection);
        return;
    }
    login_set_name(arrival, REALM_LOGIN, connect->user_name);
    arrival->login_role = user ? user->role : ROLE_DEVICE;
    arrival->connection->has_login = user != NULL;
    arrival->connection->proof = access_login_digest(user);
    arrival->stage = ARRIVAL_PASSWORD;
    arrival_wait_in(edge, arrival, &edge->passwords);
    edge->transport->set_paused(edge->transport, arrival->connection->stream, true);
}

/* Checks run one after another, so guesses that were sent together still meet the lock-out. */
void login_step_password(struct edge *edge, struct arrival *arrival)
{
    if (refuse_if_locked_out(edge, arrival))
        return;

    switch (password_check_step(arrival->password, ITERATIONS_PER_STEP)) {
    case PASSWORD_UNDECIDED:
        list_prepend(&edge->passwords, &arrival->work_link);
        break;
    case PASSWORD_RIGHT:
        if (arrival->connection->stream)
            edge->transport->set_paused(edge->transport, arrival->connection->stream, false);
        admit(edge, arrival, arrival->login_role);
        break;
    case PASSWORD_WRONG:
        gate_count_failed_login(edge->gate, &arrival->peer.address, edge->env->now);
        send_refusal(edge, arrival, MQTT_BAD_USER_NAME_OR_PASSWORD);
        connection_refuse(edge, arrival->connection, EDGE_BAD_LOGIN, "%s \"%.*s\"",
                          arrival->connection->has_login ? "wrong password for user" : "unknown user",
                          BYTES_ARG(name_of(arrival)));
        break;
    }
}

static void identify(struct edge *edge, struct arrival *arrival, const struct mqtt_connect *connect)
{
    enum plain_auth auth = arrival->listener->tls ? PLAIN_AUTH_PASSWORD : edge->config->plain.auth;

    if (arrival->name_size > 0) {
        admit(edge, arrival, config_certificate_role(edge->config, name_of(arrival)));
    } else if (auth == PLAIN_AUTH_ANONYMOUS) {
        login_set_name(arrival, REALM_ANONYMOUS, BYTES_OF("anonymous"));
        admit(edge, arrival, ROLE_PLAIN);
    } else if (auth == PLAIN_AUTH_IP) {
        login_set_name(arrival, REALM_ADDRESS, bytes_from_string(address_text(&arrival->peer.address).text));
        admit(edge, arrival, ROLE_PLAIN);
    } else {
        start_password_check(edge, arrival, connect);
    }
}

void login_take_bytes(struct edge *edge, struct arrival *arrival, struct bytes bytes)
{
    size_t limit = MIN((size_t)edge->config->limits.max_packet_bytes, MAX_CONNECT_SIZE);
    struct mqtt_connect connect = {0};
    enum mqtt_reason reason;

    if (!arrival_hold(edge, arrival, bytes) || arrival->stage == ARRIVAL_PASSWORD)
        return;

    struct bytes input = buffer_bytes(&arrival->input);
    struct reader first = reader_of(input);
    size_t size = inbound_measure_packet(input, limit, &reason);

    if (read_u8(&first) >> 4 != MQTT_CONNECT || reason == MQTT_MALFORMED_PACKET) { /* MQTT-3.1.0-1 */
        connection_refuse(edge, arrival->connection, EDGE_BAD_PACKET, "what it sent first is not an MQTT CONNECT");
        return;
    }
    if (reason == MQTT_SUCCESS && size > input.size)
        return;

    /* One that is too large is parsed as far as it has come, for the version in which to refuse it. */
    enum mqtt_reason verdict = mqtt_parse_connect(bytes_first(input, size), &connect);

    reason = reason == MQTT_SUCCESS ? verdict : reason;
    arrival->version = connect.version;
    if (reason == MQTT_SUCCESS) {
        identify(edge, arrival, &connect);
        return;
    }
    send_refusal(edge, arrival, reason);
    connection_refuse(edge, arrival->connection,
                      reason == MQTT_PACKET_TOO_LARGE ? EDGE_PACKET_TOO_LARGE : EDGE_BAD_PACKET,
                      "CONNECT of %zu bytes: %s", size, mqtt_reason_text(reason));
}
