/* Runs OpenSSL's handshake on the caller's bytes, and watches it for what the record layer will need. */
#include "tls/handshake.h"

#include <openssl/err.h>

#define MAX_INPUT_SIZE (64 * KIB)
#define MAX_CHAIN_SIZE (32 * KIB)
#define MAX_WRITE_SIZE (16 * KIB)

#define SCARCE_MEMORY_SIZE (256 * KIB)

#define EMPTY_CHAIN_SIZE  8 /* a Certificate message with no certificate */
#define MQTT_CONNECT      0x10
#define PROXY_HEADER_BYTE '\r'

void tls_handshake_fail(struct tls_handshake *handshake, enum tls_failure failure, const char *format, ...)
{
    va_list arguments;

    if (handshake->failure != TLS_FAILURE_NONE)
        return;
    handshake->failure = failure;
    va_start(arguments, format);
    write_format_list(&handshake->description, format, arguments);
    va_end(arguments);
}

/* OpenSSL asks for no byte beyond the record it is reading, so what follows Finished stays in the input. */
static int transport_read(BIO *bio, char *to, size_t wanted, size_t *count)
{
    struct tls_handshake *handshake = BIO_get_data(bio);
    struct bytes piece = bytes_first(*handshake->input, wanted);

    BIO_clear_retry_flags(bio);
    *count = 0;
    if (piece.size == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    if (piece.size > MAX_INPUT_SIZE - handshake->taken) {
        tls_handshake_fail(handshake, TLS_FAILURE_MALFORMED, "the handshake is longer than %zu KiB",
                           MAX_INPUT_SIZE / KIB);
        return 0;
    }
    bytes_copy(to, piece);
    *handshake->input = bytes_after(*handshake->input, piece.size);
    handshake->taken += piece.size;
    *count = piece.size;
    return 1;
}

static int transport_write(BIO *bio, const char *from, size_t size, size_t *count)
{
    struct tls_handshake *handshake = BIO_get_data(bio);

    BIO_clear_retry_flags(bio);
    for (*count = 0; *count < size;) {
        size_t piece_size = MIN(size - *count, MAX_WRITE_SIZE);
        uint8_t *room = handshake->sink->extend(handshake->sink, piece_size);

        if (!room) {
            tls_handshake_fail(handshake, TLS_FAILURE_NO_MEMORY, "out of memory");
            return 0;
        }
        memcpy(room, from + *count, piece_size);
        *count += piece_size;
    }
    return 1;
}

static long transport_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static int on_client_hello(SSL *ssl, int *alert, void *argument)
{
    (void)alert;
    (void)argument;
    tls_offer_read(&tls_handshake_of(ssl)->offer, ssl);
    return SSL_CLIENT_HELLO_SUCCESS;
}

static int on_certificate(X509_STORE_CTX *path, void *core)
{
    struct tls_handshake *handshake =
        tls_handshake_of(X509_STORE_CTX_get_ex_data(path, SSL_get_ex_data_X509_STORE_CTX_idx()));

    handshake->failure = tls_peer_verify(core, path, &handshake->peer, &handshake->description);
    if (handshake->failure != TLS_FAILURE_NONE)
        X509_NAME_oneline(X509_get_subject_name(X509_STORE_CTX_get0_cert(path)), handshake->subject, TLS_SUBJECT_SIZE);
    return handshake->failure == TLS_FAILURE_NONE;
}

/* In TLS 1.2, new keys start after ChangeCipherSpec; in TLS 1.3, `on_secret` resets the count later. */
static void on_message(int writing, int version, int type, const void *data, size_t size, SSL *ssl, void *argument)
{
    struct tls_handshake *handshake = tls_handshake_of(ssl);
    uint32_t *count = &handshake->record_counts[writing ? TLS_OUT : TLS_IN];
    uint8_t first_byte = size > 0 ? *(const uint8_t *)data : 0;

    (void)version;
    (void)argument;
    if (type == SSL3_RT_HEADER)
        *count = first_byte == SSL3_RT_CHANGE_CIPHER_SPEC ? 0 : *count + 1;
    else if (type == SSL3_RT_HANDSHAKE && !writing && first_byte == SSL3_MT_CERTIFICATE && size > EMPTY_CHAIN_SIZE &&
             SSL_is_server(ssl))
        tls_peer_expect_chain(handshake->core);
}

/* Without branches, as the digits are secret: letters have bit 6 set, and 'a' ends in 1. */
static uint8_t hex_digit_value(uint8_t digit)
{
    return (digit & 0xf) + 9 * (digit >> 6);
}

/* The key log is OpenSSL's only public way to the traffic secrets. A line is "LABEL CLIENT_RANDOM SECRET". */
static void on_secret(const SSL *ssl, const char *line)
{
    struct tls_handshake *handshake = tls_handshake_of(ssl);
    struct bytes rest = bytes_from_string(line);
    struct bytes label = bytes_split(&rest, ' ');
    bool is_clients = bytes_equal(label, BYTES_OF("CLIENT_TRAFFIC_SECRET_0"));
    enum tls_direction direction = is_clients == (SSL_is_server(ssl) == 1) ? TLS_IN : TLS_OUT;
    struct writer secret = writer_of(handshake->secrets[direction], TLS_MAX_SECRET_SIZE);

    if (!is_clients && !bytes_equal(label, BYTES_OF("SERVER_TRAFFIC_SECRET_0")))
        return;
    bytes_split(&rest, ' ');
    for (size_t i = 0; i + 1 < rest.size; i += 2)
        write_u8(&secret, (uint8_t)(hex_digit_value(rest.data[i]) << 4 | hex_digit_value(rest.data[i + 1])));
    handshake->secret_sizes[direction] = secret.size;
    handshake->record_counts[direction] = 0;
}

BIO_METHOD *tls_handshakes_watch(SSL_CTX *context)
{
    BIO_METHOD *transport = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "keelmq");

    SSL_CTX_set_msg_callback(context, on_message);
    SSL_CTX_set_keylog_callback(context, on_secret);
    if (transport && BIO_meth_set_read_ex(transport, transport_read) == 1 &&
        BIO_meth_set_write_ex(transport, transport_write) == 1 && BIO_meth_set_ctrl(transport, transport_control) == 1)
        return transport;
    BIO_meth_free(transport);
    return NULL;
}

bool tls_handshakes_configure(struct tls_core *core)
{
    SSL_CTX *context = core->setup.context;
    int required = core->server->settings.certificate_optional ? 0 : SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
    BIO_METHOD *transport;

    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | required, NULL);
    SSL_CTX_set_max_cert_list(context, MAX_CHAIN_SIZE);
    SSL_CTX_set_cert_verify_callback(context, on_certificate, core);
    SSL_CTX_set_client_hello_cb(context, on_client_hello, NULL);

    /* Handshakes that began under an earlier context still use the first. */
    transport = tls_handshakes_watch(context);
    if (!transport)
        return false;
    if (core->transport)
        BIO_meth_free(transport);
    else
        core->transport = transport;
    return true;
}

struct tls_handshake *tls_handshake_create(struct tls_core *core, SSL_CTX *context, BIO_METHOD *method)
{
    struct tls_handshake *handshake = HEAP_NEW(core->env->heap, struct tls_handshake);
    BIO *transport;

    if (!handshake)
        return NULL;
    handshake->core = core;
    handshake->description = writer_of(handshake->description_room, sizeof handshake->description_room);
    handshake->ssl = SSL_new(context);
    transport = handshake->ssl ? BIO_new(method) : NULL;
    if (!transport) {
        tls_handshake_free(handshake);
        ERR_clear_error();
        return NULL;
    }
    BIO_set_data(transport, handshake);
    BIO_set_init(transport, 1);
    SSL_set_bio(handshake->ssl, transport, transport);
    return handshake;
}

void tls_handshake_free(struct tls_handshake *handshake)
{
    if (!handshake)
        return;
    SSL_free(handshake->ssl);
    wipe(handshake->secrets, sizeof handshake->secrets);
    heap_free(handshake->core->env->heap, handshake);
}

static const char *other_protocol(uint8_t first_byte)
{
    if (first_byte == MQTT_CONNECT)
        return "plain MQTT";
    if (first_byte == PROXY_HEADER_BYTE)
        return "a PROXY header";
    return first_byte >= 'A' && first_byte <= 'Z' ? "plain HTTP" : "an unknown protocol";
}

static void explain_alert(struct tls_handshake *handshake, int alert)
{
    bool about_certificate =
        alert == SSL_AD_UNKNOWN_CA || (alert >= SSL_AD_BAD_CERTIFICATE && alert <= SSL_AD_CERTIFICATE_UNKNOWN);

    tls_handshake_fail(handshake, TLS_FAILURE_PEER_ALERT, "client gave up with the alert \"%s\"%s",
                       SSL_alert_desc_string_long(alert),
                       about_certificate ? ": it does not accept the server's certificate" : "");
}

static void explain_reason(struct tls_handshake *handshake, unsigned long error)
{
    int reason = ERR_GET_REASON(error);
    const char *text = ERR_reason_error_string(error);

    if (reason == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE)
        tls_handshake_fail(handshake, TLS_FAILURE_NO_CERTIFICATE, "client sent no certificate");
    else if (reason >= SSL_AD_REASON_OFFSET && reason <= SSL_AD_REASON_OFFSET + UINT8_MAX)
        explain_alert(handshake, reason - SSL_AD_REASON_OFFSET);
    else if (tls_offer_explain(&handshake->offer, handshake->core, reason, &handshake->description))
        handshake->failure = TLS_FAILURE_MISMATCH;
    else
        tls_handshake_fail(handshake, TLS_FAILURE_MALFORMED, "bad handshake: %s", text ? text : "no reason given");
}

struct tls_handshake *tls_handshake_start(struct tls_core *core)
{
    struct tls_handshake *handshake = tls_handshake_create(core, core->setup.context, core->transport);

    if (handshake) {
        handshake->explain = explain_reason;
        SSL_set_accept_state(handshake->ssl);
    }
    return handshake;
}

static bool memory_is_scarce(const struct tls_handshake *handshake)
{
    struct heap *heap = handshake->core->env->heap;

    return heap->available(heap) < SCARCE_MEMORY_SIZE;
}

/* Empties OpenSSL's queue of errors. Lack of memory can pass for anything, even for a weak key, and
 * does not always leave a trace there. So any sign of it overrules the rest. */
static void explain_errors(struct tls_handshake *handshake)
{
    bool out_of_memory = handshake->failure == TLS_FAILURE_NO_MEMORY || memory_is_scarce(handshake);
    unsigned long first = 0;

    for (unsigned long error = ERR_get_error(); error != 0; error = ERR_get_error()) {
        out_of_memory |= ERR_GET_REASON(error) == ERR_R_MALLOC_FAILURE;
        if (first == 0 && ERR_GET_LIB(error) == ERR_LIB_SSL)
            first = error;
    }
    if (!out_of_memory) {
        if (handshake->failure == TLS_FAILURE_NONE)
            handshake->explain(handshake, first);
        return;
    }
    handshake->failure = TLS_FAILURE_NONE;
    handshake->description = writer_of(handshake->description_room, sizeof handshake->description_room);
    tls_handshake_fail(handshake, TLS_FAILURE_NO_MEMORY, "out of memory");
}

/* The name comes from a ticket only now: OpenSSL may drop a ticket even after we have approved of it. */
static void conclude(struct tls_handshake *handshake)
{
    if (SSL_has_pending(handshake->ssl))
        tls_handshake_fail(handshake, TLS_FAILURE_MALFORMED, "bad handshake: more follows Finished in its record");
    if (SSL_is_server(handshake->ssl) && SSL_session_reused(handshake->ssl) &&
        !tls_ticket_peer(SSL_get_session(handshake->ssl), &handshake->peer))
        tls_handshake_fail(handshake, TLS_FAILURE_NO_MEMORY, "out of memory");
}

static enum tls_progress advance(struct tls_handshake *handshake)
{
    uint8_t first_byte = handshake->input->data[0];
    int result;

    if (handshake->taken == 0 && first_byte != SSL3_RT_HANDSHAKE && SSL_is_server(handshake->ssl)) {
        tls_handshake_fail(handshake, TLS_FAILURE_MALFORMED, "this is %s, not TLS", other_protocol(first_byte));
        return TLS_FAILED;
    }

    /* OpenSSL 3.5 leaves a lock held if it cannot grow its cache of decoders, so it is kept from the brink. */
    if (memory_is_scarce(handshake)) {
        tls_handshake_fail(handshake, TLS_FAILURE_NO_MEMORY, "out of memory");
        return TLS_FAILED;
    }
    result = SSL_do_handshake(handshake->ssl);
    if (result == 1)
        conclude(handshake);
    else if (SSL_get_error(handshake->ssl, result) != SSL_ERROR_WANT_READ)
        explain_errors(handshake);

    if (handshake->failure != TLS_FAILURE_NONE)
        return TLS_FAILED;
    return result == 1 ? TLS_DONE : TLS_NEED_MORE;
}

enum tls_progress tls_handshake_feed(struct tls_handshake *handshake, struct bytes *input, struct tls_sink *sink)
{
    handshake->input = input;
    handshake->sink = sink;
    while (handshake->progress == TLS_NEED_MORE && input->size > 0)
        handshake->progress = advance(handshake);
    handshake->input = NULL;
    handshake->sink = NULL;
    if (handshake->progress != TLS_DONE)
        *input = NO_BYTES;
    return handshake->progress;
}

enum tls_failure tls_handshake_failure(const struct tls_handshake *handshake, struct writer *description)
{
    write_format(description, "%.*s", BYTES_ARG(writer_bytes(&handshake->description)));
    return handshake->failure;
}

void tls_handshake_write_subject(const struct tls_handshake *handshake, struct writer *out)
{
    write_format(out, "%s", handshake->subject);
}

void tls_handshake_write_versions(const struct tls_handshake *handshake, struct writer *out)
{
    tls_offer_write_versions(&handshake->offer, out);
}

void tls_handshake_write_suites(const struct tls_handshake *handshake, struct writer *out)
{
    tls_offer_write_suites(&handshake->offer, out);
}

struct bytes tls_handshake_peer_name(const struct tls_handshake *handshake)
{
    ASSERT(handshake->progress == TLS_DONE);
    return BYTES(handshake->peer.name, handshake->peer.name_size);
}

static enum tls_aead negotiated_aead(const SSL *ssl)
{
    int cipher = SSL_CIPHER_get_cipher_nid(SSL_get_current_cipher(ssl));

    if (cipher == NID_aes_128_gcm)
        return TLS_AES_128_GCM;
    if (cipher == NID_aes_256_gcm)
        return TLS_AES_256_GCM;
    ASSERT(cipher == NID_chacha20_poly1305);
    return TLS_CHACHA20_POLY1305;
}

static bool take_tls12_secrets(struct tls_handshake *handshake, struct tls_records *records)
{
    uint8_t master[SSL3_MASTER_SECRET_SIZE];
    uint8_t randoms[2][SSL3_RANDOM_SIZE];
    size_t size = SSL_SESSION_get_master_key(SSL_get_session(handshake->ssl), master, sizeof master);
    bool ok;

    SSL_get_server_random(handshake->ssl, randoms[0], SSL3_RANDOM_SIZE);
    SSL_get_client_random(handshake->ssl, randoms[1], SSL3_RANDOM_SIZE);
    ok = tls_keys_from_master(&handshake->core->keys, records, BYTES(master, size), BYTES(randoms, sizeof randoms));
    wipe(master, sizeof master);
    return ok;
}

static bool take_secrets(struct tls_handshake *handshake, struct tls_records *records)
{
    if (records->tls12)
        return take_tls12_secrets(handshake, records);
    for (enum tls_direction direction = TLS_IN; direction < TLS_DIRECTION_COUNT; direction++) {
        ASSERT(handshake->secret_sizes[direction] == tls_secret_size(records));
        memcpy(tls_secret(records, direction), handshake->secrets[direction], tls_secret_size(records));
    }
    return true;
}

struct tls_records *tls_handshake_take_records(struct tls_handshake *handshake)
{
    struct tls_records settled;
    struct tls_records *records;

    ASSERT(handshake->progress == TLS_DONE && !handshake->is_spent); /* a second taker would repeat nonces */
    handshake->is_spent = true;
    settled = (struct tls_records){
        .lanes[TLS_IN].sequence = handshake->record_counts[TLS_IN],
        .lanes[TLS_OUT].sequence = handshake->record_counts[TLS_OUT],
        .aead = negotiated_aead(handshake->ssl),
        .tls12 = SSL_version(handshake->ssl) == TLS1_2_VERSION,
        .is_client = !SSL_is_server(handshake->ssl),
        .fragment_code = SSL_SESSION_get_max_fragment_length(SSL_get_session(handshake->ssl)),
    };
    records = heap_alloc_zeroed(handshake->core->env->heap, tls_records_size(&settled));
    if (records)
        *records = settled;
    if (records && !take_secrets(handshake, records)) {
        tls_records_free(handshake->core, records);
        records = NULL;
    }
    if (!handshake->awaits_ticket) {
        SSL_free(handshake->ssl);
        handshake->ssl = NULL;
    }
    return records;
}
