#include "bridge/local.h"

#define RETRY_MS      10
#define ENROL_RETRY_S 5
#define PUBACK_MAX    8

static bool is_connected(const struct local *local)
{
    return local->phase == LOCAL_ENROLLING || local->phase == LOCAL_OPEN;
}

/* Nothing may follow a packet that was left out, since the broker's answers are counted. */
static bool begin_packet(struct local *local, size_t size, struct writer *out)
{
    if (!is_connected(local) || local->lacks_memory)
        return false;
    *out = writer_of(channel_add(local->to_broker, NOTE_DATA, local->handle, size), size);
    local->lacks_memory = !out->data;
    local->sent_bytes += size;
    return !local->lacks_memory;
}

static void connect(struct local *local, enum local_phase phase, uint16_t window)
{
    struct mqtt_connect request = {.version = MQTT_VERSION_5, .client_id = local->name};
    struct note_open *open;
    struct writer out;

    framer_clear(&local->framer, local->env->heap);
    local->phase = phase;
    local->handle.generation++;
    local->farewell = MQTT_SUCCESS;
    local->subscribing = 0;
    local->lacks_room = false;
    local->sent_bytes = 0;
    local->taken_bytes = 0;

    open = channel_add(local->to_broker, NOTE_OPEN, local->handle, offsetof(struct note_open, name) + local->name.size);
    local->lacks_memory = !open;
    if (!open)
        return;
    local->owes_gone = false;
    open->peer = (struct endpoint){0};
    open->realm = REALM_BRIDGE;
    open->role = ROLE_SERVICE;
    bytes_copy(open->name, local->name);

    mqtt_set_property(&request.properties, MQTT_SESSION_EXPIRY, MQTT_SESSION_NEVER_EXPIRES);
    mqtt_set_property(&request.properties, MQTT_RECEIVE_MAXIMUM, window);
    if (begin_packet(local, mqtt_connect_size(&request), &out))
        mqtt_write_connect(&out, &request);
}

void local_open(struct local *local, uint16_t window)
{
    connect(local, LOCAL_OPEN, window);
}

void local_close(struct local *local)
{
    local->owes_gone |= is_connected(local);
    local->phase = LOCAL_CLOSED;
    local->enrol_at = instant_plus_s(local->env->now, ENROL_RETRY_S);
}

static void lose(struct local *local, const char *why)
{
    bool was_open = local->phase == LOCAL_OPEN;

    local_close(local);
    if (was_open)
        local->handler->lost(local, why);
    else
        log_error(local->env->log, "bridge %.*s: its queue cannot be set up yet: %s", BYTES_ARG(local->name), why);
}

void local_subscribe(struct local *local, struct bytes filter, uint8_t qos, bool wants_retained)
{
    struct mqtt_filter_request request = {
        .text = filter,
        .qos = qos,
        .no_local = true,
        .retain_as_published = true,
        .retain_handling = wants_retained ? MQTT_RETAINED_ALWAYS : MQTT_RETAINED_NEVER,
    };
    struct writer out;

    if (begin_packet(local, mqtt_filter_list_size(MQTT_VERSION_5, MQTT_SUBSCRIBE, &request, 1), &out))
        mqtt_write_filter_list(&out, MQTT_VERSION_5, MQTT_SUBSCRIBE, (uint16_t)(UINT16_MAX - local->subscribing++),
                               &request, 1);
}

void local_publish(struct local *local, const struct mqtt_content *content, const struct mqtt_envelope *envelope)
{
    struct writer out;

    if (begin_packet(local, mqtt_measure_publish(content, envelope).packet, &out))
        mqtt_write_publish(&out, content, envelope);
}

void local_acknowledge(struct local *local, uint16_t packet_id)
{
    uint8_t memory[PUBACK_MAX];
    struct writer packet = writer_of(memory, sizeof memory);
    struct writer out;

    mqtt_write_verdict(&packet, MQTT_VERSION_5, MQTT_PUBACK, packet_id, MQTT_SUCCESS, NO_BYTES);
    if (begin_packet(local, packet.size, &out))
        write_bytes(&out, writer_bytes(&packet));
}

static void take_connack(struct local *local, struct bytes body)
{
    struct mqtt_connack connack;

    if (mqtt_parse_connack(body, MQTT_VERSION_5, &connack) != MQTT_SUCCESS)
        return;
    local->farewell = connack.reason;
    if (local->phase == LOCAL_ENROLLING)
        local->was_created |= !connack.session_present;
}

/* A subscription that is refused is in the broker's own log. */
static void take_suback(struct local *local, struct bytes body)
{
    local->lacks_room |= body.data[body.size - 1] == MQTT_QUOTA_EXCEEDED;
    if (--local->subscribing == 0)
        local->is_enrolled |= !local->lacks_room;
}

static void take_packet(struct local *local, const struct frame *frame)
{
    enum mqtt_type type = frame->header.type;
    struct mqtt_publish publish;
    struct mqtt_verdict verdict;

    if (type == MQTT_CONNACK) {
        take_connack(local, frame->body);
    } else if (type == MQTT_SUBACK) {
        take_suback(local, frame->body);
    } else if (type == MQTT_PUBLISH) {
        if (local->phase == LOCAL_OPEN &&
            mqtt_parse_publish(frame->body, MQTT_VERSION_5, frame->header.flags, &publish) == MQTT_SUCCESS)
            local->handler->delivered(local, &publish);
    } else if (mqtt_parse_verdict(frame->body, MQTT_VERSION_5, type, &verdict) == MQTT_SUCCESS) {
        if (type == MQTT_PUBACK)
            local->handler->answered(local, verdict.reason);
        else
            local->farewell = verdict.reason;
    }
    if (local->phase == LOCAL_ENROLLING && local->subscribing == 0 && local->farewell == MQTT_SUCCESS) {
        local->is_enrolled |= !local->lacks_room;
        local_close(local);
    }
}

static void take_data(struct local *local, struct bytes data)
{
    struct frame frame;

    local->taken_bytes += data.size;
    local->lacks_memory = local->lacks_memory || !framer_add(&local->framer, local->env->heap, data);
    while (is_connected(local) && !local->lacks_memory &&
           framer_next(&local->framer, local->env->heap, SIZE_MAX, &frame) == MQTT_HEADER_COMPLETE)
        take_packet(local, &frame);
}

void local_take_note(struct local *local, const struct note *note)
{
    if (!is_connected(local) || note->generation != local->handle.generation)
        return;
    if (note->type == NOTE_DATA)
        take_data(local, note_body(note));
    else if (note->type == NOTE_CREDIT)
        local->sent_bytes -= load_le32(note->body);
    else if (note->type == NOTE_CLOSE)
        lose(local, mqtt_reason_text(local->farewell == MQTT_SUCCESS ? MQTT_SERVER_BUSY : local->farewell));
}

static bool owes_credit(const struct local *local, bool wants_more)
{
    return is_connected(local) && wants_more && local->taken_bytes >= NOTE_WINDOW_MIN;
}

static struct instant enrolment_due(const struct local *local)
{
    if (local->phase == LOCAL_NEW)
        return local->env->now;
    return local->phase == LOCAL_CLOSED && !local->is_enrolled ? local->enrol_at : NEVER;
}

void local_flush(struct local *local, bool wants_more)
{
    uint32_t credit = (uint32_t)local->taken_bytes;

    if (instant_reached(enrolment_due(local), local->env->now)) {
        connect(local, LOCAL_ENROLLING, 1);
        local->handler->enrol(local);
    } else if (owes_credit(local, wants_more)) {
        local->lacks_memory |=
            !channel_send(local->to_broker, NOTE_CREDIT, local->handle, BYTES(&credit, sizeof credit));
        local->taken_bytes = 0;
    }
    if (is_connected(local) && local->lacks_memory)
        lose(local, "there is too little memory");
    if (local->owes_gone) {
        framer_clear(&local->framer, local->env->heap);
        local->owes_gone = !channel_send(local->to_broker, NOTE_GONE, local->handle, NO_BYTES);
    }
}

struct instant local_deadline(const struct local *local, bool wants_more)
{
    if (owes_credit(local, wants_more))
        return local->env->now;
    return local->owes_gone ? instant_plus_ms(local->env->now, RETRY_MS) : enrolment_due(local);
}

void local_destroy(struct local *local)
{
    framer_clear(&local->framer, local->env->heap);
}
