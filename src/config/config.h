/* The configuration, as the broker reads it. Members are named as their TOML keys are.
 *
 * It is decoded from a blob, points into that blob, and never changes; all cores share it. Every
 * value is within its bounds and every default is filled in, so readers check nothing.
 */
#pragma once

#include "base/address.h"
#include "base/heap.h"
#include "base/identity.h"
#include "base/log.h"

#define CONFIG_FINGERPRINT_SIZE 32

#define CONFIG_LIST(type)  \
    {                      \
        const type *items; \
        size_t count;      \
    }

struct bytes_list CONFIG_LIST(struct bytes);
struct prefix_list CONFIG_LIST(struct prefix);
struct address_list CONFIG_LIST(struct address);

enum network_mode {
    NETWORK_AUTO,
    NETWORK_DHCP,
    NETWORK_STATIC,
};

struct config_network {
    enum network_mode mode;
    struct prefix address; /* the address is none if unset, here and below */
    struct address gateway;
    uint32_t dhcp_timeout_s;
    uint32_t mtu; /* 0: what DHCP or the device says, or else 1500 */
    bool ipv6;    /* link-local, and SLAAC unless address6 is set */
    struct prefix address6;
    struct address gateway6;
    struct address_list dns_servers; /* if there are none, DHCP's */
};

enum identity_source {
    IDENTITY_FROM_CN,
    IDENTITY_FROM_SAN_URI,
};

/* Certificates, keys and CRLs are DER. A chain starts with its leaf; a key is PKCS#8. */
struct config_tls {
    uint32_t port;
    struct bytes_list cert;
    struct bytes key;
    struct bytes_list second_cert; /* optional, with a key of another type */
    struct bytes second_key;
    struct bytes_list client_ca;
    struct bytes_list crl;
    bool refuse_stale_crl;
    enum identity_source identity;
    bool allow_tls12;
    bool password_login;        /* a client may bring no certificate, and log in */
    uint32_t ticket_lifetime_s; /* 0: no tickets */
};

enum plain_auth {
    PLAIN_AUTH_PASSWORD,
    PLAIN_AUTH_ANONYMOUS,
    PLAIN_AUTH_IP,
};

/* All but `enabled` and `port` also govern WebSocket without TLS. */
struct config_plain {
    bool enabled;
    uint32_t port;
    struct prefix_list allow_from;
    bool allow_any_address;
    enum plain_auth auth;
    bool persistent_sessions;
};

struct config_websocket {
    bool enabled;
    uint32_t port;
    bool secure_enabled;
    uint32_t secure_port;
};

/* Patterns of certificate names, in which '*' matches any run of characters. Others are devices. */
struct config_roles {
    struct bytes_list operators;
    struct bytes_list services;
};

struct config_user {
    struct bytes name;
    struct bytes password_hash; /* see crypto/password.h */
    enum role role;             /* over TLS: device or service */
};

/* The clients that a rule is for: "*", "role:device", "cert:PATTERN", "user:PATTERN", "ip:CIDR" or "anonymous". */
struct config_who {
    enum {
        WHO_EVERYONE,
        WHO_ROLE,
        WHO_REALM
    } kind;
    enum role role;
    enum realm realm;
    struct bytes pattern;  /* for certificates and logins */
    struct prefix network; /* for addresses */
    struct bytes text;     /* as it was written */
};

/* The lists hold topic filters, in which {id} and {client} may stand. */
struct config_acl_rule {
    struct config_who who;
    struct bytes_list publish;
    struct bytes_list subscribe;
    struct bytes_list deny;
};

struct config_user_list CONFIG_LIST(struct config_user);
struct config_acl_list CONFIG_LIST(struct config_acl_rule);

struct config_access {
    bool default_rules;     /* each role's own topics, beside the [[acl]] rules */
    bool accept_any_filter; /* every SUBSCRIBE succeeds, and only delivery is filtered */
};

enum queue_full_policy {
    QUEUE_FULL_DROP,   /* a full persistent session misses the message */
    QUEUE_FULL_REFUSE, /* the publish is refused instead */
};

/* For each client of a role. 0 means no limit. */
struct config_role_limits {
    uint32_t messages_per_s;
    uint32_t subscriptions;
    uint32_t retained; /* for each identity */
    uint32_t queue_messages;
    uint32_t queue_bytes;
    enum queue_full_policy queue_full; /* of the subscriber's role */
};

struct config_limits {
    uint32_t connections; /* 0: as many as memory holds */
    uint32_t max_packet_bytes;
    uint32_t topic_levels;
    uint32_t filters_per_packet;
    uint32_t user_properties;
    uint32_t receive_maximum;
    uint32_t topic_aliases;
    uint32_t max_keep_alive_s;     /* 0: whatever an MQTT 5 client asks for */
    uint32_t max_session_expiry_s; /* 0: no limit */
    uint32_t handshake_timeout_s;
    uint32_t connect_timeout_s;
    uint32_t handshakes_per_core;
    uint32_t handshakes_per_address; /* on each core */
    uint32_t login_failures;         /* from one address, before it is locked out */
    uint32_t login_lockout_s;
    struct config_role_limits role[ROLE_COUNT]; /* [limits.device] and so on */
};

enum durability {
    DURABILITY_SYNC,
    DURABILITY_ASYNC, /* acknowledgements do not wait for the disk */
};

/* 0 turns each of the three chores off. */
struct config_storage {
    enum durability durability;
    uint32_t backup_interval_s;
    uint32_t scrub_kib_per_s;
    uint32_t discard_mib_per_s;
};

struct config_telemetry {
    struct bytes_list filters;
    uint32_t max_age_s;    /* 0: no limit */
    uint32_t max_size_mib; /* 0: all of its region */
};

enum boot_entry {
    BOOT_LIVE,
    BOOT_INSTALL,
    BOOT_DIAGNOSTICS,
    BOOT_DIAG_SERVE,
};

struct config_boot {
    enum boot_entry default_entry; /* boot.default */
    bool development;
};

enum gpu_mode {
    GPU_OFF,
    GPU_AUTO,
    GPU_ON,
};

struct config_console {
    enum gpu_mode virtio_gpu;
    bool virtio_console;
    bool virtio_input;
    bool virtio_vsock;
};

enum registry_mode {
    REGISTRY_OPEN,
    REGISTRY_ALLOWLIST,
};

struct config_admin {
    struct bytes control_key; /* an Ed25519 public key's 32 bytes, or empty */
    uint32_t signature_window_s;
    uint32_t rollback_s;
};

struct config_metrics {
    bool enabled;
    uint32_t port;
    struct prefix_list allow_from;
};

/* Where datagrams go. It is off while the address is none. */
struct config_collector {
    struct address address;
    uint32_t port;
};

struct config_time {
    struct address_list servers;
    uint32_t port;
    bool allow_public_servers;
    uint32_t max_step_s;
    uint32_t poll_interval_s;
};

enum watchdog_action {
    WATCHDOG_LOG,
    WATCHDOG_DROP,
    WATCHDOG_RESET,
};

struct config_watchdog {
    enum watchdog_action action;
    uint32_t limit_ms;
};

enum bridge_protocol {
    BRIDGE_MQTT_5,
    BRIDGE_MQTT_3_1_1,
};

/* Text that is not set is empty. config/bridges.h has the bounds, and what the filters mean. */
struct config_bridge {
    struct bytes name;
    struct bytes_list address; /* as base/host.h parses them */
    bool tls;
    bool allow_tls12;
    struct bytes_list ca;
    struct bytes_list cert;
    struct bytes key;
    struct bytes server_name;
    struct bytes user_name;
    struct bytes password;
    enum bridge_protocol protocol;
    bool bridge_flag;
    struct bytes client_id;
    uint32_t keep_alive_s;
    struct bytes_list out;
    struct bytes_list in;
    uint32_t qos;
    struct bytes local_prefix;
    struct bytes remote_prefix;
    bool strict_order;
    uint32_t max_attempts;
    struct config_role_limits limits; /* of its session here; only the queue's have keys */
};

struct config_bridge_list CONFIG_LIST(struct config_bridge);

/* Off while it has no servers. Text that is not set is empty. config/backbone.h has the bounds. */
struct config_backbone {
    struct bytes node;
    struct bytes_list servers; /* as base/host.h parses them */
    struct bytes_list filters;
    bool tls;
    bool allow_tls12;
    struct bytes_list ca;
    struct bytes_list cert;
    struct bytes key;
    struct bytes server_name;
    struct bytes user_name;
    struct bytes password;
    struct bytes token;
    uint32_t keep_alive_s;
    struct bytes stream;
    uint32_t replicas;
    uint32_t max_age_s;    /* 0: no limit */
    uint32_t max_size_mib; /* 0: no limit */
    uint32_t duplicate_window_s;
    struct config_role_limits limits; /* of its session here; only the queue's have keys */
};

struct config {
    uint8_t fingerprint[CONFIG_FINGERPRINT_SIZE];
    struct bytes signer; /* the public key whose signature the blob bears, or empty */

    struct {
        enum log_level level;
    } log;

    struct {
        bool require_hardware;
    } entropy;

    struct {
        struct prefix_list from; /* connections from these must start with a PROXY v2 header */
    } proxy;

    struct {
        struct bytes target;
    } install;

    struct {
        bool balloon;
    } memory;

    struct {
        enum registry_mode mode;
    } registry;

    struct config_network network;
    struct config_tls tls;
    struct config_plain plain;
    struct config_websocket websocket;
    struct config_roles roles;
    struct config_access access;
    struct config_user_list user; /* sorted by name, each name once */
    struct config_acl_list acl;
    struct config_limits limits;
    struct config_storage storage;
    struct config_telemetry telemetry;
    struct config_boot boot;
    struct config_console console;
    struct config_admin admin;
    struct config_metrics metrics;
    struct config_collector syslog;
    struct config_collector statsd;
    struct config_time time;
    struct config_watchdog watchdog;
    struct config_bridge_list bridge;
    struct config_backbone backbone;
};

/* Decodes and checks a blob, which must outlive the result. Zeros may follow it.
 * On failure, returns NULL and writes the reason to `error`. */
struct config *config_decode(struct heap *heap, struct bytes blob, struct writer *error);
void config_free(struct heap *heap, struct config *config);

/* Every key at its default, and so no certificates. */
void config_set_defaults(struct config *config);

/* Whether `name` fits a pattern in which '*' matches any run of characters. */
bool config_pattern_matches(struct bytes pattern, struct bytes name);

enum role config_certificate_role(const struct config *config, struct bytes name);

/* NULL if there is none. */
const struct config_user *config_find_user(const struct config *config, struct bytes name);

/* Also takes a bare role name, and a bare name or pattern as "cert:". `who` points into `text`. */
MUST_USE bool config_parse_who(struct bytes text, struct config_who *who);

struct config_listener {
    const char *key; /* the one that sets its port */
    const uint32_t *port;
    bool tls;
    bool websocket;
};

#define CONFIG_LISTENERS_MAX 4

/* Lists those that are enabled, and returns their count. */
size_t config_listeners(const struct config *config, struct config_listener out[CONFIG_LISTENERS_MAX]);
