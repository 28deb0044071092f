"""The metrics port, a real Prometheus, and what monitoring/ ships for it."""

import http.client
import json
import re
import socket
import subprocess
import time
import urllib.parse

import pytest

from harness import DEADLINE_S, ROOT, SERVE, Broker, Folder, Process, Target, free_port, keelmq, links
from harness.disks import Disk

ALERTS = ROOT / "monitoring/alerts.yml"
DASHBOARD = ROOT / "monitoring/grafana-dashboard.json"
METRIC_NAME = re.compile(r"\bkeelmq_\w+")
POLL_S = 0.1

pytestmark = pytest.mark.targets(SERVE, Target("x86_64", 2), Target("aarch64", 2))


def metrics_on(port, networks='"127.0.0.1/32", "10.0.2.2/32"'):
    return f"[metrics]\nenabled = true\nport = {port}\nallow_from = [{networks}]\n"


@pytest.fixture(scope="module")
def shared_broker(target, tmp_path_factory):
    path, port = tmp_path_factory.mktemp("metrics"), free_port()
    folder = Folder(path / "broker", metrics_on(port) + "[storage]\nbackup_interval_s = 1\n")
    folder.ports["metrics"] = port
    with Broker.start(target, folder, arguments=["--disk", Disk.create(path / "disk")]) as running:
        yield running


def get(port, path, source="127.0.0.1"):
    connection = http.client.HTTPConnection("127.0.0.1", port, DEADLINE_S, (source, 0))
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def eventually(attempt):
    deadline = time.monotonic() + DEADLINE_S
    while not (outcome := attempt()):
        assert time.monotonic() < deadline
        time.sleep(POLL_S)
    return outcome


def full_scrape(broker):
    """Some figures are absent until there is something to say."""
    def scrape():
        status, text = get(broker.folder.ports["metrics"], "/metrics")
        assert status == 200
        return "keelmq_backup_age_seconds" in text and text

    for _ in range(2):
        broker.connect(client_id="taken over").publish("state", b"1", retain=True)
    return eventually(scrape)


@pytest.fixture(scope="module")
def scrape_with_links(tmp_path_factory):
    """Of a broker with a bridge and a backbone, whose figures others lack. Their peer never answers."""
    with socket.create_server(("127.0.0.1", 0)) as peer:
        port, address = free_port(), f"127.0.0.1:{peer.getsockname()[1]}"
        peers = (f'[backbone]\nservers = "{address}"\ntls = false\nfilters = "a"\n'
                 f'[[bridge]]\nname = "hq"\naddress = "{address}"\ntls = false\nclient_id = "site"\nout = "a"\n')
        with Broker.start(SERVE, Folder(tmp_path_factory.mktemp("links") / "broker", metrics_on(port) + peers)):
            return get(port, "/metrics")[1]


def test_exposition_passes_promtool_and_has_all_that_is_named(broker, scrape_with_links):
    served = set()
    for text in (full_scrape(broker), scrape_with_links):
        lint = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
        assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")
        served.update(METRIC_NAME.findall(text))

    for shipped in (ALERTS, DASHBOARD):
        named = set(METRIC_NAME.findall(shipped.read_text()))
        assert named and named <= served
    documented = set(re.findall(r"^\| `(\w+)", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE))
    assert {name.removeprefix("keelmq_").removesuffix("_info") for name in served} <= documented


def test_prometheus_scrapes_it_and_runs_the_rules_and_the_dashboard(broker, tmp_path):
    def api(path, **parameters):
        try:
            status, text = get(port, f"/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        except ConnectionRefusedError:
            return None
        assert status in (200, 503), text
        return status == 200 and json.loads(text)["data"]

    def value_of(expression):
        answer = api("query", query=expression)
        return answer and answer["result"] and answer["result"][0]["value"][1]

    port, instance = free_port(), f"127.0.0.1:{broker.folder.ports['metrics']}"
    config = tmp_path / "prometheus.yml"
    config.write_text(json.dumps({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [{"job_name": "keelmq", "static_configs": [{"targets": [instance]}]}],
    }))
    subprocess.run(["promtool", "check", "config", "--lint-fatal", config], check=True, capture_output=True)
    broker.connect().subscribe("a", "b", "c")

    with Process(["prometheus", f"--config.file={config}", f"--storage.tsdb.path={tmp_path / 'data'}",
                  f"--web.listen-address=127.0.0.1:{port}"]):
        eventually(lambda: value_of('keelmq_subscriptions{job="keelmq"}') == "3")
        eventually(lambda: {rule["health"] for rule in api("rules")["groups"][0]["rules"]} == {"ok"})
        for panel in json.loads(DASHBOARD.read_text())["panels"]:
            for query in panel["targets"]:
                expression = query["expr"].replace("$instance", instance).replace("$__rate_interval", "1m")
                assert api("query", query=expression)


@pytest.mark.parametrize("request_bytes, answer", [
    (b"GET /health HTTP/1.0\r\n\r\n", rb"200 OK\r\n.*\r\n\r\nok\n"),
    (b"HEAD /metrics?x=1 HTTP/1.1\r\nHost: a\r\n\r\n", rb"200 OK\r\n.*Content-Length: \d{4,}\r\n.*close\r\n\r\n"),
    (b"GET / HTTP/1.1\r\n\r\n", rb"404 .*"),
    (b"POST /metrics HTTP/1.1\r\n\r\n", rb"405 .*"),
    (b"\x16", rb"400 .*"),
], ids=["health", "head", "other path", "other method", "TLS"])
def test_http(broker, request_bytes, answer):
    link = broker.tcp("metrics")
    link.sendall(request_bytes)
    link.shutdown(socket.SHUT_WR)
    assert re.fullmatch(rb"HTTP/1.1 " + answer, links.receive_until_closed(link), re.DOTALL)


def test_silent_peers_keep_out_neither_a_scraper_nor_a_client(broker):
    for _ in range(40):
        broker.tcp("metrics").sendall(b"GET /met")
        assert get(broker.folder.ports["metrics"], "/health") == (200, "ok\n")
    broker.connect().ping()


@pytest.mark.targets(SERVE)
def test_other_networks_get_nothing(start):
    port = free_port()
    start(metrics_on(port, '"127.0.0.2/32"'))
    assert get(port, "/health", "127.0.0.2") == (200, "ok\n")
    with pytest.raises(ConnectionError):
        get(port, "/metrics")


@pytest.mark.parametrize("settings, complaint", [
    (metrics_on(9883, ""), "no network is allowed to read the metrics"),
    (metrics_on(9883, '"0.0.0.0/0"'), "the whole internet"),
    (None, "is also tls.port"),
], ids=["no network", "all networks", "taken port"])
def test_configuration_mistakes(folder, settings, complaint):
    folder.configure(settings or metrics_on(folder.ports["tls"]))
    assert complaint in keelmq("config", "check", folder.config, check=False).stderr
