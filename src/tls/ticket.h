/* Session tickets. The server keeps nothing for them but two random keys: the one that seals new
 * tickets, and the one before it. One core replaces keys while all cores use them, and none waits.
 */
#pragma once

#include <openssl/ssl.h>
#include <stdatomic.h>

#include "base/random.h"

#define TLS_TICKET_KEY_COUNT 2
#define TLS_TICKET_KEY_WORDS 20

struct tls_core;
struct tls_peer;

struct tls_ticket_slot {
    _Atomic uint32_t generation; /* 0 while there is no whole key */
    _Atomic uint32_t words[TLS_TICKET_KEY_WORDS];
};

struct tls_ticket_keys {
    _Atomic uint32_t newest; /* generation n is in slot n % TLS_TICKET_KEY_COUNT */
    struct tls_ticket_slot slots[TLS_TICKET_KEY_COUNT];
};

/* Overwrites the older key with a new one. */
void tls_ticket_keys_rotate(struct tls_ticket_keys *keys, struct random *random);

/* `keys` is zeroed, and no core uses it yet. */
void tls_ticket_keys_inherit(struct tls_ticket_keys *keys, struct tls_ticket_keys *from);

/* Sets up the core's context to issue and accept tickets, or not to. False without memory. */
MUST_USE bool tls_tickets_configure(struct tls_core *core);

/* The client that a resumed session was first made for. */
MUST_USE bool tls_ticket_peer(SSL_SESSION *session, struct tls_peer *out);
