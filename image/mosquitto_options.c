#include "image/mosquitto_options.h"

#include "image/nearest.h"

#define DROPPED(name, why, ...) {name, OPTION_DROPPED, .reason = why, __VA_ARGS__}

#define BRIDGE   "KeelMQ's bridges have no such setting"
#define NOTICES  "a bridge's state is at $SYS/broker/bridges/connected/NAME, and only on this broker"
#define STORAGE  "KeelMQ keeps its state on its disk, as it changes. Give the broker one"
#define LOGGING  "KeelMQ logs to its console; see [log] and [syslog]"
#define PROCESS  "KeelMQ is not a process of an operating system"
#define CIPHERS  "KeelMQ chooses its own ciphers and groups, all with forward secrecy"
#define PLUGIN   "KeelMQ runs no plugins, and this one may keep clients out"
#define PSK      "KeelMQ has no pre-shared keys"
#define ENGINE   "KeelMQ reads its key from a file"
#define NO_LIMIT "KeelMQ has no such limit"
#define NO_SUCH  "KeelMQ has no such setting"

static const struct option options[] = {
    {"listener", .kind = OPTION_LISTENER},
    {"include_dir", .kind = OPTION_INCLUDE},

    {"port", OPTION_PORT, .slot = SLOT_PORT},
    {"bind_address", OPTION_TEXT, .slot = SLOT_BIND},
    {"bind_interface", OPTION_TEXT, .slot = SLOT_BIND},
    {"protocol", OPTION_TEXT, .slot = SLOT_PROTOCOL},
    {"max_connections", OPTION_NUMBER, .slot = SLOT_CONNECTIONS, .harmless = "-1"},
    {"max_topic_alias", OPTION_NUMBER, .slot = SLOT_ALIASES},
    {"certfile", OPTION_TEXT, .slot = SLOT_CERT},
    {"keyfile", OPTION_TEXT, .slot = SLOT_KEY},
    {"cafile", OPTION_TEXT, .slot = SLOT_CA_FILE},
    {"capath", OPTION_TEXT, .slot = SLOT_CA_FOLDER},
    {"crlfile", OPTION_TEXT, .slot = SLOT_CRL},
    {"tls_version", OPTION_TEXT, .slot = SLOT_TLS_VERSION},
    {"require_certificate", OPTION_SWITCH, .slot = SLOT_REQUIRE_CERT},
    {"use_identity_as_username", OPTION_SWITCH, .slot = SLOT_USE_IDENTITY},
    {"use_subject_as_username", OPTION_SWITCH, .slot = SLOT_USE_SUBJECT},
    {"mount_point", OPTION_TEXT, SLOT_OBSTACLE, .reason = "KeelMQ puts no prefix before a listener's topics"},
    {"psk_hint", OPTION_TEXT, SLOT_OBSTACLE, .reason = PSK},
    {"tls_engine", OPTION_TEXT, SLOT_OBSTACLE, .reason = ENGINE},
    {"plugin_use", OPTION_TEXT, SLOT_OBSTACLE, .reason = PLUGIN},
    {"enable_proxy_protocol", OPTION_TEXT, SLOT_OBSTACLE, .reason = "KeelMQ must know the proxies; see [proxy]"},
    {"use_username_as_clientid", OPTION_TEXT, SLOT_OBSTACLE, .harmless = "false",
     .reason = "KeelMQ keeps the client id that a client sends, so rules with %c would prove nothing"},

    {"allow_anonymous", OPTION_SWITCH, .slot = SLOT_ANONYMOUS},
    {"password_file", OPTION_TEXT, .slot = SLOT_PASSWORDS},
    {"acl_file", OPTION_TEXT, .slot = SLOT_ACL},
    {"plugin", OPTION_TEXT, SLOT_GUARD, .reason = PLUGIN},
    {"auth_plugin", OPTION_TEXT, SLOT_GUARD, .reason = PLUGIN},

    {"per_listener_settings", OPTION_SWITCH, .slot = SLOT_PER_LISTENER},
    {"global_plugin", OPTION_TEXT, SLOT_COMMON_GUARD, .reason = PLUGIN},
    {"clientid_prefixes", OPTION_TEXT, SLOT_COMMON_GUARD, .reason = "KeelMQ admits any client id"},
    {"max_packet_size", OPTION_NUMBER, .slot = SLOT_PACKET_SIZE},
    {"message_size_limit", OPTION_NUMBER, .slot = SLOT_MESSAGE_SIZE, .harmless = "0"},
    {"max_keepalive", OPTION_NUMBER, .slot = SLOT_KEEP_ALIVE, .harmless = "65535"},
    {"max_inflight_messages", OPTION_NUMBER, .slot = SLOT_IN_FLIGHT},
    {"max_queued_messages", OPTION_NUMBER, .slot = SLOT_QUEUED_MESSAGES},
    {"max_queued_bytes", OPTION_NUMBER, .slot = SLOT_QUEUED_BYTES},
    {"persistent_client_expiration", OPTION_PERIOD, .slot = SLOT_EXPIRATION},

    {"connection", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"address", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"addresses", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"topic", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"remote_clientid", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"clientid", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"remote_username", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"username", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"remote_password", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"password", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"bridge_protocol_version", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"bridge_cafile", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"bridge_capath", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"bridge_certfile", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"bridge_keyfile", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"bridge_tls_version", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"bridge_psk", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"bridge_identity", OPTION_TEXT, .slot = SLOT_BRIDGE},
    {"bridge_tls_use_os_certs", OPTION_SWITCH, .slot = SLOT_BRIDGE},
    {"try_private", OPTION_SWITCH, .slot = SLOT_BRIDGE},
    {"keepalive_interval", OPTION_NUMBER, .slot = SLOT_BRIDGE},
    DROPPED("bridge_insecure", "KeelMQ always checks the remote's name; see bridge.server_name", .harmless = "false"),
    DROPPED("bridge_", BRIDGE),
    DROPPED("local_", "a bridge's rights here are its topics, and its session lasts"),
    DROPPED("cleansession", "a bridge's session always lasts", .harmless = "false"),
    DROPPED("notifications", NOTICES, .harmless = "false"),
    DROPPED("notification_topic", NOTICES),
    DROPPED("notifications_local_only", NOTICES),
    DROPPED("start_type", "a bridge is always connected", .harmless = "automatic"),
    DROPPED("round_robin", "a bridge tries its addresses in turn, and stays with one that works", .harmless = "true"),
    DROPPED("idle_timeout", BRIDGE),
    DROPPED("restart_timeout", BRIDGE),
    DROPPED("threshold", BRIDGE),

    DROPPED("persistence", STORAGE, .harmless = "false"),
    DROPPED("retained_persistence", STORAGE, .harmless = "false"),
    DROPPED("persistence_file", "Mosquitto's stored sessions and retained messages are not read"),
    DROPPED("persistence_location", "Mosquitto's stored sessions and retained messages are not read"),
    DROPPED("autosave_", STORAGE),
    DROPPED("log_", LOGGING),
    DROPPED("connection_messages", LOGGING),
    DROPPED("websockets_log_level", LOGGING),
    DROPPED("pid_file", PROCESS),
    DROPPED("user", PROCESS),
    DROPPED("memory_limit", "KeelMQ uses the memory of its machine"),
    DROPPED("ciphers", CIPHERS),
    DROPPED("ciphers_tls1.3", CIPHERS),
    DROPPED("dhparamfile", CIPHERS),
    DROPPED("tls_keyform", ENGINE, .harmless = "pem"),
    DROPPED("tls_engine_kpass_sha1", ENGINE),
    DROPPED("psk_file", PSK),
    DROPPED("plugin_load", "KeelMQ runs no plugins"),
    DROPPED("plugin_opt_", "KeelMQ runs no plugins"),
    DROPPED("auth_opt_", "KeelMQ runs no plugins"),
    DROPPED("auth_plugin_deny_special_chars", "KeelMQ runs no plugins"),
    DROPPED("http_dir", "KeelMQ serves no files"),
    DROPPED("max_qos", NO_LIMIT, .harmless = "2"),
    DROPPED("maximum_qos", NO_LIMIT, .harmless = "2"),
    DROPPED("max_inflight_bytes", NO_LIMIT, .harmless = "0"),
    DROPPED("retain_available", NO_LIMIT, .harmless = "true"),
    DROPPED("allow_zero_length_clientid", NO_LIMIT, .harmless = "true"),
    DROPPED("set_tcp_nodelay", NO_SUCH, .harmless = "true"),
    DROPPED("upgrade_outgoing_qos", NO_SUCH, .harmless = "false"),
    DROPPED("queue_qos0_messages", NO_SUCH, .harmless = "false"),
    DROPPED("allow_duplicate_messages", NO_SUCH),
    DROPPED("auto_id_prefix", NO_SUCH),
    DROPPED("check_retain_source", NO_SUCH),
    DROPPED("socket_domain", NO_SUCH),
    DROPPED("sys_interval", NO_SUCH),
    DROPPED("retry_interval", NO_SUCH),
    DROPPED("store_clean_interval", NO_SUCH),
    DROPPED("websockets_headers_size", NO_SUCH),
};

const struct option *option_find(struct bytes name)
{
    for (const struct option *option = options; option < options + ARRAY_SIZE(options); option++) {
        struct bytes known = bytes_from_string(option->name);

        if (known.data[known.size - 1] == '_' ? bytes_start_with(name, known) : bytes_equal(name, known))
            return option;
    }
    return NULL;
}

const char *option_nearest(struct bytes name)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;

    for (const struct option *option = options; option < options + ARRAY_SIZE(options); option++) {
        size_t distance = nearest_distance(name, bytes_from_string(option->name));

        if (distance < least) {
            least = distance;
            nearest = option->name;
        }
    }
    return nearest;
}
