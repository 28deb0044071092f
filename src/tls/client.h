/* The client's side of TLS. It does no I/O, and no type of the library behind it shows here.
 *
 * `tls_client_connect` writes the ClientHello. From there on it goes as for a server (tls.h):
 * `tls_handshake_feed` until TLS_DONE, `tls_handshake_take_records`, then `tls_read` and `tls_write`.
 *
 * In TLS 1.3 a server judges the client's certificate after the client's handshake is done. So a refusal comes out
 * of `tls_read`, as TLS_FAILURE_PEER_ALERT.
 */
#pragma once

#include "tls/tls.h"

/* Nothing here is borrowed. */
struct tls_client_settings {
    struct bytes server_name; /* a DNS name or an IP address, which the server's certificate must have */
    const struct bytes *cas;  /* DER. Each is an anchor, whether it is a root or not. */
    size_t ca_count;
    struct tls_credential credential; /* optional */
    bool allow_tls12;
    bool refuse_tls13;
    bool ignores_dates; /* of the server's chain */
    const char *groups; /* such as "X25519:P-256". NULL offers ML-KEM first. */
};

struct tls_client; /* how one core reaches one server */
struct tls_ticket; /* lets a later connection of the same client resume */

/* For a program with no server: a core that is good for clients only. NULL without memory. */
struct tls_core *tls_core_create_for_clients(struct env *env);

/* NULL on failure, with the reason in `error`. The core outlives the client, and that its handshakes. */
struct tls_client *tls_client_create(struct tls_core *core, const struct tls_client_settings *settings,
                                     struct writer *error);
void tls_client_destroy(struct tls_client *client);

/* Replaces the credential, for the handshakes that start from now on. Its key is of the same type as before. */
MUST_USE bool tls_client_present(struct tls_client *client, const struct tls_credential *credential);

/* `ticket` may be NULL, and is not used up. NULL without memory. */
struct tls_handshake *tls_client_connect(struct tls_client *client, const struct tls_ticket *ticket,
                                         struct tls_sink *sink);

/* After TLS_DONE, and before the records are taken. */
bool tls_client_has_resumed(const struct tls_handshake *handshake);

/* Tickets come after the handshake, and only the library can read them. To get one, call `tls_client_await_ticket`
 * before taking the records, and keep the handshake. Then show it all that arrives, in order and before `tls_read`
 * opens it in place, until `tls_client_find_ticket` returns one or application data has come. */
void tls_client_await_ticket(struct tls_handshake *handshake);
struct tls_ticket *tls_client_find_ticket(struct tls_handshake *handshake, struct bytes input);
void tls_ticket_free(struct tls_ticket *ticket);

/* The alerts that a person can act on (RFC 8446 section 6). */
enum tls_alert {
    TLS_ALERT_HANDSHAKE_FAILURE = 40,
    TLS_ALERT_BAD_CERTIFICATE = 42,
    TLS_ALERT_CERTIFICATE_REVOKED = 44,
    TLS_ALERT_CERTIFICATE_EXPIRED = 45,
    TLS_ALERT_UNKNOWN_CA = 48,
    TLS_ALERT_DECRYPT_ERROR = 51,
    TLS_ALERT_CERTIFICATE_REQUIRED = 116,
};

/* After `tls_read` has found TLS_FAILURE_PEER_ALERT. An alert is its level, then this. */
static inline uint8_t tls_record_alert(const struct tls_record *record)
{
    return record->plaintext[1];
}

const char *tls_alert_text(uint8_t alert);
