"""The store's worker in the kernel's sandbox, made to misbehave. tests/worker/faults.c says how."""

import pytest

from harness import BUILD, GUESTS, OPEN_PLAIN, Broker, keelmq, packets
from harness.packets import Type

pytestmark = pytest.mark.targets(*GUESTS)

KERNEL_ADDRESS = {"x86_64": 0x100000, "aarch64": 0x40200000}
FAULTS = {
    "wild-write@{address:x};": r"faulted: page fault at 0x4\w+: write to 0x{address:x};",
    "bad-instruction": r"faulted: (invalid instruction|breakpoint) at 0x4",
    "endless-loop": "worked too long",
    "lying-length": "asked to read out of bounds",
    "lying-offset": "asked to write out of bounds",
    "lying-result": "gave an impossible result",
}
SESSION = {"client_id": "sleeper", "clean": False, "session_expiry": 3600}


@pytest.fixture
def boot(target, folder):
    """One vCPU and 32 MiB are the least that a guest with a disk needs."""
    folder.configure(OPEN_PLAIN)
    keelmq("disk", "create", folder / "disk", "--size", "128M")

    def boot_guest(kernel="faulty-kernel"):
        return Broker.start(target, folder, mem_mib=32,
                            arguments=["--disk", folder / "disk", "--kernel", BUILD / f"{kernel}-{target.arch}"])

    return boot_guest


def connect(broker, **fields):
    return broker.connect(None, "plain", **fields)


def check_clean_sessions_work(broker):
    client = connect(broker).subscribe("live", qos=1)
    client.publish("live", b"still here")
    assert client.message().payload == b"still here"
    client.disconnect()


def test_each_fault_restarts_the_worker_and_loses_nothing(target, boot):
    """Five faults in a minute would fail the store, so there is a boot for every three."""
    faults = [(fault.format(address=KERNEL_ADDRESS[target.arch]), line.format(address=KERNEL_ADDRESS[target.arch]))
              for fault, line in FAULTS.items()]
    acknowledged = []
    for batch in faults[:3], faults[3:]:
        with boot() as broker:
            if not acknowledged:
                connect(broker, **SESSION).subscribe("queued", qos=1).disconnect()
            publisher = connect(broker)
            for fault, line in batch:
                payloads = [f"before {fault}".encode(), f"keelmq-fault:{fault}".encode()]
                publisher.publish("queued", payloads[0])
                broker.skip_output()
                publisher.send(packets.publish(5, "queued", payloads[1], qos=1, id=1))
                check_clean_sessions_work(broker)
                assert publisher.expect(Type.PUBACK).reason == 0
                broker.wait_for(f"store: .*{line}.* restarting it")
                acknowledged += payloads
            assert broker.output.count("restarting it") == len(batch)

    with boot("kernel") as broker:
        subscriber = connect(broker, **SESSION)
        connect(broker).publish("queued", b"the end")
        assert [message.payload for message in subscriber.messages_before(b"the end")] == acknowledged
        assert b"keelmq-fault" not in (BUILD / f"kernel-{target.arch}").read_bytes()


def test_five_restarts_fail_the_store_and_clean_sessions_go_on(boot):
    with boot() as broker:
        connect(broker).publish("kept", b"from before", retain=True)
        connect(broker).send(packets.publish(5, "lost", b"keelmq-fault:always:bad-instruction", qos=1, retain=True))
        broker.wait_for("store: .* has FAILED")
        assert broker.output.count("restarting it") == 5

        check_clean_sessions_work(broker)
        assert broker.open(None, "plain").try_connect(**SESSION) >= 0x80
        assert connect(broker).try_publish("refused", b"x", retain=True) >= 0x80

    with boot() as broker:
        assert connect(broker).subscribe("kept").message().payload == b"from before"
