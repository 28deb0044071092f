/* Where a topic is Mosquitto's too, it means what it does there. docs/monitoring.md lists these rows. */
#include "admin/figures.h"

#define AT(member) offsetof(struct census, member)

#define LABEL(variable, label_name, ...)                          \
    static const char *const variable##_values[] = {__VA_ARGS__}; \
    static const struct figure_label variable = {label_name, ARRAY_SIZE(variable##_values), .values = variable##_values}

LABEL(by_window, "window", "1min", "5min", "15min");

LABEL(by_expiry, "kind", [TLS_EXPIRY_SERVER] = "server", [TLS_EXPIRY_CA] = "client_ca", [TLS_EXPIRY_CRL] = "crl");

LABEL(by_drop,
      "cause", [DROPPED_LAGGING] = "lagging", [DROPPED_QUEUE_FULL] = "queue_full", [DROPPED_EXPIRED] = "expired",
      [DROPPED_TOO_LARGE] = "too_large", [DROPPED_MEMORY] = "no_memory", [DROPPED_DENIED] = "denied");

LABEL(by_refusal, "cause", [REFUSED_PUBLISH_ACL] = "publish_acl", [REFUSED_PUBLISH_QUEUE_FULL] = "publish_queue_full",
      [REFUSED_PUBLISH_MEMORY] = "publish_no_memory", [REFUSED_RETAIN_QUOTA] = "retain_quota",
      [REFUSED_RETAIN_MEMORY] = "retain_no_memory", [REFUSED_SUBSCRIBE_ACL] = "subscribe_acl",
      [REFUSED_SUBSCRIBE_FILTER] = "subscribe_filter", [REFUSED_SUBSCRIBE_QUOTA] = "subscribe_quota",
      [REFUSED_SUBSCRIBE_MEMORY] = "subscribe_no_memory", [REFUSED_STORE_FULL] = "store_full",
      [REFUSED_STORE_FAILED] = "store_failed");

_Static_assert(ARRAY_SIZE(by_drop_values) == DROP_COUNT && ARRAY_SIZE(by_refusal_values) == REFUSAL_COUNT,
               "every cause has a name");

static void write_index(struct writer *out, size_t index)
{
    write_format(out, "%zu", index);
}

static void write_reason(struct writer *out, size_t index)
{
    write_format(out, "0x%02zx", index);
}

static void write_edge_cause(struct writer *out, size_t index)
{
    write_format(out, "%s", edge_cause_name((enum edge_cause)index));
}

static void write_net_drop(struct writer *out, size_t index)
{
    write_format(out, "%s", net_drop_name((enum net_drop)index));
}

static const struct figure_label by_core = {"core", MAX_CORES, .write_value = write_index};
static const struct figure_label by_reason = {"reason", UINT8_MAX + 1, .write_value = write_reason,
                                              .leaves_out_zeros = true};
static const struct figure_label by_ending = {"cause", EDGE_CAUSE_COUNT, .write_value = write_edge_cause};
static const struct figure_label by_net_drop = {"cause", NET_DROP_COUNT, .write_value = write_net_drop};
static const struct figure_label by_bridge = {"bridge", BRIDGES_MAX, .texts_offset = AT(bridges.names)};

#define GAUGE(name, topic, member, help, ...)   {name, topic, help, AT(member), .kind = FIGURE_GAUGE, __VA_ARGS__}
#define COUNTER(name, topic, member, help, ...) {name, topic, help, AT(member), .kind = FIGURE_COUNTER, __VA_ARGS__}
#define TEXT(name, topic, member, help, ...)    {name, topic, help, AT(member), .kind = FIGURE_TEXT, __VA_ARGS__}
#define RATE(topic, rate, what)                                                                               \
    GAUGE(NULL, "load/" topic, rates[rate], what " a minute, as a moving average", .unit = FIGURE_HUNDREDTHS, \
          .label = &by_window)

const struct figure figure_table[] = {
    TEXT("version", "version", version, "The release", .before = "KeelMQ version "),
    TEXT("fingerprint", "config/fingerprint", fingerprint, "The configuration in force"),
    GAUGE("healthy", "healthy", is_healthy, "1 unless the disk is loading, full, failing or failed"),
    GAUGE("uptime_seconds", "uptime", uptime_s, "Time since the start", .after = " seconds"),
    GAUGE("time_seconds", "clock/time", unix_time_s, "The broker's clock, since 1970"),
    TEXT("clock_source", "clock/source", clock.source, "Where the date comes from: machine, floor or servers"),
    GAUGE("clock_below_floor", "clock/below_floor", clock.is_below_floor, "1 while the date is only the floor's"),
    GAUGE("clock_floor_seconds", "clock/floor", clock.floor_s, "A time that has surely passed, since 1970"),
    GAUGE("clock_sync_age_seconds", "clock/sync_age", clock.synchronized_age_s,
          "Time since time.servers last agreed with the clock, or since the start"),
    COUNTER("clock_steps_total", "clock/steps", clock.steps, "Steps of more than a second that SNTP made"),
    COUNTER("clock_failed_polls_total", "clock/failed_polls", clock.failed_rounds,
            "SNTP polls with no usable majority"),
    COUNTER("stalls_total", "watchdog/stalls", stalls, "Times that the host kept a core waiting for 250 ms or more"),
    GAUGE("longest_stall_seconds", "watchdog/longest_stall", longest_stall_us, "The longest of those",
          .unit = FIGURE_MICROSECONDS),
    COUNTER("watchdog_overruns_total", "watchdog/overruns", overruns, "Handlers that ran past the watchdog's limit"),
    GAUGE("entropy_jitter_only", "entropy/jitter_only", entropy_is_jitter, "1 if only CPU jitter gave enough entropy"),
    GAUGE("certificate_remaining_seconds", "certificates/days_left", certificate_left_s,
          "Until the first of its kind expires", .unit = FIGURE_DAYS_IN_SYS, .label = &by_expiry),

    GAUGE("clients_connected", "clients/connected", broker.connections, "Clients that are connected"),
    GAUGE("clients_maximum", "clients/maximum", broker.most_connections, "The most that were connected at once"),
    GAUGE("sessions", "clients/total", broker.sessions, "Sessions, with a connection or without"),
    GAUGE("sessions_offline", "clients/disconnected", sessions_offline, "Sessions without a connection"),
    COUNTER("sessions_expired_total", "clients/expired", broker.sessions_expired, "Sessions that expired"),
    GAUGE("subscriptions", "subscriptions/count", broker.subscriptions, "Subscriptions"),
    GAUGE("retained_messages", "retained messages/count", broker.retained,
          "Retained messages, apart from the broker's own"),
    COUNTER("retained_expired_total", "retained messages/expired", broker.retained_expired,
            "Retained messages that expired"),

    COUNTER("publish_received_total", "publish/messages/received", broker.messages_received,
            "PUBLISH packets received"),
    COUNTER("publish_sent_total", "publish/messages/sent", broker.messages_sent,
            "PUBLISH packets sent, apart from the broker's own"),
    COUNTER("packets_received_total", "messages/received", broker.packets_received, "MQTT packets received"),
    COUNTER("packets_sent_total", "messages/sent", packets_sent, "MQTT packets sent"),
    COUNTER("bytes_received_total", "bytes/received", broker.bytes_received, "Bytes of MQTT received"),
    COUNTER("bytes_sent_total", "bytes/sent", broker.bytes_sent, "Bytes of MQTT sent"),
    COUNTER(NULL, "publish/messages/dropped", messages_dropped, "Messages that a subscriber did not get"),
    COUNTER("messages_dropped_total", "drops", broker.drops, "Messages that a subscriber did not get",
            .label = &by_drop),
    COUNTER("requests_refused_total", "refused", broker.refusals, "Publishes and subscriptions that were refused",
            .label = &by_refusal),
    COUNTER("publisher_pauses_total", "pauses/subscriber", broker.pauses, "Times a publisher waited for a subscriber"),
    COUNTER("publisher_slowdowns_total", "pauses/rate", broker.slowdowns,
            "Times a publisher waited for its rate limit"),
    COUNTER("disk_pauses_total", "pauses/disk", broker.store_pauses, "Times a client waited for a congested disk"),
    COUNTER("subscriber_lags_total", "lags", broker.lags, "Times a subscriber was found to lag"),
    RATE("messages/received", RATE_PACKETS_RECEIVED, "MQTT packets received"),
    RATE("messages/sent", RATE_PACKETS_SENT, "MQTT packets sent"),
    RATE("publish/received", RATE_PUBLISH_RECEIVED, "PUBLISH packets received"),
    RATE("publish/sent", RATE_PUBLISH_SENT, "PUBLISH packets sent"),
    RATE("publish/dropped", RATE_PUBLISH_DROPPED, "Messages dropped"),
    RATE("bytes/received", RATE_BYTES_RECEIVED, "Bytes received"),
    RATE("bytes/sent", RATE_BYTES_SENT, "Bytes sent"),
    RATE("connections", RATE_CONNECTIONS, "CONNECT packets"),

    COUNTER("connections_opened_total", "connections/opened", edge.opened, "TCP connections that were taken"),
    COUNTER("handshakes_total", "connections/handshakes", edge.handshakes, "TLS handshakes that succeeded"),
    COUNTER("connections_ended_total", "connections/ended", edge.ended, "Connections that ended or were refused",
            .label = &by_ending),
    COUNTER("clients_closed_total", "connections/closed", broker.closes,
            "Clients that the broker closed or refused, by MQTT 5 reason code", .label = &by_reason),

    GAUGE("memory_used_bytes", "heap/current", memory_used_bytes, "Memory in use"),
    GAUGE("memory_capacity_bytes", "heap/capacity", memory_capacity_bytes,
          "All memory; its last eighth is kept for clients that are connected"),
    GAUGE("core_load_percent", "cores/load", core_load_percent, "How much of the last few seconds a core was awake",
          .label = &by_core),
    COUNTER("core_busy_seconds_total", "cores/busy_seconds", core_busy_us, "How long a core has been awake",
            .unit = FIGURE_MICROSECONDS, .label = &by_core),
    COUNTER("core_handshakes_total", "cores/handshakes", core_handshakes, "TLS handshakes that succeeded on a core",
            .label = &by_core),

    TEXT("disk_state", "disk/state", disk.state, "The disk: none, loading, ready, full, failing or failed"),
    GAUGE("durable", "disk/durable", disk.is_durable, "1 if there is a disk, and the store has not failed"),
    GAUGE("database_used_bytes", "disk/database/used", disk.database_used_bytes, "What the database takes"),
    GAUGE("database_capacity_bytes", "disk/database/capacity", disk.database_capacity_bytes,
          "What the database may take"),
    GAUGE("telemetry_used_bytes", "disk/telemetry/used", disk.telemetry_used_bytes, "What the telemetry log takes"),
    GAUGE("telemetry_capacity_bytes", "disk/telemetry/capacity", disk.telemetry_capacity_bytes,
          "What the telemetry log may take"),
    GAUGE("backup_age_seconds", "disk/backup_age", disk.backup_age_s, "Time since the last backup, if there is one"),
    COUNTER("disk_damage_total", "disk/damage", disk.damage_found, "Damage that was found on the disk"),
    COUNTER("worker_restarts_total", "disk/worker_restarts", disk.worker_restarts, "Restarts of the database's worker"),

    COUNTER("frames_received_total", "network/frames/received", net.frames_received, "Ethernet frames received"),
    COUNTER("frames_sent_total", "network/frames/sent", net.frames_sent, "Ethernet frames sent"),
    COUNTER("frames_relayed_total", "network/frames/relayed", net.frames_relayed, "Frames handed to another core"),
    COUNTER("frames_dropped_total", "network/drops", net.drops, "Frames that were dropped", .label = &by_net_drop),
    COUNTER("tcp_retransmissions_total", "network/retransmissions", net.retransmissions, "TCP segments sent again"),

    GAUGE("bridge_connected", "bridges/connected", bridges.is_connected, "1 while the remote has accepted the bridge",
          .label = &by_bridge),
    GAUGE("bridge_queued_messages", "bridges/queued/messages", bridges.queued,
          "Messages that the remote has yet to acknowledge", .label = &by_bridge),
    GAUGE("bridge_queued_bytes", "bridges/queued/bytes", bridges.queued_bytes,
          "The size of those that are not yet sent", .label = &by_bridge),
    GAUGE("bridge_lag_seconds", "bridges/lag", bridges.lag_us,
          "How long the bridge has been behind; 0 if nothing waits", .unit = FIGURE_MICROSECONDS, .label = &by_bridge),
    COUNTER("bridge_sent_total", "bridges/sent", bridges.sent, "Messages that the remote took", .label = &by_bridge),
    COUNTER("bridge_received_total", "bridges/received", bridges.received, "Messages that were taken from the remote",
            .label = &by_bridge),
    COUNTER("bridge_dropped_total", "bridges/dropped", bridges.dropped, "Messages that the other side could not take",
            .label = &by_bridge),
    COUNTER("bridge_queue_dropped_total", "bridges/queue_dropped", bridges.queue_dropped,
            "Messages that the queue left out, as when it was full", .label = &by_bridge),
    COUNTER("bridge_failures_total", "bridges/failures", bridges.failures, "Attempts and connections that failed",
            .label = &by_bridge),

    GAUGE("backbone_connected", "backbone/connected", backbone.is_connected,
          "1 while the cluster stores what this node sends, and it has caught up"),
    GAUGE("backbone_nodes", "backbone/nodes", backbone.nodes,
          "Nodes that were heard from in the last 5 s, with this one"),
    GAUGE("backbone_namesakes", "backbone/namesakes", backbone.namesakes,
          "Those of the others that have this node's name"),
    GAUGE("backbone_group_members", "backbone/group_members", backbone.group_members,
          "Members of share groups that are online on those nodes"),
    GAUGE("backbone_queued_messages", "backbone/queued/messages", backbone.queued,
          "Messages and changes that the cluster has yet to store"),
    GAUGE("backbone_queued_bytes", "backbone/queued/bytes", backbone.queued_bytes, "Their size"),
    GAUGE("backbone_unread_records", "backbone/unread", backbone.unread,
          "Batches and changes in the cluster that this node has yet to take"),
    GAUGE("backbone_lag_seconds", "backbone/lag", backbone.lag_us,
          "How far this node is behind, in sending or in reading", .unit = FIGURE_MICROSECONDS),
    COUNTER("backbone_sent_total", "backbone/sent", backbone.sent, "Messages that the cluster stored"),
    COUNTER("backbone_received_total", "backbone/received", backbone.received,
            "Messages that were taken from the cluster"),
    COUNTER("backbone_duplicates_total", "backbone/duplicates", backbone.duplicates,
            "Messages that came again, and were left out"),
    COUNTER("backbone_dropped_total", "backbone/dropped", backbone.dropped,
            "What was too large for the cluster, or of no use to this node"),
    COUNTER("backbone_missed_total", "backbone/missed", backbone.missed,
            "Batches that left the log before this node had read them"),
    COUNTER("backbone_takeovers_total", "backbone/takeovers", backbone.takeovers,
            "Connections closed because their client connected to another node"),
    COUNTER("backbone_failures_total", "backbone/failures", backbone.failures, "Attempts and connections that failed"),
    COUNTER("commands_done_total", "commands/done", commands_done, "Operators' commands that succeeded"),
    COUNTER("commands_failed_total", "commands/failed", commands_failed,
            "Operators' commands that were refused or failed"),
    {0},
};
