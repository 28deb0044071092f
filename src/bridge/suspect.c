/* The message on which connection after connection ends, and whether the fault is its own.
 *
 * A remote of MQTT 3.1.1 can refuse a message only by hanging up, which is also what a bad link does, or a remote that
 * restarts or is full. So hang-ups prove nothing, however many. They lead to a trial, in which the message is held
 * back:
 *
 *     wait, far longer than the hang-up took ─▶ a small UNSUBSCRIBE ─▶ an UNSUBSCRIBE of the message's size and topic
 *
 * Neither packet changes anything at the remote, or needs room there. A bad link fails in the first two steps far more
 * often than in the third, and a full remote answers both. Only a prompt hang-up in the third counts as a proof.
 */
#include "bridge/bridge_state.h"

#define FAILURES_TO_SINGLE_OUT 2

/* A message that is no larger than one which the remote has taken gets a trial only after each so many failures. */
#define FAILURES_TO_DOUBT 10

/* In a row. With cuts at random times, one trial gives a false proof with a chance of 8.2% at worst. */
#define PROOFS_TO_CONVICT 4

/* The wait, as a multiple of the time that the last hang-up took, and of the longest that is still prompt. */
#define WAIT_PER_HANG_UP 8
#define WAIT_PER_PROMPT  4
#define WAIT_MIN_MS      UINT64_C(500)
#define WAIT_MAX_MS      UINT64_C(120000)

#define ANSWER_TIMEOUT_S 60

#define CONTROL_FILTER BYTES_OF("keelmq-trial")
#define PADDING        'x'
#define FILTER_PREFIX  sizeof(uint16_t)

static void enter(struct suspect *suspect, enum trial_step step, struct instant deadline)
{
    suspect->step = step;
    suspect->deadline = deadline;
}

void suspect_forget(struct bridge *bridge)
{
    buffer_clear(&bridge->suspect.topic, bridge->env->heap);
    bridge->suspect = (struct suspect){.deadline = NEVER};
}

static bool is_suspect(const struct suspect *suspect, const struct flight *flight)
{
    return suspect->failures > 0 && suspect->local_id == flight->local_id && suspect->body_size == flight->body_size;
}

bool suspect_is_singled_out(const struct bridge *bridge)
{
    return bridge->suspect.failures >= FAILURES_TO_SINGLE_OUT;
}

const char *suspect_objection(const struct bridge *bridge, const struct flight *flight)
{
    const struct suspect *suspect = &bridge->suspect;

    if (!is_suspect(suspect, flight))
        return NULL;
    if (suspect->proofs >= PROOFS_TO_CONVICT)
        return "the remote will not take it: it is too large, or its topic is not allowed there";
    if (bridge->config->max_attempts > 0 && suspect->attempts >= bridge->config->max_attempts)
        return "it has failed bridge.max_attempts times";
    return NULL;
}

bool suspect_hold_back(struct bridge *bridge, const struct flight *flight, struct bytes topic)
{
    struct suspect *suspect = &bridge->suspect;

    if (!is_suspect(suspect, flight))
        return false;
    if (!suspect->awaits_trial) {
        if (suspect->attempts > FAILURES_TO_SINGLE_OUT)
            bridge_warn(bridge,
                        "the message on \"%.*s\" has failed %u times, and is kept; the rest wait for it. Is the remote "
                        "full, or is the topic not allowed there?",
                        TOPIC_ARG(topic), suspect->failures);
        return false;
    }
    if (buffer_append(&suspect->topic, bridge->env->heap, topic))
        enter(suspect, TRIAL_WAITING, instant_plus_ms(bridge->env->now, suspect->wait_ms));
    else
        remote_leave(bridge, "there is too little memory");
    return true;
}

/* Writes a filter that takes up to `room` bytes, and leaves either none of them or enough for another. */
static size_t write_padded(struct writer *out, struct bytes start, size_t room)
{
    size_t size = MIN(room - FILTER_PREFIX, (size_t)UINT16_MAX);
    size_t left = room - FILTER_PREFIX - size;

    if (left > 0 && left <= FILTER_PREFIX)
        size -= FILTER_PREFIX;
    write_be16(out, (uint16_t)size);
    for (size_t i = 0; i < size; i++)
        write_u8(out, i < start.size ? start.data[i] : PADDING);
    return FILTER_PREFIX + size;
}

/* It is exactly as large as the PUBLISH, whose other fields it has too. A topic that is one of our own filters gets a
 * letter more, or it would end that subscription. */
static void send_likeness(struct bridge *bridge)
{
    struct bytes topic = buffer_bytes(&bridge->suspect.topic);
    bool has_properties = bridge_version(bridge) == MQTT_VERSION_5;
    size_t head_size = sizeof(uint16_t) + has_properties;
    size_t room = bridge->suspect.body_size - head_size;
    uint8_t memory[MQTT_HEADER_MAX];
    struct writer header = writer_of(memory, sizeof memory);
    struct writer out;

    room += room == FILTER_PREFIX + topic.size &&
            config_any_filter(bridge->config->remote_prefix, bridge->config->in, bytes_equal, topic);
    mqtt_write_header(&header, MQTT_UNSUBSCRIBE, head_size + room);
    if (!remote_begin_packet(bridge, header.size + head_size + room, &out))
        return;
    write_bytes(&out, writer_bytes(&header));
    write_be16(&out, TRIAL_PACKET_ID);
    write_zeros(&out, has_properties);
    for (; room > 0; topic = NO_BYTES)
        room -= write_padded(&out, topic, room);
}

void suspect_run(struct bridge *bridge)
{
    struct suspect *suspect = &bridge->suspect;

    if (!instant_reached(suspect->deadline, bridge->env->now))
        return;
    if (suspect->step == TRIAL_WAITING) {
        remote_unsubscribe(bridge, TRIAL_PACKET_ID, &(struct mqtt_filter_request){.text = CONTROL_FILTER}, 1);
        enter(suspect, TRIAL_CONTROL, instant_plus_s(bridge->env->now, ANSWER_TIMEOUT_S));
    } else {
        remote_leave(bridge, "the remote does not answer UNSUBSCRIBE");
    }
}

bool suspect_take_unsuback(struct bridge *bridge)
{
    struct suspect *suspect = &bridge->suspect;

    if (suspect->step != TRIAL_CONTROL && suspect->step != TRIAL_LIKENESS)
        return false;
    uplink_note_steady(bridge->remote.uplink);
    if (suspect->step == TRIAL_CONTROL) {
        send_likeness(bridge);
        suspect->likeness_sent = bridge->env->now;
        enter(suspect, TRIAL_LIKENESS, instant_plus_s(bridge->env->now, ANSWER_TIMEOUT_S));
    } else {
        suspect->is_acquitted = true;
        remote_dial_anew(bridge, "to send again the message on which the remote hung up");
    }
    return true;
}

static uint64_t ms_since(const struct bridge *bridge, struct instant then)
{
    return instant_us_between(then, bridge->env->now) / US_PER_MS;
}

/* After anything but a proof, the message itself is sent next. */
static void end_trial(struct bridge *bridge, enum ending ending)
{
    struct suspect *suspect = &bridge->suspect;

    suspect->awaits_trial = suspect->step == TRIAL_LIKENESS && ending != ENDING_OTHER &&
                            ms_since(bridge, suspect->likeness_sent) * WAIT_PER_PROMPT <= suspect->wait_ms;
    suspect->proofs = suspect->awaits_trial ? suspect->proofs + 1 : 0;
    buffer_clear(&suspect->topic, bridge->env->heap);
    enter(suspect, TRIAL_NONE, NEVER);
}

static bool deserves_trial(const struct bridge *bridge)
{
    const struct suspect *suspect = &bridge->suspect;

    if (!suspect_is_singled_out(bridge) || suspect->wait_ms > WAIT_MAX_MS)
        return false;
    return suspect->failures % FAILURES_TO_DOUBT == 0 ||
           (suspect->body_size > bridge->outgoing.largest_taken && !suspect->is_acquitted);
}

void suspect_note_ending(struct bridge *bridge, enum ending ending, const struct flight *oldest, bool was_alone)
{
    struct suspect *suspect = &bridge->suspect;

    if (suspect->step != TRIAL_NONE) {
        end_trial(bridge, ending);
        return;
    }
    if (!oldest || ending == ENDING_OTHER)
        return;
    if (!is_suspect(suspect, oldest)) {
        suspect_forget(bridge);
        suspect->local_id = oldest->local_id;
        suspect->body_size = oldest->body_size;
    }
    suspect->failures++;
    if (!was_alone)
        return;
    suspect->attempts++;
    suspect->proofs = ending == ENDING_BLAMED ? suspect->proofs + 1 : 0;
    suspect->wait_ms = MAX(ms_since(bridge, oldest->sent) * WAIT_PER_HANG_UP, WAIT_MIN_MS);
    suspect->awaits_trial = ending == ENDING_HUNG_UP && deserves_trial(bridge);
}
