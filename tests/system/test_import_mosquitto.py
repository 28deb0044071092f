"""`keelmq config import-mosquitto`, beside the Mosquitto whose files it reads."""

import re
import shutil
import subprocess
import tomllib

import pytest

from harness import BUILD, DEADLINE_S, SERVE, Broker, Folder, keelmq

MOSQUITTO = shutil.which("mosquitto") or "/usr/sbin/mosquitto"

# Everyone may read `end`, which follows all that a test publishes.
ACL = """
topic read public/#
topic write inbox/+
topic read end

pattern readwrite own/%u/#
pattern deny own/%u/locked
pattern write from/%c/x-%c
pattern read news/#
pattern deny idle/#

user admin
topic #
topic $app/#

user alice smith
topic read sensors/+/temperature
topic deny sensors/vault/#
topic write my room/lamp
topic read end

user bob
topic readwrite sensors/#
topic idle/bob
topic read end

user device-1
topic write sensors/1/#
topic read end

user c++
topic read end

user bob
topic deny news/gossip
"""

TOPICS = ["public/a", "public", "inbox/a", "inbox/a/b", "own/bob", "own/bob/a", "own/bob/locked", "own/device-1/a",
          "own/device-1/locked", "own/alice smith/a", "own/anonymous/a", "from/id-bob/x-id-bob",
          "from/id-None/x-id-None", "news/a", "news/gossip", "idle/bob", "sensors/1/temperature",
          "sensors/vault/temperature", "my room/lamp", "$app/a", "devices/device-1/a", "users/bob/a", "other"]

PASSWORDS = {"admin": "admin's", "alice smith": "two words", "bob": "p\u00e4ss:word", "c++": "plus"}


def run_import(site, *arguments, check=True):
    result = subprocess.run([BUILD / "asan/keelmq", "config", "import-mosquitto", site / "mosquitto.conf",
                             "-o", site / "imported", *arguments], capture_output=True, text=True, timeout=DEADLINE_S)
    assert result.returncode == (0 if check else 1) and "Sanitizer" not in result.stderr, result.stderr
    return result


def write(site, files):
    for name, text in files.items():
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(text)


def noted(result):
    """The places that it lists."""
    return [f"{name}:{line}" for name, line in re.findall(r"^\S*/([^/:]+):(\d+): ", result.stderr, re.M)]


def imported(site):
    return tomllib.loads((site / "imported/keelmq.toml").read_text())


@pytest.fixture
def site(tmp_path):
    """Mosquitto's folder. Its certificates and ports come from a folder of ours."""
    site = Folder(tmp_path / "site")
    (site / "passwd").touch(0o600)
    for name, password in PASSWORDS.items():
        subprocess.run(["mosquitto_passwd", "-H", "sha512" if name == "bob" else "sha512-pbkdf2", "-b", site / "passwd",
                        name, password], check=True, capture_output=True)
    (site / "acl").write_text(ACL)
    return site


def tls(site):
    return f"certfile {site / 'server.pem'}\nkeyfile {site / 'server.key'}\ncafile {site / 'ca.pem'}\n"


def admit(broker, listener, certificate, name, password=None):
    login = {"user_name": name, "password": (password or PASSWORDS.get(name, "any")).encode()} if name else {}
    try:
        client = broker.open(certificate, listener)
        return client if client.try_connect(client_id=f"id-{name or certificate}-{listener}".removesuffix("-plain")
                                            + (password or ""), **login) == 0 else None
    except (OSError, EOFError):
        return None


def outcomes(broker, visitors, topics):
    """For each who gets in: where it may publish, and what it receives. The first may use every topic."""
    clients = {visitor: client for visitor in visitors if (client := admit(broker, *visitor))}
    written = {visitor: [topic for topic in topics if client.try_publish(topic) < 0x80]
               for visitor, client in clients.items()}
    for client in clients.values():
        client.subscribe("#", "$app/#")
    for topic in topics:
        clients[visitors[0]].try_publish(topic)
    clients[visitors[0]].publish("end", b"end")
    return {visitor: (written[visitor], [message.topic for message in client.messages_before(b"end")])
            for visitor, client in clients.items()}


def compare(site, target, visitors, topics=TOPICS):
    with Broker([MOSQUITTO, "-c", site / "mosquitto.conf"], site, ready=r"mosquitto version \S+ running") as mosquitto:
        expected = outcomes(mosquitto, visitors, topics)
    run_import(site)
    with Broker(target.command(site / "imported/keelmq.toml"), site, target=target) as broker:
        assert outcomes(broker, visitors, topics) == expected
    return expected


def test_logins_and_certificates_fare_as_in_mosquitto(site, target):
    ports = site.ports
    write(site, {
        "mosquitto.conf": f"user root\npassword_file {site / 'passwd'}\nacl_file {site / 'acl'}\n"
                          f"listener {ports['plain']}\ninclude_dir {site / 'conf.d'}\n",
        "conf.d/tls.conf": f"listener {ports['tls']}\n{tls(site)}require_certificate true\n"
                           "use_identity_as_username true\n",
        "conf.d/web.conf": f"listener {ports['wss']}\nprotocol websockets\n{tls(site)}",
        "conf.d/old.conf.bak": "allow_anonymous true\n",
    })
    welcome = [*(("plain", None, name) for name in PASSWORDS), ("tls", "device-1", None), ("tls", "device-1", "admin"),
               ("wss", None, "bob")]
    unwelcome = [("plain", None, None), ("plain", None, "eve"), ("plain", None, "bob", "wrong"), ("tls", None, None),
                 ("wss", None, None)]
    result = compare(site, target, welcome + unwelcome)
    assert list(result) == welcome
    assert result["plain", None, "alice smith"] == (
        ["own/alice smith/a", "my room/lamp"], ["own/alice smith/a", "news/a", "news/gossip", "sensors/1/temperature"])
    assert result["plain", None, "c++"] == ([], [])


def test_settings_for_each_listener_fare_as_in_mosquitto(site):
    ports = site.ports
    write(site, {"mosquitto.conf": f"per_listener_settings true\nuser root\n"
                                   f"listener {ports['wss']}\nprotocol websockets\n{tls(site)}"
                                   f"password_file {site / 'passwd'}\n"
                                   f"listener {ports['plain']}\nallow_anonymous true\nacl_file {site / 'acl'}\n"
                                   f"listener {ports['tls']}\n{tls(site)}require_certificate true\n"
                                   f"allow_anonymous true\nacl_file {site / 'acl'}\n"})
    visitors = [("wss", None, "bob"), ("plain", None, None), ("tls", "device-1", None), ("wss", None, None)]
    result = compare(site, SERVE, visitors, [topic for topic in TOPICS if topic[0] != "$"])
    assert list(result) == visitors[:3]
    assert result["plain", None, None][0] == ["inbox/a", "from/id-None/x-id-None"]


def test_debians_own_layout_when_copied_elsewhere(site):
    write(site, {
        "mosquitto.conf": "pid_file /run/m.pid\npersistence true\n# a comment\ninclude_dir /absent/mosquitto/conf.d\n",
        "conf.d/B.conf": "max_queued_messages 7\nconnection cloud\naddress 192.0.2.1\n"
                         "remote_password hunter2\ntopic # out\n",
        "conf.d/a.conf": "max_queued_messages 5\nlistener 1883\nmax_connections 50\n"
                         "password_file /absent/mosquitto/passwd\n"
                         "max_packet_size 4096\npersistent_client_expiration 2d\nretain_available true\n",
    })
    result = run_import(site, "--allow-from", "192.168.1.0/24")
    bridge_without_id = (site / "imported/keelmq.toml").read_text().splitlines().index("[[bridge]]") + 1
    assert sorted(noted(result)) == ["B.conf:2", "a.conf:1", "a.conf:2", f"keelmq.toml:{bridge_without_id}",
                                     "mosquitto.conf:1", "mosquitto.conf:2"]
    assert "hunter2" not in result.stdout + result.stderr
    assert keelmq("config", "check", site / "imported").stdout.splitlines()[-1] in result.stdout
    config = imported(site)
    assert config["limits"] == {"connections": 50, "max_packet_bytes": 4096, "max_session_expiry_s": 172800,
                                "device": {"queue_messages": 7}, "plain": {"queue_messages": 7}}
    assert config["plain"]["allow_from"] == ["192.168.1.0/24"] and len(config["user"]) == len(PASSWORDS)
    assert "already exists" in run_import(site, check=False).stderr


def test_bridges_are_carried_over(site):
    own = Folder(site / "own")
    write(site, {"mosquitto.conf": f"""listener 1883
password_file passwd
connection to.hq
addresses hq.example:8883 2001:db8::1:8883 spare.example
bridge_cafile {own / "ca.pem"}
bridge_certfile {own / "service.pem"}
bridge_keyfile {own / "service.key"}
remote_clientid site-7
remote_username seven
remote_password open sesame
bridge_protocol_version mqttv50
keepalive_interval 30
topic data/# out 2 "" sites/7/
topic state/+ both 0 "" sites/7/
topic other/# in 1
topic $SYS/# out
connection old
address 192.0.2.1
clientid old
try_private false
topic # out 0 here/ # a comment
topic $share/group/a in 0 here/
connection unsafe
address 192.0.2.2
bridge_capath /etc/ssl/certs
topic #
"""})
    result = run_import(site, "--allow-from", "192.168.1.0/24")
    assert set(noted(result)) == {f"mosquitto.conf:{line}" for line in (1, 13, 15, 16, 22, 23)}
    assert imported(site)["bridge"] == [
        {"name": "to-hq", "address": ["hq.example:8883", "[2001:db8::1]:8883", "spare.example:1883"],
         "ca": str(own / "ca.pem"), "cert": str(own / "service.pem"), "key": str(own / "service.key"),
         "allow_tls12": True, "user_name": "seven", "password": "open sesame", "client_id": "site-7", "protocol": "5",
         "keep_alive_s": 30, "out": ["data/#", "state/+"], "in": ["state/+"], "qos": 1, "remote_prefix": "sites/7/"},
        {"name": "old", "address": ["192.0.2.1:1883"], "tls": False, "client_id": "old", "protocol": "3.1.1",
         "bridge_flag": False, "out": ["#"], "in": [], "qos": 0, "local_prefix": "here/"}]
    assert "sesame" not in keelmq("config", "show", site / "imported").stdout


@pytest.mark.parametrize("lines, reason", [
    ("listener 1884\nmount_point a/", "mount_point"),
    ("listener 1884\nprotocol websockets\nuse_username_as_clientid true", "client id"),
    ("listener 1884\nprotocol websockets\nplugin x.so", "plugins"),
    ("listener 0 /run/socket", "Unix"),
    ("listener 1884 127.0.0.1\nprotocol websockets\npassword_file passwd", "same networks"),
    ("listener 1884\nprotocol websockets\nallow_anonymous true", "same clients"),
    ("listener 1884\nprotocol websockets\npassword_file passwd\nacl_file acl", "same credentials and rules"),
    ("listener 1884\npassword_file passwd", "one port of this kind"),
    ("listener 1884\nTLS\nallow_anonymous true", "no anonymous clients over TLS"),
    ("listener 1884\nTLS\nrequire_certificate true\npassword_file passwd", "both a certificate and a password"),
    ("listener 1884\nTLS\nrequire_certificate true\nuse_subject_as_username true\nacl_file acl", "whole subject"),
    ("listener 1884\nTLS\nuse_identity_as_username true\npassword_file passwd", "admitted nobody"),
])
def test_a_listener_that_would_grant_more_is_left_out(site, lines, reason):
    write(site, {"mosquitto.conf": "per_listener_settings true\nlistener 1883\npassword_file passwd\n"
                                   + lines.replace("TLS\n", tls(site))})
    assert reason in run_import(site).stderr
    config = imported(site)
    assert "websocket" not in config and config["plain"]["port"] == 1883
    assert config["tls"] == {"port": 8883, "cert": "server.pem", "key": "server.key", "client_ca": "ca.pem"}


def test_a_rule_that_would_grant_more_is_left_out_and_a_deny_is_widened(site):
    good = (site / "passwd").read_text().splitlines()[0]
    write(site, {
        "mosquitto.conf": "listener 1883\npassword_file passwd\nacl_file acl\nallow_anonymous true\n",
        "passwd": f"{good}\nplain:hunter2\nx{good}\nx{good}\nnew:$argon2id$v=19$abc\nhunter2\n",
        "acl": "topic anonymous/#\nuser a*\ntopic stars\nuser admin\ntopic {id}/a\ntopic a/%u\ntopic read $SYS/#\n"
               "topic deny a/{b}/c\ntopic x/y\npattern x/#\npattern deny x/y\n",
    })
    result = run_import(site)
    assert noted(result) == [*(f"acl:{line}" for line in (1, 3, 5, 6, 7, 8, 9)), "mosquitto.conf:1", "mosquitto.conf:4",
                             *(f"passwd:{line}" for line in range(2, 7))]
    assert "hunter2" not in result.stderr
    config = imported(site)
    assert [user["name"] for user in config["user"]] == ["admin"]
    assert config["acl"][1:] == [{"who": "user:admin", "publish": ["x/y"], "subscribe": ["x/y"], "deny": ["a/#"]},
                                 {"who": "user:*", "publish": ["x/#"], "subscribe": ["x/#"], "deny": ["x/y"]}]


def test_no_listener_means_loopback_only(site):
    write(site, {"mosquitto.conf": ""})
    run_import(site)
    plain = imported(site)["plain"]
    assert (plain["auth"], plain["allow_from"]) == ("anonymous", ["127.0.0.0/8", "::1/128"])


def test_allow_from_says_when_it_opens_a_port_that_was_local(site):
    write(site, {"mosquitto.conf": "listener 1883 127.0.0.1\nallow_anonymous true\n"})
    assert "opens it to anybody there" in run_import(site, "--allow-from", "192.168.1.0/24").stderr


def test_local_logins_do_not_open_a_public_port_that_wanted_certificates(site):
    write(site, {"mosquitto.conf": f"per_listener_settings true\nlistener 8883\n{tls(site)}require_certificate true\n"
                                   "use_identity_as_username true\n"
                                   f"listener 8884 127.0.0.1\nprotocol websockets\n{tls(site)}password_file passwd\n"})
    assert "port 8884 is left out" in run_import(site).stderr
    assert "password_login" not in imported(site)["tls"]


def test_a_guard_that_has_lost_its_listener_is_an_error(site):
    write(site, {"mosquitto.conf": "per_listener_settings true\ninclude_dir conf.d\n",
                 "conf.d/a.conf": "listener 1883\nallow_anonymous true\n", "conf.d/b.conf": "acl_file acl\n"})
    assert "b.conf:1: acl_file: no `listener` line of this file" in run_import(site, check=False).stderr


def test_files_as_editors_save_them(site):
    write(site, {"mosquitto.conf": "listener 1883\npassword_file passwd\nacl_file acl\n"})
    run_import(site)
    expected = imported(site)
    shutil.rmtree(site / "imported")
    for name, encoding in ("mosquitto.conf", "utf-16"), ("passwd", "utf-8-sig"), ("acl", "utf-16-be"):
        (site / name).write_text((site / name).read_text().replace("\n", "  \r\n").rstrip(), encoding=encoding)
    run_import(site)
    assert imported(site) == expected


@pytest.mark.parametrize("conf, acl, complaint", [
    ("acl_fiel acl", "", "mosquitto.conf:3: `acl_fiel` is no option of Mosquitto 2.0. Did you mean acl_file?"),
    ("acl_file gone", "", "mosquitto.conf:3: cannot read "),
    ("require_certificate yes", "", "mosquitto.conf:3: require_certificate: write true or false"),
    ("listener 70000", "", "mosquitto.conf:3: listener: write a port"),
    ("per_listener_settings true", "", "mosquitto.conf:3: per_listener_settings comes after"),
    ("clientid_prefixes secure-", "", "no listener of"),
    ("acl_file acl", "user a\ntopic dney a", "acl:2: write read, write, readwrite or deny"),
    ("acl_file acl", "topic deny a/#/b", "acl:1: \"a/#/b\" is not a topic filter"),
    ("acl_file acl", "user a\nuser\ntopic #", "acl:2: a line is"),
    ("acl_file acl", "user a\rtopic deny b", "acl:1: a carriage return"),
])
def test_bad_input_writes_nothing(site, conf, acl, complaint):
    write(site, {"mosquitto.conf": f"listener 1883\npassword_file passwd\n{conf}\n", "acl": acl})
    assert complaint in run_import(site, check=False).stderr
    assert not (site / "imported").exists()
