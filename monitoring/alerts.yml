# Prometheus alert rules for KeelMQ. They expect a scrape job called keelmq; see docs/monitoring.md.
groups:
  - name: keelmq
    rules:
      - alert: KeelMQDown
        expr: up{job="keelmq"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: KeelMQDiskUnwell
        expr: keelmq_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} is full or failing. `keelmq admin status` says which."

      - alert: KeelMQNotDurable
        expr: keelmq_durable == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} stores nothing, so a restart loses its sessions and retained messages."

      - alert: KeelMQDiskDamaged
        expr: increase(keelmq_disk_damage_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} found damage on its disk. Download a backup, and replace the disk."

      - alert: KeelMQDatabaseFilling
        expr: keelmq_database_used_bytes / keelmq_database_capacity_bytes > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The database of {{ $labels.instance }} is {{ $value | humanizePercentage }} full."

      # A database that does not change is not backed up again.
      - alert: KeelMQBackupOld
        expr: keelmq_backup_age_seconds > 86400 and changes(keelmq_database_used_bytes[12h] offset 12h) > 0
        labels: {severity: warning}
        annotations:
          summary: "The last backup of {{ $labels.instance }} is {{ $value | humanizeDuration }} old."

      - alert: KeelMQCertificateExpiring
        expr: keelmq_certificate_remaining_seconds{kind!="crl"} < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} certificate of {{ $labels.instance }} has {{ $value | humanizeDuration }} left."

      - alert: KeelMQCRLExpiring
        expr: keelmq_certificate_remaining_seconds{kind="crl"} < 2 * 86400
        labels: {severity: warning}
        annotations:
          summary: "A CRL of {{ $labels.instance }} has {{ $value | humanizeDuration }} left."

      - alert: KeelMQClockWrong
        expr: abs(keelmq_time_seconds - timestamp(keelmq_time_seconds)) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.instance }} is {{ $value | humanizeDuration }} from that of Prometheus."

      # New connections are turned away from 87.5%.
      - alert: KeelMQMemoryShort
        expr: keelmq_memory_used_bytes / keelmq_memory_capacity_bytes > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its memory."

      - alert: KeelMQCoreSaturated
        expr: rate(keelmq_core_busy_seconds_total[5m]) > 0.95
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Core {{ $labels.core }} of {{ $labels.instance }} hardly ever sleeps."

      - alert: KeelMQDroppingMessages
        expr: rate(keelmq_messages_dropped_total{cause!="expired"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops messages ({{ $labels.cause }}). Its log names the subscribers."

      - alert: KeelMQBridgeDown
        expr: keelmq_bridge_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Bridge {{ $labels.bridge }} of {{ $labels.instance }} is down. The log says why."

      # This also catches a bridge that keeps connecting, and gets nothing across.
      - alert: KeelMQBridgeBehind
        expr: keelmq_bridge_lag_seconds > 900
        labels: {severity: warning}
        annotations:
          summary: "Bridge {{ $labels.bridge }} of {{ $labels.instance }} is {{ $value | humanizeDuration }} behind."

      - alert: KeelMQBridgeLosingMessages
        expr: increase(keelmq_bridge_dropped_total[15m]) + increase(keelmq_bridge_queue_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Bridge {{ $labels.bridge }} of {{ $labels.instance }} has dropped messages. The log says why."

      - alert: KeelMQBackboneDown
        expr: keelmq_backbone_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is cut off from the other nodes. Its log says why."

      - alert: KeelMQBackboneBehind
        expr: keelmq_backbone_lag_seconds > 60 and keelmq_backbone_connected == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind its backbone."

      - alert: KeelMQBackboneMissed
        expr: increase(keelmq_backbone_missed_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Messages left the backbone's log before {{ $labels.instance }} had read them."

      - alert: KeelMQRefusingClients
        expr: rate(keelmq_connections_ended_total{cause=~"bad_certificate|bad_login|not_admitted"}[5m]) > 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing clients ({{ $labels.cause }}). See `keelmq admin refusals`."

      - alert: KeelMQRestarted
        expr: resets(keelmq_uptime_seconds[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has restarted."
