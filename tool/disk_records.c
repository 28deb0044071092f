#include "tool/disk_records.h"

#include "base/base64.h"
#include "base/date.h"
#include "base/identity.h"
#include "base/text.h"
#include "base/utf8.h"
#include "image/encoding.h"
#include "mqtt/topic.h"

#define TIME_SIZE        32
#define QUOTED_MAX       60 /* of a value in a message */
#define CAUSE_SIZE       512
#define SECONDS_PER_HOUR 3600
#define END_OF_9999_MS   INT64_C(253402300799999)
#define DIGITS           BYTES_OF("0123456789")
#define FIELD_LIST       "The fields are time, topic, identity, qos, retain, encoding and payload."

const char *const field_names[FIELD_COUNT] = {"time", "topic", "identity", "qos", "retain", "encoding", "payload"};

struct writer *record_room(struct tool *tool, struct writer *room, size_t capacity)
{
    /* The arena keeps what is outgrown, so each room is at least twice the one before. */
    if (capacity > room->capacity) {
        room->capacity = MAX(capacity, 2 * room->capacity);
        room->data = tool_alloc(tool, room->capacity, 1);
    }
    *room = writer_of(room->data, room->capacity);
    return room;
}

bool record_refuse(const struct record_source *source, const char *remedy, const char *format, ...)
{
    char cause[CAUSE_SIZE];
    size_t line = 1;
    va_list arguments;

    for (size_t i = 0; i < source->record_offset; i++)
        line += source->text.data[i] == '\n';
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    tool_complain("%s:%zu: %s", source->path, line, cause);
    tool_complain("  Nothing was imported. %s", remedy);
    return false;
}

static bool take_number(struct bytes *rest, size_t digits, unsigned max, unsigned *out)
{
    uint64_t number = 0;
    bool is_number = rest->size >= digits && text_parse_number(bytes_first(*rest, digits), 10, max, &number);

    *rest = bytes_after(*rest, digits);
    *out = (unsigned)number;
    return is_number;
}

static bool take_date(struct bytes *rest, struct date *date)
{
    /* A day that its month lacks comes back as another. */
    return take_number(rest, 4, 9999, &date->year) && record_take(rest, '-') &&
           take_number(rest, 2, 12, &date->month) && record_take(rest, '-') && take_number(rest, 2, 31, &date->day) &&
           date->year >= 1970 && date->month > 0 && date_from_unix(date_to_unix(date)).day == date->day;
}

static bool take_time_of_day(struct bytes *rest, struct date *date, unsigned *ms)
{
    struct bytes fraction;

    if (!take_number(rest, 2, 23, &date->hour) || !record_take(rest, ':') || !take_number(rest, 2, 59, &date->minute))
        return false;
    if (!record_take(rest, ':'))
        return true;
    if (!take_number(rest, 2, 59, &date->second))
        return false;
    if (!record_take(rest, '.'))
        return true;
    fraction = record_take_run(rest, DIGITS, true);
    for (size_t i = 0; i < 3; i++)
        *ms = 10 * *ms + (i < fraction.size ? fraction.data[i] - '0' : 0);
    return fraction.size > 0;
}

static bool parse_offset(struct bytes rest, int64_t *offset_s)
{
    bool is_west = record_take(&rest, '-');
    unsigned minutes = 0;
    unsigned hours;

    if (!is_west && !record_take(&rest, '+'))
        return rest.size == 0 || text_equal_ignoring_case(rest, BYTES_OF("Z"));
    if (!take_number(&rest, 2, 23, &hours))
        return false;
    if ((record_take(&rest, ':') || rest.size > 0) && !take_number(&rest, 2, 59, &minutes))
        return false;
    *offset_s = (is_west ? -1 : 1) * (int64_t)(hours * SECONDS_PER_HOUR + minutes * 60);
    return rest.size == 0;
}

bool record_parse_time(struct bytes text, int64_t *unix_time_ms)
{
    struct date date = {0};
    int64_t offset_s = 0;
    unsigned ms = 0;

    if (!take_date(&text, &date))
        return false;
    if (text.size > 0 && (record_take_run(&text, BYTES_OF("Tt "), true).size != 1 ||
                          !take_time_of_day(&text, &date, &ms) || !parse_offset(text, &offset_s)))
        return false;
    *unix_time_ms = (date_to_unix(&date) - offset_s) * MS_PER_S + ms;
    return *unix_time_ms >= 0 && *unix_time_ms <= END_OF_9999_MS;
}

static bool is_topic(struct bytes topic)
{
    return topic.size <= UINT16_MAX && utf8_is_text(topic) && mqtt_topic_is_valid(topic);
}

static bool is_name(struct bytes name)
{
    return name.size > 0 && name.size <= IDENTITY_NAME_MAX && utf8_is_text(name);
}

bool record_is_valid(const struct telemetry *record)
{
    return is_topic(record->topic) && is_name(record->identity);
}

/* What an editor shows, and gives back unchanged. */
static bool is_text(struct bytes payload)
{
    for (size_t i = 0; i < payload.size; i++) {
        uint8_t byte = payload.data[i];

        if ((byte < ' ' || byte == ASCII_DELETE) && !bytes_contain(BYTES_OF("\t\n\r"), byte))
            return false;
    }
    return utf8_is_text(payload);
}

void record_to_fields(struct tool *tool, const struct telemetry *record, struct fields *fields)
{
    struct writer *time = record_room(tool, &fields->rooms[FIELD_TIME], TIME_SIZE);
    struct bytes prefix = bytes_from_string(realm_prefix(record->realm));
    struct writer *identity = record_room(tool, &fields->rooms[FIELD_IDENTITY], prefix.size + record->identity.size);
    int64_t time_ms = MIN(MAX(record->unix_time_ms, INT64_C(0)), END_OF_9999_MS);

    write_date(time, time_ms / MS_PER_S);
    time->size -= strlen("Z");
    write_format(time, ".%03uZ", (unsigned)(time_ms % MS_PER_S));
    write_bytes(identity, prefix);
    write_bytes(identity, record->identity);

    fields->values[FIELD_TIME] = writer_bytes(time);
    fields->values[FIELD_TOPIC] = record->topic;
    fields->values[FIELD_IDENTITY] = writer_bytes(identity);
    fields->values[FIELD_QOS] = BYTES(&DIGITS.data[record->qos], 1);
    fields->values[FIELD_RETAIN] = bytes_from_string(record->retain ? "true" : "false");
    fields->values[FIELD_ENCODING] = BYTES_OF("text");
    fields->values[FIELD_PAYLOAD] = record->part;
    if (!is_text(record->part)) {
        struct writer *payload = record_room(tool, &fields->rooms[FIELD_PAYLOAD], (record->part.size + 2) / 3 * 4);

        write_base64(payload, record->part);
        fields->values[FIELD_ENCODING] = BYTES_OF("base64");
        fields->values[FIELD_PAYLOAD] = writer_bytes(payload);
    }
}

bool record_claim_field(struct record_source *source, struct bytes name, enum field_id *id)
{
    for (*id = 0; *id < FIELD_COUNT; (*id)++) {
        if (!text_equal_ignoring_case(name, bytes_from_string(field_names[*id])))
            continue;
        if (source->fields.present & 1u << *id)
            return record_refuse(source, "Remove one.", "`%s` is there twice.", field_names[*id]);
        source->fields.present |= 1u << *id;
        return true;
    }
    return record_refuse(source, FIELD_LIST, "KeelMQ's telemetry has no field `%.*s`.",
                         BYTES_ARG(bytes_first(name, QUOTED_MAX)));
}

static bool refuse_field(const struct record_source *source, enum field_id id, const char *remedy)
{
    return record_refuse(source, remedy, "%s cannot be `%.*s`.", field_names[id],
                         BYTES_ARG(bytes_first(source->fields.values[id], QUOTED_MAX)));
}

static bool field_is(const struct record_source *source, enum field_id id, const char *word)
{
    return text_equal_ignoring_case(source->fields.values[id], bytes_from_string(word));
}

static bool parse_identity(struct bytes text, struct telemetry *record)
{
    for (enum realm realm = 0; realm <= REALM_LAST; realm++) {
        struct bytes prefix = bytes_from_string(realm_prefix(realm));

        record->realm = (uint8_t)realm;
        record->identity = bytes_after(text, prefix.size);
        if (prefix.size > 0 && bytes_start_with(text, prefix))
            return is_name(record->identity);
    }
    record->realm = REALM_ANONYMOUS;
    record->identity = text;
    return bytes_equal(text, BYTES_OF("anonymous"));
}

static bool parse_payload(struct record_source *source, struct telemetry *record)
{
    struct bytes payload = source->fields.values[FIELD_PAYLOAD];

    if (field_is(source, FIELD_ENCODING, "base64")) {
        if (!base64_decode(record_room(source->tool, &source->payload, payload.size), payload))
            return refuse_field(source, FIELD_PAYLOAD, "Its encoding says base64, which has padding and no spaces.");
        payload = writer_bytes(&source->payload);
    } else if (!field_is(source, FIELD_ENCODING, "text")) {
        return refuse_field(source, FIELD_ENCODING, "It is text or base64.");
    } else if (!utf8_is_text(payload)) {
        return record_refuse(source, "Save the file as UTF-8, and write binary payloads in base64.",
                             "the payload is not UTF-8 text.");
    }
    if (payload.size > RECORD_PAYLOAD_MAX)
        return record_refuse(source, "Remove the record.", "the payload is larger than MQTT allows.");
    record->part = payload;
    record->payload_size = (uint32_t)payload.size;
    return true;
}

bool record_from_fields(struct record_source *source, struct telemetry *record)
{
    const struct bytes *values = source->fields.values;
    uint64_t qos;

    for (enum field_id id = 0; id < FIELD_COUNT; id++) {
        if (!(source->fields.present & 1u << id))
            return record_refuse(source, FIELD_LIST, "the record has no `%s`.", field_names[id]);
    }
    *record = (struct telemetry){.topic = values[FIELD_TOPIC], .retain = field_is(source, FIELD_RETAIN, "true")};
    if (!record_parse_time(values[FIELD_TIME], &record->unix_time_ms))
        return refuse_field(source, FIELD_TIME, "Write it as 2027-01-31T08:00:00.000Z.");
    if (!is_topic(record->topic))
        return refuse_field(source, FIELD_TOPIC, "A topic is 1 to 65535 bytes of UTF-8, with no + or #.");
    if (!parse_identity(values[FIELD_IDENTITY], record))
        return refuse_field(source, FIELD_IDENTITY, "It is cert:NAME, user:NAME, ip:ADDRESS or anonymous, in UTF-8.");
    if (!text_parse_number(values[FIELD_QOS], 10, 2, &qos))
        return refuse_field(source, FIELD_QOS, "It is 0, 1 or 2.");
    if (!record->retain && !field_is(source, FIELD_RETAIN, "false"))
        return refuse_field(source, FIELD_RETAIN, "It is true or false.");
    record->qos = (uint8_t)qos;
    return parse_payload(source, record);
}
