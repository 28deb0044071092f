/* Mosquitto has any number of listeners, each with rules of its own. KeelMQ has four ports, and three namespaces of
 * clients that the ports share. A listener is carried over if its port is free and its namespace means the same. */
#include "image/mosquitto_model.h"

/* What a listener would become. */
struct claim {
    enum port_kind port;
    struct clientele *clientele;
    struct clientele meaning;
};

static bool is_tls(const struct listener *listener)
{
    return listener->slots[SLOT_CERT] || listener->slots[SLOT_KEY];
}

static bool admits_anonymous(const struct listener *listener)
{
    const struct setting *setting = listener->slots[SLOT_ANONYMOUS];

    return setting ? setting_is_on(setting) : listener->is_implied && !listener->slots[SLOT_PASSWORDS];
}

enum reach listener_reach(const struct listener *listener)
{
    const struct setting *bind = listener->slots[SLOT_BIND];
    struct bytes place = bind ? bind->value : NO_BYTES;

    if (listener->is_implied || word_is(place, "localhost") || word_is(place, "::1") || word_is(place, "lo") ||
        bytes_start_with(place, BYTES_OF("127.")))
        return REACH_LOOPBACK;
    return !bind || word_is(place, "0.0.0.0") || word_is(place, "::") ? REACH_ALL : REACH_ONE_NETWORK;
}

/* These return NULL, or why the listener cannot be carried over. */

static const char *claim_certificates(struct importer *importer, const struct listener *listener, struct claim *claim)
{
    const struct setting *const *slots = listener->slots;
    bool is_named = setting_is_on(slots[SLOT_USE_IDENTITY]) || setting_is_on(slots[SLOT_USE_SUBJECT]);

    claim->clientele = &importer->certificates;
    claim->meaning = (struct clientele){listener, .acl = slots[SLOT_ACL], .is_nameless = !is_named};
    if (!slots[SLOT_CA_FILE] && !slots[SLOT_CA_FOLDER])
        return "it requires a certificate, and names no CA";
    if (is_named && !setting_is_on(slots[SLOT_USE_IDENTITY]) && slots[SLOT_ACL])
        return "its rules know clients by their whole subject, and KeelMQ knows them by their common name";
    if (!is_named && !admits_anonymous(listener))
        return "it requires both a certificate and a password, and KeelMQ asks for one of them. "
               "To go by the certificate, add use_identity_as_username true";
    return NULL;
}

static const char *make_claim(struct importer *importer, const struct listener *listener, struct claim *claim)
{
    const struct setting *const *slots = listener->slots;
    bool is_websocket = slots[SLOT_PROTOCOL] && bytes_start_with(slots[SLOT_PROTOCOL]->value, BYTES_OF("websockets"));

    claim->port = (is_tls(listener) ? PORT_TLS : PORT_PLAIN) + is_websocket;
    claim->clientele = slots[SLOT_PASSWORDS] ? &importer->logins : &importer->anonymous;
    claim->meaning = (struct clientele){listener, slots[SLOT_PASSWORDS], slots[SLOT_ACL], !slots[SLOT_PASSWORDS]};

    if (listener->port == 0)
        return "KeelMQ has no Unix sockets";
    if (slots[SLOT_PROTOCOL] && !is_websocket && !bytes_start_with(slots[SLOT_PROTOCOL]->value, BYTES_OF("mqtt")))
        return "its protocol is neither mqtt nor websockets";
    if (slots[SLOT_CONNECTIONS] && slots[SLOT_CONNECTIONS]->number == 0)
        return "it takes no connections";
    if (is_tls(listener) && !(slots[SLOT_CERT] && slots[SLOT_KEY]))
        return "it needs both certfile and keyfile";
    if (is_tls(listener) && setting_is_on(slots[SLOT_REQUIRE_CERT]))
        return claim_certificates(importer, listener, claim);
    if (setting_is_on(slots[SLOT_USE_IDENTITY]) || setting_is_on(slots[SLOT_USE_SUBJECT]))
        return "it names clients by certificates that it does not ask for, so Mosquitto admitted nobody";
    if (slots[SLOT_PASSWORDS])
        return NULL;
    if (!admits_anonymous(listener))
        return "it has no password_file and allows nobody anonymous, so Mosquitto admitted nobody";
    return is_tls(listener) ? "KeelMQ has no anonymous clients over TLS. Give it a password_file" : NULL;
}

static bool trust_the_same(const struct listener *a, const struct listener *b)
{
    return settings_agree(a->slots[SLOT_CA_FILE], b->slots[SLOT_CA_FILE]) &&
           settings_agree(a->slots[SLOT_CA_FOLDER], b->slots[SLOT_CA_FOLDER]) &&
           settings_agree(a->slots[SLOT_CRL], b->slots[SLOT_CRL]);
}

/* Also sets the listener that is in the way. */
static const char *find_conflict(struct importer *importer, const struct claim *claim, const struct listener **other)
{
    const struct clientele *held = claim->clientele;
    const struct listener *listener = claim->meaning.listener;
    const struct listener *plain = importer->ports[PORT_PLAIN] ?: importer->ports[PORT_WEBSOCKET];

    *other = importer->ports[claim->port];
    if (*other)
        return "KeelMQ has one port of this kind";
    for (enum port_kind kind = 0; kind < PORT_KINDS; kind++) {
        *other = importer->ports[kind];
        if (*other && (*other)->port == listener->port)
            return "KeelMQ has one listener on a port";
    }

    *other = plain;
    if (claim->port >= PORT_PLAIN && plain &&
        (!plain->slots[SLOT_PASSWORDS] != !listener->slots[SLOT_PASSWORDS] ||
         listener_reach(plain) != listener_reach(listener)))
        return "KeelMQ's ports without TLS admit the same clients from the same networks";

    /* Each TLS port takes the clients of both, so a bound one must bring none that the other did not take. */
    *other = importer->ports[PORT_TLS] ?: importer->ports[PORT_SECURE_WEBSOCKET];
    if (is_tls(listener) && *other && listener_reach(listener) > listener_reach(*other) &&
        (held == &importer->logins ? !importer->has_tls_logins : !held->listener))
        return "it was bound to an address, and KeelMQ would let its clients in at both ports, from anywhere";

    *other = held->listener;
    if (*other && (!settings_agree(held->passwords, claim->meaning.passwords) ||
                   !settings_agree(held->acl, claim->meaning.acl) || held->is_nameless != claim->meaning.is_nameless ||
                   (held == &importer->certificates && !trust_the_same(*other, listener))))
        return "in KeelMQ, clients of one kind have the same credentials and rules on every port";
    return NULL;
}

static bool meets_obstacle(struct importer *importer, const struct listener *listener)
{
    const struct setting *const *slots = listener->slots;
    const struct setting *obstacle = slots[SLOT_OBSTACLE] ?: slots[SLOT_GUARD] ?: slots[SLOT_COMMON_GUARD];

    if (obstacle)
        import_note(importer, obstacle->place,
                    "%s: %s. So the listener on port %u is left out, unless you remove this line.", obstacle->name,
                    obstacle->reason, listener->port);
    return obstacle != NULL;
}

/* What a listener that is carried over does differently. */
static void note_differences(struct importer *importer, const struct listener *listener, const struct claim *claim)
{
    const struct setting *const *slots = listener->slots;
    const struct listener *first = importer->ports[PORT_TLS] ?: importer->ports[PORT_SECURE_WEBSOCKET];
    bool uses_certificates = claim->clientele == &importer->certificates;

    if (claim->clientele == &importer->logins && admits_anonymous(listener))
        import_note(
            importer, slots[SLOT_ANONYMOUS]->place,
            "allow_anonymous: a port of KeelMQ takes logins or anonymous clients, not both. Port %u takes logins.",
            listener->port);
    if (uses_certificates && claim->meaning.is_nameless && slots[SLOT_PASSWORDS])
        import_note(importer, slots[SLOT_PASSWORDS]->place,
                    "password_file: on port %u, a client with a certificate gets an anonymous one's topics, "
                    "whatever its login.",
                    listener->port);
    if (!is_tls(listener))
        return;
    if (listener_reach(listener) != REACH_ALL)
        import_note(importer, listener->place, "port %u: KeelMQ's TLS ports listen on every address.", listener->port);
    if (!settings_agree(slots[SLOT_CERT], first->slots[SLOT_CERT]))
        import_note(importer, slots[SLOT_CERT]->place, "certfile: both TLS ports show the certificate of port %u.",
                    first->port);
    if (!uses_certificates && slots[SLOT_CA_FILE])
        import_note(importer, slots[SLOT_CA_FILE]->place,
                    "cafile: port %u asked for no certificates, so this CA admits nobody there. "
                    "If it holds the server's intermediates, add it to tls.cert.",
                    listener->port);
}

static void map_listener(struct importer *importer, struct listener *listener)
{
    struct claim claim;
    const struct listener *other;
    const char *reason;

    if (meets_obstacle(importer, listener))
        return;
    reason = make_claim(importer, listener, &claim);
    if (reason) {
        import_note(importer, listener->place, "the listener on port %u is left out: %s.", listener->port, reason);
        return;
    }
    reason = find_conflict(importer, &claim, &other);
    if (reason) {
        import_note(importer, listener->place, "the listener on port %u is left out for that on %u: %s.",
                    listener->port, other->port, reason);
        return;
    }

    importer->ports[claim.port] = listener;
    importer->has_tls_logins |= is_tls(listener) && claim.clientele == &importer->logins;
    if (!claim.clientele->listener)
        *claim.clientele = claim.meaning;
    importer->result.listeners++;
    note_differences(importer, listener, &claim);
}

/* Where two conflict, the one that more clients could reach stays; then the one with TLS; then MQTT before WebSocket.
 */
static unsigned rank_of(const struct listener *listener)
{
    const struct setting *protocol = listener->slots[SLOT_PROTOCOL];

    return 4 * listener_reach(listener) + 2 * !is_tls(listener) + (protocol && !word_is(protocol->value, "mqtt"));
}

void mosquitto_map_listeners(struct importer *importer)
{
    for (unsigned rank = 0; rank < 4 * (REACH_LOOPBACK + 1); rank++) {
        for (struct listener *listener = importer->listeners; listener; listener = listener->next) {
            if (rank_of(listener) == rank)
                map_listener(importer, listener);
        }
    }
}
