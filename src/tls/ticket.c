#include "tls/ticket.h"

#include <openssl/core_names.h>

#include "base/reader.h"
#include "tls/handshake.h"

#define KEY_NAME_SIZE 16
#define KEY_SIZE      32
#define MAX_NOTE_SIZE (sizeof(struct instant) + sizeof(struct tls_peer))

#define SESSION_CERTIFICATE_TAG (V_ASN1_CONTEXT_SPECIFIC | 3)
#define ASN1_OBJECT_ERROR       0x80

/* What OpenSSL wants to hear from `choose_key`. */
enum key_choice {
    KEY_ERROR = -1,
    KEY_NONE = 0,
    KEY_CHOSEN = 1,
};

union ticket_key {
    struct {
        uint8_t name[KEY_NAME_SIZE];
        uint8_t cipher[KEY_SIZE];
        uint8_t hmac[KEY_SIZE];
    };
    uint32_t words[TLS_TICKET_KEY_WORDS];
};

_Static_assert(sizeof(union ticket_key) == TLS_TICKET_KEY_WORDS * sizeof(uint32_t), "a slot holds a whole key");

void tls_ticket_keys_rotate(struct tls_ticket_keys *keys, struct random *random)
{
    uint32_t generation = atomic_load(&keys->newest) + 1;
    struct tls_ticket_slot *slot = &keys->slots[generation % TLS_TICKET_KEY_COUNT];

    atomic_store(&slot->generation, 0);
    for (size_t i = 0; i < TLS_TICKET_KEY_WORDS; i++)
        atomic_store(&slot->words[i], random_u32(random));
    atomic_store(&slot->generation, generation);
    atomic_store(&keys->newest, generation);
}

/* False if the key is gone, or went while it was being copied. */
static bool copy_key(struct tls_ticket_keys *keys, uint32_t generation, union ticket_key *out)
{
    struct tls_ticket_slot *slot = &keys->slots[generation % TLS_TICKET_KEY_COUNT];

    for (size_t i = 0; i < TLS_TICKET_KEY_WORDS; i++)
        out->words[i] = atomic_load(&slot->words[i]);
    return generation != 0 && atomic_load(&slot->generation) == generation;
}

void tls_ticket_keys_inherit(struct tls_ticket_keys *keys, struct tls_ticket_keys *from)
{
    uint32_t newest = atomic_load(&from->newest);
    union ticket_key key;

    for (uint32_t age = 0; age < TLS_TICKET_KEY_COUNT; age++) {
        struct tls_ticket_slot *slot = &keys->slots[(newest - age) % TLS_TICKET_KEY_COUNT];

        if (!copy_key(from, newest - age, &key))
            continue;
        for (size_t i = 0; i < TLS_TICKET_KEY_WORDS; i++)
            atomic_store(&slot->words[i], key.words[i]);
        atomic_store(&slot->generation, newest - age);
    }
    atomic_store(&keys->newest, newest);
    wipe(&key, sizeof key);
}

/* A NULL `name` asks for the newest. */
static bool find_key(struct tls_ticket_keys *keys, const uint8_t *name, union ticket_key *out)
{
    uint32_t newest = atomic_load(&keys->newest);

    for (uint32_t age = 0; age < TLS_TICKET_KEY_COUNT; age++) {
        if (copy_key(keys, newest - age, out) && (!name || memcmp(name, out->name, KEY_NAME_SIZE) == 0))
            return true;
    }
    return false;
}

static int choose_key(SSL *ssl, uint8_t *name, uint8_t *iv, EVP_CIPHER_CTX *cipher, EVP_MAC_CTX *hmac, int sealing)
{
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", sizeof "SHA256" - 1),
        OSSL_PARAM_END,
    };
    struct tls_core *core = tls_handshake_of(ssl)->core;
    enum key_choice choice = KEY_NONE;
    union ticket_key key;

    if (find_key(&core->server->ticket_keys, sealing ? NULL : name, &key)) {
        if (sealing) {
            memcpy(name, key.name, KEY_NAME_SIZE);
            random_fill(core->env->random, iv, EVP_MAX_IV_LENGTH);
        }
        choice = KEY_ERROR;
        if (EVP_CipherInit_ex2(cipher, core->ticket_cipher, key.cipher, iv, sealing, NULL) == 1 &&
            EVP_MAC_init(hmac, key.hmac, KEY_SIZE, parameters) == 1)
            choice = KEY_CHOSEN;
    }
    wipe(&key, sizeof key);
    return choice;
}

/* A ticket carries a note of ours: until when it may be used, and by whom. */
static void write_note(struct writer *out, struct instant deadline, const struct tls_peer *peer)
{
    write_le64(out, deadline.us);
    write_le64(out, (uint64_t)peer->valid_from_s);
    write_le64(out, (uint64_t)peer->valid_until_s);
    write_u8(out, peer->chain.is_named_by_uri);
    write_u8(out, peer->chain.length);
    for (size_t i = 0; i < peer->chain.length; i++) {
        write_le32(out, peer->chain.ids[i].issuer);
        write_le64(out, peer->chain.ids[i].serial);
        write_le64(out, peer->chain.keys[i]);
    }
    write_u8(out, peer->name_size);
    write_bytes(out, BYTES(peer->name, peer->name_size));
}

static bool read_note(SSL_SESSION *session, struct instant *deadline, struct tls_peer *peer)
{
    struct reader in;
    size_t size;
    void *note;

    SSL_SESSION_get0_ticket_appdata(session, &note, &size);
    in = reader_of(BYTES(note, size));
    deadline->us = read_le64(&in);
    peer->valid_from_s = (int64_t)read_le64(&in);
    peer->valid_until_s = (int64_t)read_le64(&in);
    peer->chain.is_named_by_uri = read_u8(&in);
    peer->chain.length = read_u8(&in);
    if (peer->chain.length > TLS_MAX_CHAIN_LENGTH)
        return false;
    for (size_t i = 0; i < peer->chain.length; i++) {
        peer->chain.ids[i].issuer = read_le32(&in);
        peer->chain.ids[i].serial = read_le64(&in);
        peer->chain.keys[i] = read_le64(&in);
    }
    peer->name_size = read_u8(&in);
    read_copy(&in, peer->name, peer->name_size);
    return reader_finished(&in);
}

bool tls_ticket_peer(SSL_SESSION *session, struct tls_peer *out)
{
    struct instant deadline;

    return read_note(session, &deadline, out);
}

/* Moves past the tag and the length of an element of DER. Returns its tag, or -1. */
static int read_element_head(const uint8_t **at, const uint8_t *end, long *size)
{
    int class;
    int tag;

    return ASN1_get_object(at, size, &tag, &class, end - *at) & ASN1_OBJECT_ERROR ? -1 : tag | class;
}

/* Takes the certificate out of an encoded session, in place. Returns what is left, or nothing. */
static struct bytes without_certificate(uint8_t *der, size_t der_size)
{
    const uint8_t *end = der + der_size;
    const uint8_t *at = der;
    const uint8_t *element;
    const uint8_t *body;
    uint8_t *out = der;
    long size;
    int tag;

    if (read_element_head(&at, end, &size) != V_ASN1_SEQUENCE)
        return NO_BYTES;
    body = at;
    do {
        element = at;
        tag = at < end ? read_element_head(&at, end, &size) : -1;
        if (tag < 0)
            return NO_BYTES;
        at += size;
    } while (tag != SESSION_CERTIFICATE_TAG);

    ASN1_put_object(&out, true, (int)((element - body) + (end - at)), V_ASN1_SEQUENCE, V_ASN1_UNIVERSAL);
    memmove(out, body, (size_t)(element - body));
    out += element - body;
    memmove(out, at, (size_t)(end - at));
    return BYTES(der, (size_t)(out - der) + (size_t)(end - at));
}

/* The note has all that we need, and the certificate would triple a ticket and be decoded again for each one that is
 * made or used. The only public way to drop it is to read the session back without it. False without memory. */
static bool forget_certificate(SSL_SESSION *session)
{
    uint8_t *der = NULL;
    int size = i2d_SSL_SESSION(session, &der);
    struct bytes rest;
    bool ok;

    if (size <= 0)
        return false;
    rest = without_certificate(der, (size_t)size);
    ok = rest.size == 0 || d2i_SSL_SESSION(&session, &rest.data, (long)rest.size);
    OPENSSL_clear_free(der, (size_t)size);
    return ok;
}

/* A resumed session passes its note on unchanged, so a client proves its key at least once a lifetime. */
static int prepare_ticket(SSL *ssl, void *argument)
{
    struct tls_core *core = argument;
    uint32_t lifetime_s = core->server->settings.ticket_lifetime_s;
    SSL_SESSION *session = SSL_get_session(ssl);
    uint8_t room[MAX_NOTE_SIZE];
    struct writer note = writer_of(room, sizeof room);

    SSL_SESSION_set_time_ex(session, (time_t)core->env->unix_time_s);
    SSL_SESSION_set_timeout(session, (long)lifetime_s);
    if (SSL_session_reused(ssl))
        return 1;
    write_note(&note, instant_plus_s(core->env->now, lifetime_s), &tls_handshake_of(ssl)->peer);
    return !note.failed && forget_certificate(session) &&
           SSL_SESSION_set1_ticket_appdata(session, note.data, note.size) == 1;
}

static bool may_resume(struct tls_handshake *handshake, SSL_SESSION *session)
{
    struct instant deadline;
    struct tls_peer peer;

    /* OpenSSL would hold the client to the record size of its first connection. */
    if (SSL_SESSION_get_max_fragment_length(session) != handshake->offer.fragment_code)
        return false;
    return read_note(session, &deadline, &peer) && !instant_reached(deadline, handshake->core->env->now) &&
           tls_peer_is_still_good(handshake->core, &peer);
}

/* A ticket that is no good leads to a full handshake. That admits a client whose certificate has been
 * renewed, and gives the others the exact reason. */
static SSL_TICKET_RETURN judge_ticket(SSL *ssl, SSL_SESSION *session, const uint8_t *name, size_t name_size,
                                      SSL_TICKET_STATUS status, void *argument)
{
    (void)name;
    (void)name_size;
    (void)argument;
    if (status != SSL_TICKET_SUCCESS || !may_resume(tls_handshake_of(ssl), session))
        return SSL_TICKET_RETURN_IGNORE_RENEW;

    /* Our clock has decided; the library's own must not. */
    SSL_SESSION_set_timeout(session, INT32_MAX);

    /* Clients of TLS 1.3 use a ticket once (RFC 8446 appendix C.4). */
    return SSL_version(ssl) == TLS1_3_VERSION ? SSL_TICKET_RETURN_USE_RENEW : SSL_TICKET_RETURN_USE;
}

bool tls_tickets_configure(struct tls_core *core)
{
    static const uint8_t purpose[] = "mqtt";
    SSL_CTX *context = core->setup.context;

    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    if (core->server->settings.ticket_lifetime_s == 0) {
        SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
        return SSL_CTX_set_num_tickets(context, 0) == 1;
    }
    /* OpenSSL encrypts, then authenticates, and works only with a cipher that pads. */
    if (!core->ticket_cipher)
        core->ticket_cipher = EVP_CIPHER_fetch(core->library.context, "AES-256-CBC", NULL);
    return core->ticket_cipher && SSL_CTX_set_num_tickets(context, 1) == 1 &&
           SSL_CTX_set_session_id_context(context, purpose, sizeof purpose - 1) == 1 &&
           SSL_CTX_set_tlsext_ticket_key_evp_cb(context, choose_key) == 1 &&
           SSL_CTX_set_session_ticket_cb(context, prepare_ticket, judge_ticket, core) == 1;
}
