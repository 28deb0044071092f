"""Mosquitto's command-line clients, over mutual TLS. A version is what their -V takes."""

import subprocess

from .process import DEADLINE_S, Process

VERSIONS = ("31", "311", "5")
MESSAGE_MARK = "message: "


def _command(program, broker, identity, version, arguments):
    folder = broker.folder
    return [program, "-h", broker.host, "-p", str(folder.ports["tls"]), "-V", version, "--nodelay",
            "--cafile", folder / "ca.pem", "--cert", folder / f"{identity}.pem", "--key", folder / f"{identity}.key",
            *map(str, arguments)]


def publish(broker, *arguments, identity="service", version="5", input=b"", check=True):
    """Runs mosquitto_pub to its end, and returns the CompletedProcess."""
    result = subprocess.run(_command("mosquitto_pub", broker, identity, version, arguments), input=input,
                            capture_output=True, timeout=DEADLINE_S)
    assert (result.returncode, result.stderr) == (0, b"") or not check
    return result


class Subscriber(Process):
    """mosquitto_sub, once its SUBACK has come. `form` is what -F takes."""

    def __init__(self, broker, *arguments, identity="service", version="5", form="%p"):
        arguments = ["-d", "-F", MESSAGE_MARK + form, *arguments]
        super().__init__(["stdbuf", "-oL", *_command("mosquitto_sub", broker, identity, version, arguments)])
        broker.adopt(self)
        self.wait_for(r"^Subscribed \(mid")

    def __str__(self):
        return "mosquitto_sub"

    def messages(self):
        """Waits for it to end, as -C makes it, and returns what it received."""
        assert self.wait() == 0
        return [line.removeprefix(MESSAGE_MARK) for line in self.lines if line.startswith(MESSAGE_MARK)]
