#include "config/schema.h"

#define HOUR_S          3600
#define DAY_S           (24 * HOUR_S)
#define MQTT_PACKET_MAX 268435455

/* A key is named as its member is. */
#define KEY(number, member) .tag = (number), .name = #member, .offset = offsetof(struct config, member)
#define USER_KEY(number, member) \
    .tag = (number), .name = "user." #member, .offset = offsetof(struct config_user, member)
#define RULE_KEY(number, member) \
    .tag = (number), .name = "acl." #member, .offset = offsetof(struct config_acl_rule, member)
#define BRIDGE_KEY(number, member) \
    .tag = (number), .name = "bridge." #member, .offset = offsetof(struct config_bridge, member)
#define QUEUE_KEY(number, member) \
    .tag = (number), .name = "bridge." #member, .offset = offsetof(struct config_bridge, limits.member)
#define BACKBONE_QUEUE_KEY(number, member) \
    .tag = (number), .name = "backbone." #member, .offset = offsetof(struct config, backbone.limits.member)
#define BOOLEAN(value)             .type = CONFIG_BOOLEAN, .preset = (value)
#define NUMBER(value, least, most) .type = CONFIG_NUMBER, .preset = (value), .min = (least), .max = (most)
#define PORT(value)                NUMBER(value, 1, UINT16_MAX)
#define CHOICE(value, names)       .type = CONFIG_CHOICE, .preset = (value), .choices = (names), .max = ARRAY_SIZE(names) - 1
#define LIST(item)                 .type = (item), .list = true

static const char *const log_levels[] = {
    [LOG_ERROR] = "error", [LOG_WARNING] = "warning", [LOG_INFO] = "info", [LOG_DEBUG] = "debug"};
static const char *const network_modes[] = {
    [NETWORK_AUTO] = "auto", [NETWORK_DHCP] = "dhcp", [NETWORK_STATIC] = "static"};
static const char *const identity_sources[] = {[IDENTITY_FROM_CN] = "cn", [IDENTITY_FROM_SAN_URI] = "san_uri"};
static const char *const plain_auths[] = {
    [PLAIN_AUTH_PASSWORD] = "password", [PLAIN_AUTH_ANONYMOUS] = "anonymous", [PLAIN_AUTH_IP] = "ip"};
static const char *const login_roles[] = {[ROLE_DEVICE] = "device", [ROLE_SERVICE] = "service"};
static const char *const queue_policies[] = {[QUEUE_FULL_DROP] = "drop", [QUEUE_FULL_REFUSE] = "refuse"};
static const char *const durabilities[] = {[DURABILITY_SYNC] = "sync", [DURABILITY_ASYNC] = "async"};
static const char *const boot_entries[] = {[BOOT_LIVE] = "live",
                                           [BOOT_INSTALL] = "install",
                                           [BOOT_DIAGNOSTICS] = "diagnostics",
                                           [BOOT_DIAG_SERVE] = "diag-serve"};
static const char *const gpu_modes[] = {[GPU_OFF] = "off", [GPU_AUTO] = "auto", [GPU_ON] = "on"};
static const char *const registry_modes[] = {[REGISTRY_OPEN] = "open", [REGISTRY_ALLOWLIST] = "allowlist"};
static const char *const watchdog_actions[] = {
    [WATCHDOG_LOG] = "log", [WATCHDOG_DROP] = "drop", [WATCHDOG_RESET] = "reset"};
static const char *const bridge_protocols[] = {[BRIDGE_MQTT_5] = "5", [BRIDGE_MQTT_3_1_1] = "3.1.1"};

/* clang-format off */
static const struct config_key user_keys[] = {
    {USER_KEY(1, name), .type = CONFIG_NAME, .required = true,
     .help = "The user name that the client sends."},
    {USER_KEY(2, password_hash), .type = CONFIG_PASSWORD_HASH, .required = true, .secret = true,
     .help = "The password's hash, never the password."},
    {USER_KEY(3, role), CHOICE(ROLE_DEVICE, login_roles),
     .help = "The login's role over TLS. Only a certificate can make an operator."},
};

static const struct config_key rule_keys[] = {
    {RULE_KEY(1, who), .type = CONFIG_WHO, .required = true,
     .help = "The clients that the rule is for."},
    {RULE_KEY(2, publish), LIST(CONFIG_FILTER),
     .help = "Topics that they may publish to."},
    {RULE_KEY(3, subscribe), LIST(CONFIG_FILTER),
     .help = "Topics that they may subscribe to."},
    {RULE_KEY(4, deny), LIST(CONFIG_FILTER),
     .help = "Topics that they may neither publish to nor receive, whatever other rules allow."},
};

static const struct config_key bridge_keys[] = {
    {BRIDGE_KEY(1, name), .type = CONFIG_NAME, .required = true,
     .help = "Names its queue on the disk, its figures and its log lines: at most 32 letters, digits, - and _."},
    {BRIDGE_KEY(2, address), LIST(CONFIG_HOST), .required = true,
     .help = "The remote broker. Several are tried in turn."},
    {BRIDGE_KEY(3, tls), BOOLEAN(true),
     .help = "Use TLS, and check the remote's certificate and name."},
    {BRIDGE_KEY(4, allow_tls12), BOOLEAN(false),
     .help = "Also accept a remote that has only TLS 1.2."},
    {BRIDGE_KEY(5, ca), LIST(CONFIG_AUTHORITY),
     .help = "The authorities that may sign the remote's certificate. Required with TLS."},
    {BRIDGE_KEY(6, cert), LIST(CONFIG_CHAIN),
     .help = "A client certificate to present, and its intermediates."},
    {BRIDGE_KEY(7, key), .type = CONFIG_PRIVATE_KEY, .secret = true,
     .help = "The private key of that certificate."},
    {BRIDGE_KEY(8, server_name), .type = CONFIG_NAME,
     .help = "The name that the remote's certificate must have, if it is not the host in address."},
    {BRIDGE_KEY(9, user_name), .type = CONFIG_TEXT,
     .help = "The user name to log in with."},
    {BRIDGE_KEY(10, password), .type = CONFIG_TEXT, .secret = true,
     .help = "The password itself, not a hash."},
    {BRIDGE_KEY(11, protocol), CHOICE(BRIDGE_MQTT_5, bridge_protocols),
     .help = "The version of MQTT to speak."},
    {BRIDGE_KEY(12, bridge_flag), BOOLEAN(true),
     .help = "In MQTT 3.1.1, try Mosquitto's bridge flag first. Turn it off for a remote that hangs up on it."},
    {BRIDGE_KEY(13, client_id), .type = CONFIG_NAME,
     .help = "The client id at the remote, which no other site may use. Without one, the bridge's name."},
    {BRIDGE_KEY(14, keep_alive_s), NUMBER(60, 1, UINT16_MAX),
     .help = "How often the remote is asked for a sign of life, and how long it has to give one."},
    {BRIDGE_KEY(15, out), LIST(CONFIG_FILTER),
     .help = "Topics to send to the remote, without the prefixes."},
    {BRIDGE_KEY(16, in), LIST(CONFIG_FILTER),
     .help = "Topics to take from the remote, without the prefixes."},
    {BRIDGE_KEY(17, qos), NUMBER(1, 0, 1),
     .help = "The highest QoS at which a message crosses. At 0, nothing waits while the link is down."},
    {BRIDGE_KEY(18, local_prefix), .type = CONFIG_NAME,
     .help = "What precedes those topics on this broker. It ends with a slash."},
    {BRIDGE_KEY(19, remote_prefix), .type = CONFIG_NAME,
     .help = "What precedes them on the remote. It ends with a slash."},
    {QUEUE_KEY(20, queue_messages), NUMBER(1000000, 0, UINT32_MAX),
     .help = "Messages that may wait for the remote. 0 is no limit."},
    {QUEUE_KEY(21, queue_bytes), NUMBER(256 * MIB, 0, UINT32_MAX),
     .help = "Bytes that may wait for the remote. 0 is no limit."},
    {QUEUE_KEY(22, queue_full), CHOICE(QUEUE_FULL_DROP, queue_policies),
     .help = "Whether the remote misses a message when the queue is full, or the publish is refused."},
    {BRIDGE_KEY(23, strict_order), BOOLEAN(false),
     .help = "Have one message in flight at a time, so that none overtakes one that is refused."},
    {BRIDGE_KEY(24, max_attempts), NUMBER(0, 0, UINT32_MAX),
     .help = "Drop a message that has failed this often when it was sent alone, whatever the cause. 0 is no limit."},
};

static const struct config_schema bridge_schema = {bridge_keys, ARRAY_SIZE(bridge_keys), sizeof(struct config_bridge)};
static const struct config_schema user_schema = {user_keys, ARRAY_SIZE(user_keys), sizeof(struct config_user)};
static const struct config_schema rule_schema = {rule_keys, ARRAY_SIZE(rule_keys), sizeof(struct config_acl_rule)};

#define ROLE_KEY(number, table, index, member) \
    .tag = (number), .name = "limits." table "." #member, .offset = offsetof(struct config, limits.role[index].member)

#define ROLE_LIMITS(first, table, index, count, size) \
    {ROLE_KEY((first), table, index, messages_per_s), NUMBER(0, 0, UINT32_MAX), \
     .help = "Publishes a second from one client, above which it is slowed. 0 is no limit."}, \
    {ROLE_KEY((first) + 1, table, index, subscriptions), NUMBER(count, 0, UINT32_MAX), \
     .help = "Subscriptions of one session. 0 is no limit."}, \
    {ROLE_KEY((first) + 2, table, index, retained), NUMBER(count, 0, UINT32_MAX), \
     .help = "Retained messages from one identity. 0 is no limit."}, \
    {ROLE_KEY((first) + 3, table, index, queue_messages), NUMBER(count, 0, UINT32_MAX), \
     .help = "Messages that may wait for one session. 0 is no limit."}, \
    {ROLE_KEY((first) + 4, table, index, queue_bytes), NUMBER(size, 0, UINT32_MAX), \
     .help = "Bytes that may wait for one session. 0 is no limit."}, \
    {ROLE_KEY((first) + 5, table, index, queue_full), CHOICE(QUEUE_FULL_DROP, queue_policies), \
     .help = "Whether a persistent session with a full queue misses a message, or the publish is refused."}

static const struct config_key keys[] = {
    {KEY(100, tls.port), PORT(8883),
     .help = "The port of MQTT over TLS."},
    {KEY(101, tls.cert), LIST(CONFIG_CHAIN), .required = true,
     .help = "The server's certificate and its intermediates, in any order."},
    {KEY(102, tls.key), .type = CONFIG_PRIVATE_KEY, .required = true, .secret = true,
     .help = "The private key of tls.cert."},
    {KEY(103, tls.second_cert), LIST(CONFIG_CHAIN),
     .help = "Another server certificate with a key of another type, such as RSA beside ECDSA."},
    {KEY(104, tls.second_key), .type = CONFIG_PRIVATE_KEY, .secret = true,
     .help = "The private key of tls.second_cert."},
    {KEY(105, tls.client_ca), LIST(CONFIG_AUTHORITY), .required = true,
     .help = "The authorities whose client certificates are admitted."},
    {KEY(106, tls.crl), LIST(CONFIG_CRL),
     .help = "Lists of revoked client certificates."},
    {KEY(107, tls.refuse_stale_crl), BOOLEAN(false),
     .help = "Refuse an authority's clients once its CRL is past its next update, instead of warning."},
    {KEY(108, tls.identity), CHOICE(IDENTITY_FROM_CN, identity_sources),
     .help = "What names a client: its certificate's common name, or the URI among its alternative names."},
    {KEY(109, tls.allow_tls12), BOOLEAN(false),
     .help = "Also serve TLS 1.2, with ECDHE and AEAD ciphers only."},
    {KEY(110, tls.password_login), BOOLEAN(false),
     .help = "Let a TLS client that has no certificate log in with a password."},
    {KEY(111, tls.ticket_lifetime_s), NUMBER(DAY_S, 0, 7 * DAY_S), /* RFC 8446 4.6.1 */
     .help = "How long a TLS session can be resumed. 0 turns tickets off."},

    {KEY(200, plain.enabled), BOOLEAN(false),
     .help = "Serve MQTT without TLS, beside the TLS port."},
    {KEY(201, plain.port), PORT(1883),
     .help = "The port of MQTT without TLS."},
    {KEY(202, plain.allow_from), LIST(CONFIG_PREFIX),
     .help = "The networks that may connect without TLS. Required with plain.enabled or websocket.enabled."},
    {KEY(203, plain.allow_any_address), BOOLEAN(false),
     .help = "Let plain.allow_from cover the whole internet, or much of it."},
    {KEY(204, plain.auth), CHOICE(PLAIN_AUTH_PASSWORD, plain_auths),
     .help = "Who a client without TLS is: a login, the one identity anonymous, or its address."},
    {KEY(205, plain.persistent_sessions), BOOLEAN(false),
     .help = "Let sessions of clients without TLS outlast their connections."},

    {KEY(300, websocket.enabled), BOOLEAN(false),
     .help = "Serve MQTT over WebSocket without TLS, under the rules of [plain]."},
    {KEY(301, websocket.port), PORT(8080),
     .help = "The port of WebSocket without TLS."},
    {KEY(302, websocket.secure_enabled), BOOLEAN(false),
     .help = "Serve MQTT over WebSocket with TLS, under the rules of [tls]."},
    {KEY(303, websocket.secure_port), PORT(8884),
     .help = "The port of WebSocket with TLS."},

    {KEY(400, proxy.from), LIST(CONFIG_PREFIX),
     .help = "Load balancers, whose connections must start with a PROXY v2 header. They can claim any address."},

    {KEY(500, network.mode), CHOICE(NETWORK_AUTO, network_modes),
     .help = "Where the IPv4 address comes from. With auto, DHCP is tried first, and then network.address."},
    {KEY(501, network.address), .type = CONFIG_PREFIX, .family = CONFIG_IPV4,
     .help = "The static IPv4 address."},
    {KEY(502, network.gateway), .type = CONFIG_ADDRESS, .family = CONFIG_IPV4,
     .help = "The router that goes with network.address. It may lie outside that network."},
    {KEY(503, network.dhcp_timeout_s), NUMBER(15, 1, HOUR_S),
     .help = "How long the mode auto waits for a lease before it takes network.address."},
    {KEY(504, network.mtu), NUMBER(0, 576, 9000), .or_zero = true,
     .help = "The largest IP packet. 0 takes what DHCP or the device says, or else 1500."},
    {KEY(505, network.ipv6), BOOLEAN(true),
     .help = "Use IPv6: a link-local address, and SLAAC unless network.address6 is set."},
    {KEY(506, network.address6), .type = CONFIG_PREFIX, .family = CONFIG_IPV6,
     .help = "The static IPv6 address."},
    {KEY(507, network.gateway6), .type = CONFIG_ADDRESS, .family = CONFIG_IPV6,
     .help = "The IPv6 router, where none advertises itself."},
    {KEY(508, network.dns_servers), LIST(CONFIG_ADDRESS),
     .help = "Up to four DNS servers for the names that bridges and the backbone dial, in place of those from DHCP."},

    {KEY(600, roles.operators), LIST(CONFIG_NAME),
     .help = "Names of the certificates that are operators. A * matches any run of characters."},
    {KEY(601, roles.services), LIST(CONFIG_NAME),
     .help = "Names of the certificates that are services. All that are in neither list are devices."},

    {KEY(700, access.default_rules), BOOLEAN(true),
     .help = "Give each role its own topics, beside what the [[acl]] rules allow."},
    {KEY(701, access.accept_any_filter), BOOLEAN(false),
     .help = "Let every SUBSCRIBE succeed and filter only what is delivered, as Mosquitto does."},

    {KEY(800, user), LIST(CONFIG_RECORD), .record = &user_schema,
     .help = "A password login. `keelmq user add` writes one."},
    {KEY(801, acl), LIST(CONFIG_RECORD), .record = &rule_schema,
     .help = "A rule that allows or denies topics. Deny wins, so the order of rules does not matter."},

    {KEY(900, log.level), CHOICE(LOG_INFO, log_levels), .min = LOG_ERROR,
     .help = "The most talkative kind of line that is logged."},

    {KEY(1000, entropy.require_hardware), BOOLEAN(false),
     .help = "Refuse to serve when CPU jitter is the only source of randomness."},

    {KEY(1100, limits.connections), NUMBER(0, 0, UINT32_MAX),
     .help = "Connections at one time. 0 is as many as memory holds."},
    {KEY(1101, limits.max_packet_bytes), NUMBER(16 * MIB, 64, MQTT_PACKET_MAX),
     .help = "The largest MQTT packet that a client may send."},
    {KEY(1102, limits.topic_levels), NUMBER(128, 1, 1024),
     .help = "Levels in a topic or filter."},
    {KEY(1103, limits.filters_per_packet), NUMBER(10000, 1, UINT16_MAX),
     .help = "Filters in one SUBSCRIBE or UNSUBSCRIBE."},
    {KEY(1104, limits.user_properties), NUMBER(1024, 1, UINT16_MAX),
     .help = "User properties in one packet."},
    {KEY(1105, limits.receive_maximum), NUMBER(1024, 1, UINT16_MAX),
     .help = "QoS 1 and 2 publishes that a client may have unacknowledged."},
    {KEY(1106, limits.topic_aliases), NUMBER(64, 0, UINT16_MAX),
     .help = "Topic aliases of one connection, in each direction. 0 turns them off."},
    {KEY(1107, limits.max_keep_alive_s), NUMBER(0, 0, UINT16_MAX),
     .help = "The longest keep-alive that an MQTT 5 client gets. 0 is whatever it asks for."},
    {KEY(1108, limits.max_session_expiry_s), NUMBER(0, 0, UINT32_MAX),
     .help = "How long a session may outlast its connection. 0 is no limit."},
    {KEY(1109, limits.handshake_timeout_s), NUMBER(30, 1, HOUR_S),
     .help = "The time that a client has for its TLS handshake."},
    {KEY(1110, limits.connect_timeout_s), NUMBER(15, 1, HOUR_S),
     .help = "The time that a client then has to send CONNECT."},
    {KEY(1111, limits.handshakes_per_core), NUMBER(1024, 1, UINT16_MAX),
     .help = "Handshakes in progress on each core."},
    {KEY(1112, limits.handshakes_per_address), NUMBER(512, 1, UINT16_MAX),
     .help = "Handshakes in progress from one address, on each core."},
    {KEY(1113, limits.login_failures), NUMBER(10, 1, UINT16_MAX),
     .help = "Wrong passwords from one address before it is locked out."},
    {KEY(1114, limits.login_lockout_s), NUMBER(60, 1, DAY_S),
     .help = "How long such an address is locked out."},

    ROLE_LIMITS(1200, "device", ROLE_DEVICE, 200000, 128 * MIB),
    ROLE_LIMITS(1300, "service", ROLE_SERVICE, 1000000, 256 * MIB),
    ROLE_LIMITS(1400, "operator", ROLE_OPERATOR, 1000000, 256 * MIB),
    ROLE_LIMITS(1500, "plain", ROLE_PLAIN, 200000, 128 * MIB),

    {KEY(1600, storage.durability), CHOICE(DURABILITY_SYNC, durabilities),
     .help = "Whether an acknowledgement waits for the disk. With async, a power cut can lose the latest messages."},
    {KEY(1601, storage.backup_interval_s), NUMBER(HOUR_S, 0, UINT32_MAX),
     .help = "How often a database that has changed is backed up, on the same disk. 0 turns backups off."},
    {KEY(1602, storage.scrub_kib_per_s), NUMBER(1024, 0, UINT32_MAX),
     .help = "How fast the disk is reread, once a day, to find damage. 0 turns that off."},
    {KEY(1603, storage.discard_mib_per_s), NUMBER(64, 0, UINT32_MAX),
     .help = "How fast the space of expired telemetry is given back to the disk. 0 gives none back."},

    {KEY(1700, telemetry.filters), LIST(CONFIG_FILTER),
     .help = "Topics whose publishes are appended to the telemetry log on the disk."},
    {KEY(1701, telemetry.max_age_s), NUMBER(0, 0, UINT32_MAX),
     .help = "How long the telemetry log keeps a publish. 0 is until its space is needed."},
    {KEY(1702, telemetry.max_size_mib), NUMBER(0, 0, UINT32_MAX),
     .help = "The size above which the telemetry log drops its oldest publishes. 0 is all of its share of the disk."},

    {.tag = 1800, .name = "boot.default", .offset = offsetof(struct config, boot.default_entry),
     CHOICE(BOOT_LIVE, boot_entries),
     .help = "What the ISO starts when nobody chooses from its menu. An installed disk goes before live."},
    {KEY(1801, boot.development), BOOLEAN(false),
     .help = "Mark this configuration as not for production. A release kernel then refuses it."},

    {KEY(1900, install.target), .type = CONFIG_NAME,
     .help = "The serial number of the disk that the installer may erase without a typed confirmation."},

    {KEY(2000, console.virtio_gpu), CHOICE(GPU_AUTO, gpu_modes),
     .help = "Whether a virtio-gpu device is the screen. With auto it is, if firmware left no other."},
    {KEY(2001, console.virtio_console), BOOLEAN(false),
     .help = "Also write the log to a virtio-console device."},
    {KEY(2002, console.virtio_input), BOOLEAN(false),
     .help = "Take keys from a virtio-input keyboard."},
    {KEY(2003, console.virtio_vsock), BOOLEAN(false),
     .help = "Let the host read the log and the status over virtio-vsock."},

    {KEY(2100, memory.balloon), BOOLEAN(false),
     .help = "Let the host take back free memory through a virtio-balloon device."},

    {KEY(2200, registry.mode), CHOICE(REGISTRY_OPEN, registry_modes),
     .help = "Whether any client that proves who it is gets in, or only operators and those on the allowlist."},

    {KEY(2300, admin.control_key), .type = CONFIG_PUBLIC_KEY,
     .help = "With this key, a command that changes anything also needs its signature."},
    {KEY(2301, admin.signature_window_s), NUMBER(60, 5, HOUR_S),
     .help = "How long such a signature holds."},
    {KEY(2302, admin.rollback_s), NUMBER(60, 1, HOUR_S),
     .help = "How long an applied configuration waits for an operator to connect, before it is rolled back."},

    {KEY(2400, metrics.enabled), BOOLEAN(false),
     .help = "Serve /metrics for Prometheus, and a health check, over HTTP."},
    {KEY(2401, metrics.port), PORT(9883),
     .help = "The port of both."},
    {KEY(2402, metrics.allow_from), LIST(CONFIG_PREFIX),
     .help = "The networks that may read them. Required with metrics.enabled."},

    {KEY(2500, syslog.address), .type = CONFIG_ADDRESS,
     .help = "A collector that gets the log as RFC 5424 records, over UDP."},
    {KEY(2501, syslog.port), PORT(514),
     .help = "Its port."},

    {KEY(2600, statsd.address), .type = CONFIG_ADDRESS,
     .help = "A statsd collector that gets the broker's figures, over UDP."},
    {KEY(2601, statsd.port), PORT(8125),
     .help = "Its port."},

    {KEY(2700, time.servers), LIST(CONFIG_ADDRESS),
     .help = "SNTP servers. A majority of them must agree to within a second."},
    {KEY(2701, time.port), PORT(123),
     .help = "Their port."},
    {KEY(2702, time.allow_public_servers), BOOLEAN(false),
     .help = "Let time.servers name addresses outside private networks."},
    {KEY(2703, time.max_step_s), NUMBER(HOUR_S, 1, UINT32_MAX),
     .help = "How far one answer of the servers may move the clock."},
    {KEY(2704, time.poll_interval_s), NUMBER(1024, 1, DAY_S),
     .help = "How often they are asked once the clock agrees with them."},

    {KEY(2800, watchdog.action), CHOICE(WATCHDOG_LOG, watchdog_actions),
     .help = "What follows when a handler holds its core too long: a log line, the end of its connection, or a reset."},
    {KEY(2801, watchdog.limit_ms), NUMBER(20, 1, 60000),
     .help = "How long that is. Only time in which the core really ran counts."},

    {KEY(2900, bridge), LIST(CONFIG_RECORD), .record = &bridge_schema,
     .help = "A connection to another MQTT broker, which carries chosen topics in either direction."},

    {KEY(3000, backbone.node), .type = CONFIG_NAME,
     .help = "This node's own name: at most 32 letters, digits, - and _. Without one, it is made from the disk."},
    {KEY(3001, backbone.servers), LIST(CONFIG_HOST),
     .help = "The servers of a NATS JetStream cluster, through which nodes share topics. They are tried in turn."},
    {KEY(3002, backbone.filters), LIST(CONFIG_FILTER),
     .help = "The topics that are shared. Required with servers."},
    {KEY(3003, backbone.tls), BOOLEAN(true),
     .help = "Use TLS, and check each server's certificate and name."},
    {KEY(3004, backbone.allow_tls12), BOOLEAN(false),
     .help = "Also accept a server that has only TLS 1.2."},
    {KEY(3005, backbone.ca), LIST(CONFIG_AUTHORITY),
     .help = "The authorities that may sign a server's certificate. Required with TLS."},
    {KEY(3006, backbone.cert), LIST(CONFIG_CHAIN),
     .help = "A client certificate to present, and its intermediates."},
    {KEY(3007, backbone.key), .type = CONFIG_PRIVATE_KEY, .secret = true,
     .help = "The private key of that certificate."},
    {KEY(3008, backbone.server_name), .type = CONFIG_NAME,
     .help = "The name that every server's certificate must have, if it is not the host in servers."},
    {KEY(3009, backbone.user_name), .type = CONFIG_TEXT,
     .help = "The NATS user to log in as."},
    {KEY(3010, backbone.password), .type = CONFIG_TEXT, .secret = true,
     .help = "The password itself, not a hash."},
    {KEY(3011, backbone.token), .type = CONFIG_TEXT, .secret = true,
     .help = "A token to log in with, in place of a user."},
    {KEY(3012, backbone.keep_alive_s), NUMBER(10, 1, HOUR_S),
     .help = "How often the server is asked for a sign of life, and how long it has to give one."},
    {KEY(3013, backbone.stream), .type = CONFIG_NAME,
     .help = "Names the nodes' streams and starts their subjects, with the characters of node. Without one, keelmq."},
    {KEY(3014, backbone.replicas), NUMBER(3, 1, 5),
     .help = "The servers that hold each message. Like the next three, it applies when a stream is created."},
    {KEY(3015, backbone.max_age_s), NUMBER(DAY_S, 0, UINT32_MAX),
     .help = "How long the cluster keeps a message for nodes that are away. 0 is no limit."},
    {KEY(3016, backbone.max_size_mib), NUMBER(1024, 0, UINT32_MAX),
     .help = "The size above which the cluster drops the oldest of those. 0 is no limit."},
    {KEY(3017, backbone.duplicate_window_s), NUMBER(120, 1, DAY_S),
     .help = "How long the cluster remembers a message's id, to leave out one that is sent again."},
    {BACKBONE_QUEUE_KEY(3018, queue_messages), NUMBER(1000000, 0, UINT32_MAX),
     .help = "Messages that may wait for the cluster. 0 is no limit."},
    {BACKBONE_QUEUE_KEY(3019, queue_bytes), NUMBER(256 * MIB, 0, UINT32_MAX),
     .help = "Bytes that may wait for the cluster. 0 is no limit."},
    {BACKBONE_QUEUE_KEY(3020, queue_full), CHOICE(QUEUE_FULL_DROP, queue_policies),
     .help = "Whether the other nodes miss a message when the queue is full, or the publish is refused."},
};
/* clang-format on */

const struct config_schema config_schema = {keys, ARRAY_SIZE(keys), sizeof(struct config)};
