#include "nats/wire.h"

#include "base/reader.h"
#include "base/text.h"

#define LINE_END       BYTES_OF("\r\n")
#define HEADER_VERSION BYTES_OF("NATS/1.0")
#define ID_HEADER      BYTES_OF("Nats-Msg-Id: ")
#define STATUS_MAX     999
#define ARGUMENTS_MAX  5 /* HMSG subject id reply-to header-size size */

static struct bytes take_word(struct bytes *rest)
{
    struct bytes text = text_trim(*rest);
    size_t size = 0;

    while (size < text.size && text.data[size] != ' ' && text.data[size] != '\t')
        size++;
    *rest = bytes_after(text, size);
    return bytes_first(text, size);
}

/* "NATS/1.0", perhaps a status and its text, and then the lines. */
static void parse_headers(struct bytes block, struct nats_message *out)
{
    struct bytes line = bytes_split(&block, '\n');
    struct bytes version = take_word(&line);
    struct bytes digits = take_word(&line);
    uint64_t status = 0;

    if (!bytes_equal(version, HEADER_VERSION) || !text_parse_number(digits, 10, STATUS_MAX, &status))
        status = 0; /* A publisher can put anything here, and that is no fault of the server's. */
    out->status = (unsigned)status;
    out->status_text = text_trim(line);
    out->headers = block;
}

static enum nats_parse parse_message(struct bytes line, bool has_headers, struct reader *in, struct nats_operation *out)
{
    struct nats_message *message = &out->message;
    struct bytes words[ARGUMENTS_MAX + 1];
    size_t least = has_headers ? 4 : 3;
    size_t count = 0;
    uint64_t header_size = 0;
    uint64_t size;

    while (count < ARRAY_SIZE(words) && (words[count] = take_word(&line)).size > 0)
        count++;
    if (count < least || count > least + 1 || !text_parse_number(words[1], 10, UINT64_MAX, &out->subscription_id) ||
        !text_parse_number(words[count - 1], 10, NATS_PAYLOAD_MAX, &size) ||
        (has_headers && !text_parse_number(words[count - 2], 10, size, &header_size)))
        return NATS_PARSE_MALFORMED;

    out->verb = NATS_MSG;
    out->size += (size_t)size + LINE_END.size;
    message->subject = words[0];
    message->reply_to = count > least ? words[2] : NO_BYTES;
    message->size = message->subject.size + message->reply_to.size + (size_t)size;
    parse_headers(read_bytes(in, (size_t)header_size), message);
    message->payload = read_bytes(in, (size_t)(size - header_size));
    if (bytes_equal(read_bytes(in, LINE_END.size), LINE_END))
        return NATS_PARSE_DONE;
    return in->failed ? NATS_PARSE_INCOMPLETE : NATS_PARSE_MALFORMED;
}

enum nats_parse nats_parse(struct bytes input, struct nats_operation *out)
{
    static const char *const verbs[] = {[NATS_INFO] = "INFO", [NATS_MSG] = "MSG", [NATS_PING] = "PING",
                                        [NATS_PONG] = "PONG", [NATS_OK] = "+OK",  [NATS_ERR] = "-ERR"};
    struct bytes start = bytes_first(input, NATS_LINE_MAX);
    struct bytes line = bytes_split(&start, '\n');
    struct reader in = reader_of(input);
    struct bytes verb;

    *out = (struct nats_operation){.size = line.size + 1};
    read_skip(&in, out->size);
    if (out->size > NATS_LINE_MAX)
        return NATS_PARSE_MALFORMED;
    if (in.failed)
        return NATS_PARSE_INCOMPLETE;

    verb = take_word(&line);
    if (text_equal_ignoring_case(verb, BYTES_OF("HMSG")))
        return parse_message(line, true, &in, out);
    for (out->verb = 0; out->verb < ARRAY_SIZE(verbs); out->verb++) {
        if (!text_equal_ignoring_case(verb, bytes_from_string(verbs[out->verb])))
            continue;
        out->text = text_trim(line);
        return out->verb == NATS_MSG ? parse_message(line, false, &in, out) : NATS_PARSE_DONE;
    }
    return NATS_PARSE_MALFORMED;
}

struct bytes nats_header(const struct nats_message *message, const char *name)
{
    for (struct bytes rest = message->headers; rest.size > 0;) {
        struct bytes line = bytes_split(&rest, '\n');

        if (bytes_equal(bytes_split(&line, ':'), bytes_from_string(name)))
            return text_trim(line);
    }
    return NO_BYTES;
}

static size_t header_size_of(const struct nats_publish *publish)
{
    size_t lines = publish->headers.size;

    if (publish->id.size > 0)
        lines += ID_HEADER.size + publish->id.size + LINE_END.size;
    return lines > 0 ? HEADER_VERSION.size + LINE_END.size + lines + LINE_END.size : 0;
}

size_t nats_payload_size(const struct nats_publish *publish)
{
    return header_size_of(publish) + publish->head.size + publish->body.size;
}

/* With the space before it. */
static size_t number_size(size_t number)
{
    size_t size = 2;

    for (; number >= 10; number /= 10)
        size++;
    return size;
}

size_t nats_publish_size(const struct nats_publish *publish, struct bytes reply_to)
{
    size_t header_size = header_size_of(publish);
    size_t payload_size = nats_payload_size(publish);
    size_t line = strlen("PUB ") + publish->subject.size + number_size(payload_size);

    if (reply_to.size > 0)
        line += strlen(" ") + reply_to.size;
    if (header_size > 0)
        line += strlen("H") + number_size(header_size);
    return line + LINE_END.size + payload_size + LINE_END.size;
}

static void write_headers(struct writer *out, const struct nats_publish *publish)
{
    write_bytes(out, HEADER_VERSION);
    write_bytes(out, LINE_END);
    if (publish->id.size > 0) {
        write_bytes(out, ID_HEADER);
        write_bytes(out, publish->id);
        write_bytes(out, LINE_END);
    }
    write_bytes(out, publish->headers);
    write_bytes(out, LINE_END);
}

void nats_write_publish(struct writer *out, const struct nats_publish *publish, struct bytes reply_to)
{
    size_t header_size = header_size_of(publish);

    write_bytes(out, header_size > 0 ? BYTES_OF("HPUB ") : BYTES_OF("PUB "));
    write_bytes(out, publish->subject);
    if (reply_to.size > 0) {
        write_u8(out, ' ');
        write_bytes(out, reply_to);
    }
    if (header_size > 0)
        write_format(out, " %zu", header_size);
    write_format(out, " %zu\r\n", nats_payload_size(publish));
    if (header_size > 0)
        write_headers(out, publish);
    write_bytes(out, publish->head);
    write_bytes(out, publish->body);
    write_bytes(out, LINE_END);
}
