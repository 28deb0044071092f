"""Each rule of monitoring/alerts.yml fires for the trouble that it names, and not for a broker that is well."""

import json
import re
import subprocess

from harness import DEADLINE_S, ROOT

ALERTS = ROOT / "monitoring/alerts.yml"
DAY_S = 86400

# A sample each minute, for 13 hours: "START+STEPxCOUNT". The rules are judged at the last.
MINUTES = 780
WELL = {
    'up{job="keelmq"}': "1x780",
    "keelmq_healthy": "1x780",
    "keelmq_durable": "1x780",
    "keelmq_disk_damage_total": "3x780",
    "keelmq_database_used_bytes": "0+1x780",
    "keelmq_database_capacity_bytes": "1000x780",
    "keelmq_backup_age_seconds": "3600x780",
    'keelmq_certificate_remaining_seconds{kind="server"}': f"{31 * DAY_S}x780",
    'keelmq_certificate_remaining_seconds{kind="crl"}': f"{3 * DAY_S}x780",
    "keelmq_time_seconds": "30+60x780",
    "keelmq_memory_used_bytes": "79x780",
    "keelmq_memory_capacity_bytes": "100x780",
    'keelmq_core_busy_seconds_total{core="0"}': "0+54x780",
    'keelmq_messages_dropped_total{cause="expired"}': "0+9x780",
    'keelmq_messages_dropped_total{cause="queue_full"}': "5x780",
    'keelmq_bridge_connected{bridge="hq"}': "1x778 0x1",
    'keelmq_bridge_lag_seconds{bridge="hq"}': "600x780",
    'keelmq_bridge_dropped_total{bridge="hq"}': "2x780",
    'keelmq_bridge_queue_dropped_total{bridge="hq"}': "2x780",
    "keelmq_backbone_connected": "1x780",
    "keelmq_backbone_lag_seconds": "59x780",
    "keelmq_backbone_missed_total": "2x780",
    'keelmq_connections_ended_total{cause="bad_login"}': "0+30x780",
    "keelmq_uptime_seconds": "0+60x780",
}
TROUBLES = {
    "KeelMQDown": ('up{job="keelmq"}', "1x770 0x9"),
    "KeelMQDiskUnwell": ("keelmq_healthy", "1x770 0x9"),
    "KeelMQNotDurable": ("keelmq_durable", "0x780"),
    "KeelMQDiskDamaged": ("keelmq_disk_damage_total", "0x770 1x9"),
    "KeelMQDatabaseFilling": ("keelmq_database_capacity_bytes", "900x780"),
    "KeelMQBackupOld": ("keelmq_backup_age_seconds", f"{DAY_S}+60x780"),
    "KeelMQCertificateExpiring": ('keelmq_certificate_remaining_seconds{kind="server"}', f"{29 * DAY_S}x780"),
    "KeelMQCRLExpiring": ('keelmq_certificate_remaining_seconds{kind="crl"}', f"{DAY_S}x780"),
    "KeelMQClockWrong": ("keelmq_time_seconds", "-90+60x780"),
    "KeelMQMemoryShort": ("keelmq_memory_used_bytes", "81x780"),
    "KeelMQCoreSaturated": ('keelmq_core_busy_seconds_total{core="0"}', "0+59x780"),
    "KeelMQDroppingMessages": ('keelmq_messages_dropped_total{cause="queue_full"}', "0+1x780"),
    "KeelMQBridgeDown": ('keelmq_bridge_connected{bridge="hq"}', "1x770 0x9"),
    "KeelMQBridgeBehind": ('keelmq_bridge_lag_seconds{bridge="hq"}', "0x760 0+60x19"),
    "KeelMQBridgeLosingMessages": ('keelmq_bridge_queue_dropped_total{bridge="hq"}', "2x775 3x4"),
    "KeelMQBackboneDown": ("keelmq_backbone_connected", "1x770 0x9"),
    "KeelMQBackboneBehind": ("keelmq_backbone_lag_seconds", "61x780"),
    "KeelMQBackboneMissed": ("keelmq_backbone_missed_total", "0x770 1x9"),
    "KeelMQRefusingClients": ('keelmq_connections_ended_total{cause="bad_login"}', "0+90x780"),
    "KeelMQRestarted": ("keelmq_uptime_seconds", "0+60x770 0+60x9"),
}


def series_of(instance, changed):
    for series, values in (WELL | changed).items():
        name, _, labels = series.rstrip("}").partition("{")
        yield {"series": f'{name}{{instance="{instance}",{labels}}}', "values": values}


def test_each_alert_fires_for_its_own_broker_only(tmp_path):
    assert list(TROUBLES) == re.findall(r"alert: (\w+)", ALERTS.read_text())
    brokers = {"well": {}} | {alert: dict([trouble]) for alert, trouble in TROUBLES.items()}
    test = {
        "interval": "1m",
        "input_series": [series for broker in brokers.items() for series in series_of(*broker)],
        "promql_expr_test": [{
            "expr": 'count by (alertname, instance) (ALERTS{alertstate="firing"})',
            "eval_time": f"{MINUTES}m",
            "exp_samples": [{"labels": f'{{alertname="{alert}",instance="{alert}"}}', "value": 1}
                            for alert in TROUBLES],
        }],
    }
    path = tmp_path / "test.yml"
    path.write_text(json.dumps({"rule_files": [str(ALERTS)], "evaluation_interval": "5m", "tests": [test]}))
    result = subprocess.run(["promtool", "test", "rules", path], capture_output=True, text=True, timeout=2 * DEADLINE_S)
    assert result.returncode == 0, result.stdout + result.stderr
