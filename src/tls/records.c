/* The record layer of an established connection: RFC 8446 section 5, and RFC 5246 section 6.2.3.3. */
#include "base/reader.h"
#include "tls/core.h"

#define HEADER_SIZE           5
#define LEGACY_VERSION        0x0303
#define MAX_PLAINTEXT_SIZE    (16 * KIB)
#define FRAGMENT_UNIT         ((size_t)256) /* max_fragment_length's code n stands for 256 << n bytes */
#define TLS12_ASSOCIATED_SIZE 13

#define MAX_RECORDS_WITHOUT_DATA 32

#define NEW_SESSION_TICKET    4
#define HANDSHAKE_LENGTH_SIZE 3

/* RFC 8446 section 5.5 allows AES-GCM 2^24.5 full records under one key. TLS 1.2 cannot change its key,
 * so its connections get longer, and then end. */
#define RECORDS_PER_KEY       (UINT64_C(1) << 24)
#define TLS12_RECORDS_PER_KEY (UINT64_C(1) << 32)
#define LAST_SEQUENCE         ((UINT64_C(1) << TLS_SEQUENCE_BITS) - 1)

enum content_type {
    CONTENT_NONE = 0,
    CONTENT_ALERT = 21,
    CONTENT_HANDSHAKE = 22,
    CONTENT_DATA = 23,
};

enum alert_level {
    LEVEL_WARNING = 1,
    LEVEL_FATAL = 2,
};

enum alert {
    ALERT_CLOSE_NOTIFY = 0,
    ALERT_UNEXPECTED_MESSAGE = 10,
    ALERT_BAD_RECORD_MAC = 20,
    ALERT_RECORD_OVERFLOW = 22,
    ALERT_ILLEGAL_PARAMETER = 47,
    ALERT_DECODE_ERROR = 50,
    ALERT_INTERNAL_ERROR = 80,
    ALERT_USER_CANCELED = 90,
    ALERT_NO_RENEGOTIATION = 100,
};

/* Its type, its length in three bytes, and whether the other side is asked to update too. */
static const uint8_t key_update[] = {24, 0, 0, 1, false};

#define KEY_UPDATE_HEADER_SIZE (sizeof key_update - 1)

/* In TLS 1.2, AES-GCM sends the end of its nonce before the ciphertext (RFC 5288 section 3). */
static size_t explicit_nonce_size(const struct tls_records *records)
{
    return records->tls12 && records->aead != TLS_CHACHA20_POLY1305 ? sizeof(uint64_t) : 0;
}

static void make_nonce(uint8_t nonce[AEAD_NONCE_SIZE], const struct tls_key *key, uint64_t number)
{
    size_t fixed = AEAD_NONCE_SIZE - sizeof number;

    memcpy(nonce, key->iv, fixed);
    store_be64(nonce + fixed, load_be64(key->iv + fixed) ^ number);
}

static struct bytes associated_data(const struct tls_records *records, enum tls_direction direction,
                                    const uint8_t *header, size_t text_size, uint8_t room[TLS12_ASSOCIATED_SIZE])
{
    struct writer out = writer_of(room, TLS12_ASSOCIATED_SIZE);

    if (!records->tls12)
        return BYTES(header, HEADER_SIZE);
    write_be64(&out, records->lanes[direction].sequence);
    write_bytes(&out, BYTES(header, HEADER_SIZE - sizeof(uint16_t)));
    write_be16(&out, (uint16_t)text_size);
    return writer_bytes(&out);
}

static enum tls_progress refuse(struct tls_records *records, struct tls_record *record, enum alert alert)
{
    records->alert = alert;
    record->failure = alert == ALERT_INTERNAL_ERROR ? TLS_FAILURE_NO_MEMORY : TLS_FAILURE_BAD_RECORD;
    record->plaintext_size = 0;
    return TLS_FAILED;
}

static enum tls_progress take_alert(struct tls_records *records, struct tls_record *record, struct bytes content)
{
    struct reader in = reader_of(content);
    uint8_t level = read_u8(&in);
    uint8_t alert = read_u8(&in);

    if (!reader_finished(&in))
        return refuse(records, record, ALERT_DECODE_ERROR);
    if (alert == ALERT_CLOSE_NOTIFY)
        return TLS_CLOSED;
    if (records->tls12 ? level == LEVEL_WARNING : alert == ALERT_USER_CANCELED) /* RFC 8446 section 6 */
        return TLS_DONE;
    records->write_closed = true;
    record->failure = TLS_FAILURE_PEER_ALERT;
    return TLS_FAILED;
}

static struct tls_passing_ticket *passing_ticket(struct tls_records *records)
{
    return (struct tls_passing_ticket *)tls_secret(records, TLS_DIRECTION_COUNT);
}

static bool is_inside_ticket(struct tls_records *records)
{
    return records->is_client &&
           (passing_ticket(records)->length_bytes_left > 0 || passing_ticket(records)->bytes_left > 0);
}

static void skip_tickets(struct tls_records *records, struct reader *in)
{
    struct tls_passing_ticket *ticket = passing_ticket(records);

    while (in->left > 0 && (is_inside_ticket(records) || *in->next == NEW_SESSION_TICKET)) {
        if (ticket->length_bytes_left > 0) {
            ticket->length_bytes_left--;
            ticket->bytes_left = ticket->bytes_left << 8 | read_u8(in);
        } else if (ticket->bytes_left > 0) {
            ticket->bytes_left -= (uint32_t)read_bytes(in, MIN(in->left, (size_t)ticket->bytes_left)).size;
        } else {
            read_skip(in, 1);
            ticket->length_bytes_left = HANDSHAKE_LENGTH_SIZE;
        }
    }
}

/* KeyUpdate is the only handshake message that may still come, apart from a server's tickets (RFC 8446 section 4.6). */
static enum tls_progress take_handshake(struct tls_core *core, struct tls_records *records, struct tls_record *record,
                                        struct bytes content)
{
    struct reader in = reader_of(content);
    uint8_t requested;

    if (records->tls12)
        return refuse(records, record, ALERT_NO_RENEGOTIATION);
    if (content.size == 0)
        return refuse(records, record, ALERT_UNEXPECTED_MESSAGE);
    if (records->is_client && records->update_bytes_seen == 0)
        skip_tickets(records, &in);
    for (; in.left > 0 && records->update_bytes_seen < KEY_UPDATE_HEADER_SIZE; records->update_bytes_seen++) {
        if (read_u8(&in) != key_update[records->update_bytes_seen])
            return refuse(records, record, records->update_bytes_seen ? ALERT_DECODE_ERROR : ALERT_UNEXPECTED_MESSAGE);
    }
    if (in.left == 0)
        return TLS_DONE;

    requested = read_u8(&in);
    if (in.left > 0) /* section 5.1: a change of keys ends its record */
        return refuse(records, record, ALERT_UNEXPECTED_MESSAGE);
    if (requested > 1)
        return refuse(records, record, ALERT_ILLEGAL_PARAMETER);
    if (!tls_keys_update(&core->keys, records, TLS_IN))
        return refuse(records, record, ALERT_INTERNAL_ERROR);
    records->update_bytes_seen = 0;
    records->update_requested |= requested;
    return TLS_DONE;
}

static enum tls_progress take_content(struct tls_core *core, struct tls_records *records, struct tls_record *record,
                                      uint8_t type, struct bytes content)
{
    if ((records->update_bytes_seen > 0 || is_inside_ticket(records)) &&
        type != CONTENT_HANDSHAKE) /* RFC 8446 section 5.1 */
        return refuse(records, record, ALERT_UNEXPECTED_MESSAGE);
    if (LIKELY(type == CONTENT_DATA && content.size > 0)) {
        records->records_without_data = 0;
        record->plaintext_size = content.size;
        return TLS_DONE;
    }
    if (++records->records_without_data > MAX_RECORDS_WITHOUT_DATA)
        return refuse(records, record, ALERT_UNEXPECTED_MESSAGE);

    switch (type) {
    case CONTENT_DATA:
        return TLS_DONE;
    case CONTENT_ALERT:
        return take_alert(records, record, content);
    case CONTENT_HANDSHAKE:
        return take_handshake(core, records, record, content);
    default:
        return refuse(records, record, ALERT_UNEXPECTED_MESSAGE);
    }
}

/* RFC 8446 section 5.4: the true type is the last byte that is not zero. */
static uint8_t strip_padding(struct bytes *content)
{
    while (content->size > 0) {
        uint8_t last = content->data[--content->size];

        if (last != 0)
            return last;
    }
    return CONTENT_NONE;
}

/* The whole record is at `header`, and its size has been checked. */
static enum tls_progress open_record(struct tls_core *core, struct tls_records *records, uint8_t *header,
                                     struct tls_record *record)
{
    const struct tls_key *key = tls_keys_borrow(&core->keys, records, TLS_IN);
    struct tls_lane *lane = &records->lanes[TLS_IN];
    size_t explicit_size = explicit_nonce_size(records);
    uint8_t *text = header + HEADER_SIZE + explicit_size;
    struct bytes content = BYTES(text, record->size - HEADER_SIZE - explicit_size - AEAD_TAG_SIZE);
    uint8_t room[TLS12_ASSOCIATED_SIZE];
    uint8_t nonce[AEAD_NONCE_SIZE];
    uint8_t type;

    if (!key)
        return refuse(records, record, ALERT_INTERNAL_ERROR);
    make_nonce(nonce, key, explicit_size > 0 ? load_be64(header + HEADER_SIZE) : lane->sequence);
    if (!aead_open(key->context, nonce, associated_data(records, TLS_IN, header, content.size, room), text,
                   content.size))
        return refuse(records, record, ALERT_BAD_RECORD_MAC);
    lane->sequence++;
    record->plaintext = text;
    type = records->tls12 ? header[0] : strip_padding(&content);
    return take_content(core, records, record, type, content);
}

static bool type_is_expected(const struct tls_records *records, uint8_t type)
{
    return type == CONTENT_DATA || (records->tls12 && (type == CONTENT_ALERT || type == CONTENT_HANDSHAKE));
}

enum tls_progress tls_read(struct tls_core *core, struct tls_records *records, uint8_t *data, size_t size,
                           struct tls_record *record)
{
    struct reader in = reader_of(BYTES(data, size));
    size_t overhead = explicit_nonce_size(records) + AEAD_TAG_SIZE;
    size_t max_text_size = records->tls12 ? MAX_PLAINTEXT_SIZE : MAX_PLAINTEXT_SIZE + 1;
    uint8_t type = read_u8(&in);
    size_t length;

    read_skip(&in, sizeof(uint16_t)); /* the version is authenticated, and means nothing */
    length = read_be16(&in);
    *record = (struct tls_record){.size = HEADER_SIZE + length};

    if (records->alert != ALERT_CLOSE_NOTIFY)
        return refuse(records, record, records->alert);
    if (in.failed)
        return TLS_NEED_MORE;
    if (!type_is_expected(records, type) || records->lanes[TLS_IN].sequence == LAST_SEQUENCE)
        return refuse(records, record, ALERT_UNEXPECTED_MESSAGE);
    if (length > max_text_size + overhead)
        return refuse(records, record, ALERT_RECORD_OVERFLOW);
    if (length < overhead)
        return refuse(records, record, ALERT_BAD_RECORD_MAC);
    if (in.left < length)
        return TLS_NEED_MORE;
    return open_record(core, records, data, record);
}

static bool seal_record(struct tls_core *core, struct tls_records *records, enum content_type type,
                        struct bytes content, struct tls_sink *sink)
{
    const struct tls_key *key = tls_keys_borrow(&core->keys, records, TLS_OUT);
    struct tls_lane *lane = &records->lanes[TLS_OUT];
    size_t explicit_size = explicit_nonce_size(records);
    size_t text_size = records->tls12 ? content.size : content.size + 1;
    size_t size = HEADER_SIZE + explicit_size + text_size + AEAD_TAG_SIZE;
    uint8_t *header = key ? sink->extend(sink, size) : NULL;
    struct writer out = writer_of(header, size);
    uint8_t room[TLS12_ASSOCIATED_SIZE];
    uint8_t nonce[AEAD_NONCE_SIZE];

    if (!header)
        return false;
    write_u8(&out, records->tls12 ? type : CONTENT_DATA);
    write_be16(&out, LEGACY_VERSION);
    write_be16(&out, (uint16_t)(size - HEADER_SIZE));
    if (explicit_size > 0)
        write_be64(&out, lane->sequence);
    write_bytes(&out, content);
    if (!records->tls12)
        write_u8(&out, type);

    make_nonce(nonce, key, lane->sequence);
    if (!aead_seal(key->context, nonce, associated_data(records, TLS_OUT, header, text_size, room),
                   header + HEADER_SIZE + explicit_size, text_size)) {
        wipe(header, size); /* the sink may yet send it */
        return false;
    }
    lane->sequence++;
    return true;
}

/* Requests that come while nothing else was sent share one answer (RFC 8446 section 4.6.3), so a peer
 * cannot make us send more KeyUpdates than other records. */
static bool update_is_due(const struct tls_records *records, bool has_data)
{
    uint64_t sent = records->lanes[TLS_OUT].sequence;

    return !records->tls12 && (sent >= RECORDS_PER_KEY || (records->update_requested && (has_data || sent > 0)));
}

static bool update_if_due(struct tls_core *core, struct tls_records *records, bool has_data, struct tls_sink *sink)
{
    if (LIKELY(!update_is_due(records, has_data)))
        return true;
    records->update_requested = false;
    return seal_record(core, records, CONTENT_HANDSHAKE, BYTES(key_update, sizeof key_update), sink) &&
           tls_keys_update(&core->keys, records, TLS_OUT);
}

/* Clients disagree on whether TLS 1.3's type byte counts towards max_fragment_length, so it does here. */
static size_t max_content_size(const struct tls_records *records)
{
    if (records->fragment_code == 0)
        return MAX_PLAINTEXT_SIZE;
    return (FRAGMENT_UNIT << records->fragment_code) - (records->tls12 ? 0 : 1);
}

bool tls_write(struct tls_core *core, struct tls_records *records, struct bytes plaintext, struct tls_sink *sink)
{
    size_t limit = max_content_size(records);

    do {
        struct bytes piece = bytes_first(plaintext, limit);

        if (records->write_closed || records->lanes[TLS_OUT].sequence >= TLS12_RECORDS_PER_KEY)
            return false;
        if (!update_if_due(core, records, piece.size > 0, sink) ||
            (piece.size > 0 && !seal_record(core, records, CONTENT_DATA, piece, sink))) {
            records->write_closed = true;
            return false;
        }
        plaintext = bytes_after(plaintext, limit);
    } while (plaintext.size > 0);
    return true;
}

void tls_write_close(struct tls_core *core, struct tls_records *records, struct tls_sink *sink)
{
    const uint8_t alert[] = {records->alert == ALERT_CLOSE_NOTIFY ? LEVEL_WARNING : LEVEL_FATAL, records->alert};

    if (!records->write_closed)
        seal_record(core, records, CONTENT_ALERT, BYTES(alert, sizeof alert), sink);
    records->write_closed = true;
}

void tls_records_free(struct tls_core *core, struct tls_records *records)
{
    if (!records)
        return;
    tls_keys_forget(&core->keys, records);
    heap_free(core->env->heap, records);
}
