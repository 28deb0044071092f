#include "nats/api.h"

#include "base/date.h"
#include "base/reader.h"
#include "base/text.h"

#define TIMEOUT_MIN_MS 2000u
#define YEAR_MAX       2500 /* nanoseconds fit 64 bits until 2554 */

uint32_t api_timeout_ms(const struct nats *nats)
{
    return MAX(nats->config->keep_alive_s * MS_PER_S / 2, TIMEOUT_MIN_MS);
}

void api_call(struct nats *nats, struct nats_request *request, struct bytes body, const char *format, ...)
{
    char memory[NATS_SUBJECT_MAX];
    struct writer subject = writer_of(memory, sizeof memory);
    struct nats_publish publish = {.body = body};
    va_list arguments;

    write_format(&subject, "$JS.API.");
    va_start(arguments, format);
    write_format_list(&subject, format, arguments);
    va_end(arguments);
    publish.subject = writer_bytes(&subject);
    if (nats_request(nats, request, &publish, api_timeout_ms(nats)) == NATS_TOO_LARGE)
        nats_drop(nats, "the server's max_payload is too small for JetStream's requests");
}

struct api_answer api_read_answer(enum nats_outcome outcome, const struct nats_message *reply)
{
    struct api_answer answer = {.outcome = outcome};
    struct writer why = writer_of(answer.why, sizeof answer.why);

    if (outcome != NATS_DONE) {
        write_format(&why, "%s", nats_outcome_text(outcome));
    } else if (!json_parse(reply->payload, &answer.json, NULL) || answer.json.type != JSON_OBJECT) {
        answer.outcome = NATS_REFUSED;
        write_format(&why, "the answer is not JetStream's");
    } else if (json_member(answer.json, "error").type != JSON_MISSING) {
        struct json error = json_member(answer.json, "error");

        answer.outcome = NATS_REFUSED;
        answer.error = api_number(error, "err_code");
        write_format(&why, "JetStream says: ");
        (void)json_read_string(json_member(error, "description"), &why); /* Its start will do. */
    }
    writer_string(&why);
    return answer;
}

uint64_t api_number(struct json object, const char *key)
{
    uint64_t number;

    return json_read_unsigned(json_member(object, key), INT64_MAX, &number) ? number : 0;
}

/* The character before the digits is passed over. */
static unsigned read_field(struct reader *in, size_t digits, unsigned min, unsigned max)
{
    uint64_t value = 0;

    read_skip(in, 1);
    if (!text_parse_number(read_bytes(in, digits), 10, max, &value) || value < min)
        reader_fail(in);
    return (unsigned)value;
}

static uint64_t read_fraction_ns(struct reader *in)
{
    uint64_t fraction_ns = 0;

    if (in->left == 0 || *in->next != '.')
        return 0;
    read_skip(in, 1);
    for (uint64_t unit_ns = NS_PER_S / 10; in->left > 0 && *in->next >= '0' && *in->next <= '9'; unit_ns /= 10)
        fraction_ns += unit_ns * (unsigned)(read_u8(in) - '0');
    return fraction_ns;
}

static int64_t read_offset_s(struct reader *in)
{
    uint8_t sign = in->left > 0 ? *in->next : 0;
    int64_t minutes;

    if (sign != '+' && sign != '-')
        return 0;
    minutes = (int64_t)read_field(in, 2, 0, 23) * 60;
    minutes += read_field(in, 2, 0, 59);
    return (sign == '+' ? minutes : -minutes) * 60;
}

uint64_t api_time_ns(struct json object, const char *key)
{
    struct reader in = reader_of(json_member(object, key).text);
    struct date date;
    uint64_t fraction_ns;
    int64_t offset_s;

    date.year = read_field(&in, 4, 1971, YEAR_MAX);
    date.month = read_field(&in, 2, 1, 12);
    date.day = read_field(&in, 2, 1, 31);
    date.hour = read_field(&in, 2, 0, 23);
    date.minute = read_field(&in, 2, 0, 59);
    date.second = read_field(&in, 2, 0, 59);
    fraction_ns = read_fraction_ns(&in);
    offset_s = read_offset_s(&in);
    return in.failed ? 0 : (uint64_t)(date_to_unix(&date) - offset_s) * NS_PER_S + fraction_ns;
}
