#!/usr/bin/python3
"""Starts three brokers and a cluster of three NATS servers on 127.0.0.1, until Ctrl-C. See docs/backbone.md."""

import argparse
import contextlib
import json
import os
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

KEELMQ = Path(__file__).resolve().parents[1] / "build/keelmq"
NATS_SERVER = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin")

SERVERS = (1, 2, 3)
FIRST_PORT = 18880
HOST_FROM_GUEST = "10.0.2.2"
START_TIMEOUT_S = 180
STOP_TIMEOUT_S = 30
POLL_S = 0.1

HEADER = "# Written anew at each start of the example.\n"

NATS_CONFIG = """
server_name: nats-{number}
listen: 127.0.0.1:{port}
jetstream {{ store_dir: nats-{number} }}
tls {{ cert_file: server.pem, key_file: server.key, timeout: 30 }}
authorization {{
  timeout: 30
  users: [{{
    user: keelmq, password: "{password}"
    permissions {{ publish: ["keelmq.>", "$JS.API.>"], subscribe: ["_INBOX.>"] }}
  }}]
}}

# Between machines, this needs a tls block too.
cluster {{
  name: example
  listen: 127.0.0.1:{route_port}
  authorization {{ user: route, password: "{route_password}" }}
  routes: {routes}
}}
"""

NODE_CONFIG = """
[tls]
port = {port}
cert = "server.pem"
key = "server.key"
client_ca = "ca.pem"

[roles]
operators = ["operator"]
services = ["service"]
"""

BACKBONE_CONFIG = """
[backbone]
node = "node-{number}"
servers = {servers}
filters = ["#"]
ca = "ca.pem"
server_name = "localhost"
user_name = "keelmq"
password = "{password}"
"""


class Program:
    """Runs in `folder`, and writes to NAME.log there. It is stopped on leaving a `with` block, or when we die."""

    def __init__(self, folder: Path, name: str, command: list[str]) -> None:
        self.name, self.log = name, folder / f"{name}.log"
        with self.log.open("w") as output:
            self.process = subprocess.Popen(["setpriv", "--pdeathsig", "TERM", *command], cwd=folder,
                                            stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                            start_new_session=True)

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def await_line(self, text: str) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while text not in (log := self.log.read_text(errors="replace")):
            if self.process.poll() is not None or time.monotonic() > deadline:
                end = "\n".join(log.splitlines()[-5:])
                raise OSError(f"{self.name} did not start. {self.log} ends with:\n{end}")
            time.sleep(POLL_S)


class Cluster(contextlib.ExitStack):
    """The nodes share one folder from `keelmq init`, and so one CA. They stop before the servers do."""

    def __init__(self, folder: Path, first_port: int = FIRST_PORT) -> None:
        super().__init__()
        self.folder, self.first_port = folder, first_port
        self.password = secrets.token_hex(16)
        self.programs: list[Program] = []
        if not (folder / "ca.pem").exists():
            subprocess.run([KEELMQ, "init", folder], check=True, stdout=subprocess.DEVNULL)

    def mqtt_port(self, number: int) -> int:
        return self.first_port + number

    def nats_port(self, number: int) -> int:
        return self.first_port + 10 + number

    def route_port(self, number: int) -> int:
        return self.first_port + 20 + number

    def write(self, name: str, text: str) -> None:
        (self.folder / name).touch(0o600)
        (self.folder / name).write_text(HEADER + text)

    def run(self, name: str, *command: str) -> Program:
        self.programs.append(self.enter_context(Program(self.folder, name, list(command))))
        return self.programs[-1]

    def start_servers(self) -> None:
        if not NATS_SERVER:
            raise OSError("there is no nats-server. Install Debian's package of that name.")
        route_password = secrets.token_hex(16)
        routes = [f"nats://route:{route_password}@127.0.0.1:{self.route_port(number)}" for number in SERVERS]
        for number in SERVERS:
            self.write(f"nats-{number}.conf", NATS_CONFIG.format(
                number=number, port=self.nats_port(number), password=self.password, routes=json.dumps(routes),
                route_port=self.route_port(number), route_password=route_password))
            server = self.run(f"nats-{number}", NATS_SERVER, "--config", f"nats-{number}.conf")
            server.await_line("Listening for route connections")

    def start_node(self, number: int, is_guest: bool = False, has_backbone: bool = True) -> Program:
        """It dials the server of its own number first."""
        name, host = f"node-{number}", HOST_FROM_GUEST if is_guest else "127.0.0.1"
        servers = [f"{host}:{self.nats_port(each)}" for each in SERVERS[number - 1:] + SERVERS[:number - 1]]
        backbone = BACKBONE_CONFIG.format(number=number, servers=json.dumps(servers), password=self.password)
        self.write(f"{name}.toml", NODE_CONFIG.format(port=self.mqtt_port(number)) + (backbone if has_backbone else ""))
        return self.run(name, str(KEELMQ), "vm" if is_guest else "serve", f"{name}.toml", "--disk", f"{name}.raw")


def print_commands(cluster: Cluster) -> None:
    def file(name: str) -> str:
        return shlex.quote(str(cluster.folder / name))

    def login(name: str, node: int) -> str:
        return (f"-h 127.0.0.1 -p {cluster.mqtt_port(node)} --cafile {file('ca.pem')} "
                f"--cert {file(name + '.pem')} --key {file(name + '.key')}")

    print(f"""Three brokers share their topics. Their configurations and logs are in {cluster.folder}. Try:

  mosquitto_sub {login('service', 1)} -t 'devices/#' -v
  mosquitto_pub {login('device-1', 3)} -t devices/device-1/hello -m hello -q 1 -r
  {shlex.quote(str(KEELMQ))} admin status --dir {file('')} --host 127.0.0.1:{cluster.mqtt_port(2)}

To see a failure, kill one of these: {', '.join(f'{each.name} is {each.process.pid}' for each in cluster.programs)}.
Ctrl-C stops all.""", flush=True)


def serve(cluster: Cluster, is_guest: bool) -> None:
    cluster.start_servers()
    for node in [cluster.start_node(number, is_guest) for number in SERVERS]:
        node.await_line("backbone: joined")
    print_commands(cluster)
    running = list(cluster.programs)
    while running:
        time.sleep(POLL_S)
        for program in [each for each in running if each.process.poll() is not None]:
            print(f"{program.name} has ended.", flush=True)
            running.remove(program)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for keys, disks and logs; it is made if it is missing")
    parser.add_argument("--vm", action="store_true", help="boot the kernel in QEMU, in place of `keelmq serve`")
    parser.add_argument("--port", type=int, default=FIRST_PORT,
                        help="brokers listen 1 to 3 above it, and NATS 11 to 13 and 21 to 23 (default: %(default)s)")
    options = parser.parse_args()
    if not 0 <= options.port <= 65535 - 23:
        parser.error("--port leaves no room for the 23 ports above it")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        with Cluster(options.folder.absolute(), options.port) as cluster:
            serve(cluster, options.vm)
    except KeyboardInterrupt:
        print("All have stopped.")
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
