#include "admin/http.h"

static enum http_wish interpret(struct http_reader *reader)
{
    struct bytes version = BYTES(reader->line, reader->line_size);
    struct bytes method = bytes_split(&version, ' ');
    struct bytes target = bytes_split(&version, ' ');
    struct bytes path = bytes_split(&target, '?');

    if (!bytes_equal(version, BYTES_OF("HTTP/1.1")) && !bytes_equal(version, BYTES_OF("HTTP/1.0")))
        return HTTP_MALFORMED;
    reader->wants_no_body = bytes_equal(method, BYTES_OF("HEAD"));
    if (!reader->wants_no_body && !bytes_equal(method, BYTES_OF("GET")))
        return HTTP_OTHER_METHOD;
    if (bytes_equal(path, BYTES_OF("/metrics")))
        return HTTP_METRICS;
    return bytes_equal(path, BYTES_OF("/health")) ? HTTP_HEALTH : HTTP_OTHER_PATH;
}

/* What is not HTTP at all, such as TLS or MQTT, is told so at its first byte that is not text. */
static enum http_wish take_in_first_line(struct http_reader *reader, uint8_t byte)
{
    if (byte == '\n') {
        reader->has_line = reader->line_size > 0; /* section 2.2: an empty line may precede it */
        return reader->has_line && interpret(reader) == HTTP_MALFORMED ? HTTP_MALFORMED : HTTP_NEED_MORE;
    }
    if (byte < ' ' || byte > '~')
        return HTTP_MALFORMED;
    if (reader->line_size == sizeof reader->line)
        return HTTP_TOO_LARGE;
    reader->line[reader->line_size++] = byte;
    return HTTP_NEED_MORE;
}

static enum http_wish take(struct http_reader *reader, uint8_t byte)
{
    if (++reader->taken_bytes > HTTP_HEAD_MAX_BYTES)
        return HTTP_TOO_LARGE;
    if (byte == '\r')
        return HTTP_NEED_MORE;
    if (!reader->has_line)
        return take_in_first_line(reader, byte);
    if (byte == '\n' && !reader->is_inside_line)
        return interpret(reader);
    reader->is_inside_line = byte != '\n';
    return HTTP_NEED_MORE;
}

enum http_wish http_read(struct http_reader *reader, struct bytes input)
{
    enum http_wish wish = HTTP_NEED_MORE;

    for (size_t i = 0; i < input.size && wish == HTTP_NEED_MORE; i++)
        wish = take(reader, input.data[i]);
    return wish;
}
