#include "edge/upgrade.h"

#include "base/base64.h"
#include "base/text.h"
#include "crypto/digest.h"

#define KEY_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11" /* RFC 6455 1.3 */
#define KEY_LENGTH 24                                     /* 16 bytes in base64 */

struct request {
    bool is_http_get;
    bool upgrades_connection;
    bool asks_for_websocket;
    bool speaks_version_13;
    bool offers_subprotocols;
    const char *subprotocol;
    struct bytes key;
};

static bool list_has(struct bytes list, const char *token)
{
    while (list.size > 0) {
        if (text_equal_ignoring_case(text_trim(bytes_split(&list, ',')), bytes_from_string(token)))
            return true;
    }
    return false;
}

static void parse_header(struct request *request, struct bytes line)
{
    struct bytes name = bytes_split(&line, ':');
    struct bytes value = text_trim(line);

    if (text_equal_ignoring_case(name, BYTES_OF("Connection"))) {
        request->upgrades_connection |= list_has(value, "upgrade");
    } else if (text_equal_ignoring_case(name, BYTES_OF("Upgrade"))) {
        request->asks_for_websocket |= list_has(value, "websocket");
    } else if (text_equal_ignoring_case(name, BYTES_OF("Sec-WebSocket-Version"))) {
        request->speaks_version_13 |= list_has(value, "13");
    } else if (text_equal_ignoring_case(name, BYTES_OF("Sec-WebSocket-Key"))) {
        request->key = value;
    } else if (text_equal_ignoring_case(name, BYTES_OF("Sec-WebSocket-Protocol"))) {
        request->offers_subprotocols = true;
        if (list_has(value, "mqtt")) /* MQTT-6.0.0-4 */
            request->subprotocol = "mqtt";
        else if (list_has(value, "mqttv3.1") && !request->subprotocol)
            request->subprotocol = "mqttv3.1";
    }
}

static struct request parse_request(struct bytes head)
{
    struct bytes line = text_trim(bytes_split(&head, '\n'));
    struct bytes method = bytes_split(&line, ' ');
    struct bytes path = bytes_split(&line, ' ');
    struct request request = {
        .is_http_get = bytes_equal(method, BYTES_OF("GET")) && path.size > 0 && bytes_equal(line, BYTES_OF("HTTP/1.1")),
    };

    while (head.size > 0)
        parse_header(&request, bytes_split(&head, '\n'));
    return request;
}

static const char *find_fault(const struct request *request)
{
    if (!request->is_http_get || !request->upgrades_connection || !request->asks_for_websocket)
        return "this port serves only MQTT over WebSocket";
    if (!request->speaks_version_13)
        return "the WebSocket version must be 13";
    if (request->key.size != KEY_LENGTH)
        return "Sec-WebSocket-Key is missing or malformed";
    if (request->offers_subprotocols && !request->subprotocol)
        return "the WebSocket subprotocol must be mqtt or mqttv3.1";
    return NULL;
}

static bool write_acceptance(struct writer *out, const struct request *request)
{
    uint8_t salted_memory[KEY_LENGTH + sizeof KEY_SUFFIX];
    struct writer salted = writer_of(salted_memory, sizeof salted_memory);
    uint8_t digest[SHA1_SIZE];

    write_bytes(&salted, request->key);
    write_bytes(&salted, BYTES_OF(KEY_SUFFIX));
    if (!digest_sha1(writer_bytes(&salted), digest))
        return false;

    write_format(out, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n");
    if (request->subprotocol)
        write_format(out, "Sec-WebSocket-Protocol: %s\r\n", request->subprotocol);
    write_format(out, "Sec-WebSocket-Accept: ");
    write_base64(out, BYTES(digest, sizeof digest));
    write_format(out, "\r\n\r\n");
    return true;
}

static enum upgrade_result refuse(struct upgrade *upgrade, struct writer *out, const char *cause)
{
    upgrade->refusal = cause;
    write_format(out,
                 "HTTP/1.1 400 Bad Request\r\nConnection: close\r\nSec-WebSocket-Version: 13\r\n"
                 "Content-Type: text/plain\r\nContent-Length: %zu\r\n\r\n%s\n",
                 strlen(cause) + 1, cause);
    return UPGRADE_REFUSED;
}

enum upgrade_result upgrade_answer(struct bytes input, struct upgrade *upgrade, struct writer *response)
{
    struct bytes method = BYTES_OF("GET ");
    struct bytes blank_line = BYTES_OF("\r\n\r\n");
    struct bytes allowed = bytes_first(input, UPGRADE_MAX_REQUEST_SIZE);
    size_t head_size = text_find(allowed, blank_line);

    if (!bytes_start_with(method, bytes_first(input, method.size)))
        return refuse(upgrade, response, "this port serves only MQTT over WebSocket");
    if (head_size == UPGRADE_MAX_REQUEST_SIZE)
        return refuse(upgrade, response, "the HTTP request is longer than 16 KiB");
    if (head_size == allowed.size)
        return UPGRADE_NEED_MORE;

    struct request request = parse_request(bytes_first(input, head_size));
    const char *fault = find_fault(&request);

    if (fault)
        return refuse(upgrade, response, fault);
    if (!write_acceptance(response, &request))
        return refuse(upgrade, response, "the broker is out of memory");
    upgrade->request_size = head_size + blank_line.size;
    return UPGRADE_ACCEPTED;
}
