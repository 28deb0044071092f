"""The tool's side of changing access. test_access.py has the broker's."""

import json

import pytest

from harness import SERVE, keelmq
from harness.admin import Admin
from harness.disks import Disk

pytestmark = pytest.mark.targets(SERVE)


@pytest.fixture
def admin(folder):
    return Admin(folder)


@pytest.fixture
def broker(start, folder, tmp_path):
    keelmq("key", "create", "control", "--dir", folder.path)
    return start('[admin]\ncontrol_key = "control.pub"\n[tls]\npassword_login = true',
                 arguments=["--disk", Disk.create(tmp_path / "disk")])


def test_apply_confirms_over_a_new_connection_or_says_that_it_could_not(broker, folder, admin):
    folder.configure("[storage]\nbackup_interval_s = 77")
    printed = admin("apply").stdout
    assert admin.json("status")["fingerprint"] in printed
    assert "at the next reboot: storage.backup_interval_s" in printed

    folder.configure("[admin]\nrollback_s = 600")
    fingerprint = admin.json("apply", "--no-confirm")["apply"]["fingerprint"]
    assert "on_trial" in admin.fails("apply")
    admin("confirm", fingerprint)

    folder.issue("other")
    folder.configure('[roles]\noperators = ["other"]')
    assert "NOT confirmed" in admin.fails("apply")
    assert "Rolled back" in admin("rollback", "--cert", "other").stdout  # it takes away that operator's own role
    assert admin.json("status")["fingerprint"] == fingerprint


def test_a_new_control_key_is_kept_only_by_its_holder(broker, folder, admin):
    keelmq("key", "create", "next", "--dir", folder.path)
    old, new = (["--control-key", folder / name] for name in ("control.key", "next.key"))
    folder.configure('[admin]\ncontrol_key = "next.pub"')
    assert "NOT confirmed" in admin.fails("apply")
    admin("rollback", *new)
    admin("apply", *old, *new)
    assert "is not the control key" in admin.fails("log", "level", "info")
    admin("log", "level", "info", *new)


def test_a_file_is_never_taken_for_a_name(broker, folder, admin):
    assert "devcie-1.pem" in admin.fails("revoke", "devcie-1.pem")
    assert admin.rows("revocations") == []
    (folder / "chain.pem").write_bytes((folder / "ca.pem").read_bytes() + (folder / "device-1.pem").read_bytes())
    device = broker.connect("device-1")
    assert admin.json("revoke", "chain.pem")["closed"] == 1
    device.expect_disconnect(0x87)
    admin("unrevoke", folder / "device-1.pem")
    broker.connect("device-1")


def test_names_come_from_a_file_and_each_is_in_the_audit_log(broker, folder, admin):
    names = [f"sensor {number} ü" for number in range(200)]
    (folder / "names.txt").write_text("\r\n".join(["# fleet", "", *names]), encoding="utf-16")
    results = admin.lines("allow", "first", "--from", folder / "names.txt")
    assert sum(result["changed"] for result in results) == 1 + len(names)
    assert admin.rows("registry", names[-1])[0]["allowed"]
    assert " ".join(entry["command"] for entry in admin.rows("audit", "--changes")).count("sensor") == len(names)
    assert "needs a NAME" in admin.fails("allow", status=2)


def test_a_password_leaves_the_tool_only_as_a_hash(broker, admin):
    admin("accounts", "add", "alice", input="wonderland\n")
    client = broker.connect(None, user_name="alice", password=b"wonderland")
    assert "alice" in admin("accounts").stdout
    admin("accounts", "remove", "alice")
    client.expect_disconnect(0x87)
    audit = json.dumps(admin.rows("audit"))
    assert "account-add alice device" in audit and "wonderland" not in audit and "$7$" not in audit
