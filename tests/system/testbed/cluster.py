"""Brokers and a cluster of Debian's nats-server. Each has a namespace of its own, and a cable that can be cut."""

import contextlib
import json
import shutil
import socket
import time

from harness import DEADLINE_S, OPEN_PLAIN, Folder, Process
from harness.disks import Disk
from harness.operator import Operator

from .central import Premises, dial
from .namespace import Namespace
from .site import BRIDGE, Site

NATS_PORT, ROUTE_PORT, METRICS_PORT = 4222, 6222, 9883
SERVER_NAME = "nats.test"
USER, PASSWORD = "keelmq", 'open "sesame"'
POLL_S = 0.1

# An election takes up to 10 s, a redial up to 30 s, and one can follow the other.
RECOVERY_S = 3 * DEADLINE_S


def wait_until(look, what, timeout_s=RECOVERY_S):
    """Returns the first result of `look` that is true. `what` gives the message if there is none."""
    deadline = time.monotonic() + timeout_s
    while not (result := look()):
        assert time.monotonic() < deadline, what()
        time.sleep(POLL_S)
    return result


class Cable:
    """From a namespace, where it is called `cable`, to the hub."""

    def __init__(self, hub, namespace, name):
        self.hub, self.name = hub, name
        hub.ip(f"link add {name} type veth peer name cable netns {namespace.pid}",
               f"link set {name} master {BRIDGE} up")

    def cut(self):
        """Neither end is told."""
        self.hub.ip(f"link set {self.name} nomaster")

    def mend(self):
        self.hub.ip(f"link set {self.name} master {BRIDGE}")


class Server:
    def __init__(self, cluster, index):
        self.cluster = cluster
        self.name, self.address = f"nats-{index}", f"192.0.2.{10 + index}"
        self.host = cluster.enter_context(Namespace(cluster.hub))
        self.cable = Cable(cluster.hub, self.host, self.name)
        self.host.ip("link set cable up", f"address add {self.address}/24 dev cable")
        self.process = None

    def start(self):
        cluster = self.cluster
        config = {"server_name": self.name, "listen": f"{self.address}:{NATS_PORT}",
                  "jetstream": {"store_dir": str(cluster.path / self.name)},
                  "authorization": {"user": USER, "password": PASSWORD, "timeout": DEADLINE_S},
                  "tls": {"cert_file": str(cluster.authority / "server.pem"),
                          "key_file": str(cluster.authority / "server.key"), "timeout": DEADLINE_S}}
        if len(cluster.servers) > 1:
            config["cluster"] = {"name": "test", "listen": f"{self.address}:{ROUTE_PORT}",
                                 "routes": [f"nats://{each.address}:{ROUTE_PORT}" for each in cluster.servers]}
        config = {key: value for key, value in (config | cluster.server_settings).items() if value is not None}
        path = cluster.path / f"{self.name}.conf"
        path.write_text(json.dumps(config, indent=1))
        self.process = cluster.enter_context(Process([*self.host.prefix, "nats-server", "--config", path]))
        self.process.wait_for("Server is ready")

    def kill(self):
        self.process.close()

    def request(self, subject, body=None):
        """JetStream's answer, or None. It takes the default TLS and login."""
        with dial(self.host, self.address, NATS_PORT) as link:
            while link.recv(1) not in (b"\n", b""):
                pass
            context = self.cluster.authority.tls_context(None)
            with context.wrap_socket(link, server_hostname=SERVER_NAME) as tls, tls.makefile("rb") as lines:
                login = json.dumps({"verbose": False, "user": USER, "pass": PASSWORD})
                payload = json.dumps(body) if body else ""
                inbox = f"_INBOX.{time.monotonic_ns()}"
                tls.sendall(f"CONNECT {login}\r\nSUB {inbox} 1\r\n"
                            f"PUB $JS.API.{subject} {inbox} {len(payload)}\r\n{payload}\r\n".encode())
                tls.settimeout(5)
                with contextlib.suppress(TimeoutError):
                    return next(json.loads(next(lines)) for line in lines if line.startswith(b"MSG"))


class Node(Premises):
    """It dials the server of its own index first. `broker` is the latest that was started."""

    def __init__(self, cluster, index, target):
        self.name, self.address = f"node-{index}", f"192.0.2.{20 + index}"
        self.device_options = f",mac=52:54:00:00:01:{index:02x}"
        super().__init__(target, Folder(cluster.path / self.name),
                         Site(f"192.0.2.{30 + index}/24", neighbour=cluster.hub))
        self.cable = Cable(cluster.hub, self.site, self.name)
        self.site.ip(f"link set {BRIDGE} address 02:00:00:00:01:{index:02x}", f"link set cable master {BRIDGE} up")
        self.disk = Disk.create(self.folder / "disk")
        self.broker = self._operator = None
        self._clients = []
        if cluster.nodes:
            for file in (*cluster.nodes[0].folder.path.glob("*.pem"), *cluster.nodes[0].folder.path.glob("*.key")):
                shutil.copy(file, self.folder.path)

        servers = [f"{server.address}:{NATS_PORT}" for server in cluster.servers]
        first = index % len(servers)
        keys = {"node": self.name, "servers": servers[first:] + servers[:first], "filters": ["#"],
                "ca": str(cluster.authority / "ca.pem"), "server_name": SERVER_NAME, "user_name": USER,
                "password": PASSWORD, "replicas": len(servers), "max_size_mib": 256} | cluster.backbone_settings
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in keys.items() if value is not None]
        self.folder.configure(OPEN_PLAIN.replace("10.0.2.0/24", "192.0.2.0/24") +
                              '[metrics]\nenabled = true\nallow_from = ["127.0.0.1/32", "192.0.2.0/24"]\n'
                              f'[network]\nmode = "static"\naddress = "{self.address}/24"\n[backbone]\n' +
                              "".join(lines))

    def start(self, settings=""):
        self.broker = self.start_broker(settings, self.disk)
        self._operator = None
        return self

    def cut_power(self):
        """A guest cannot tell its clients, so this ends their connections too."""
        self.broker.cut_power()
        for client in self._clients:
            with contextlib.suppress(OSError):
                client.link.shutdown(socket.SHUT_RDWR)
        self._clients.clear()

    def connect(self, **fields):
        """A client without TLS, which may do anything."""
        self._clients.append(self.broker.connect(listener="plain", **fields))
        return self._clients[-1]

    def status(self):
        self._operator = self._operator or Operator(self.broker)
        return self._operator.run("status")

    def metrics(self):
        with dial(self.site, self.broker.host, METRICS_PORT) as link, link.makefile() as answer:
            link.sendall(b"GET /metrics HTTP/1.1\r\nHost: node\r\n\r\n")
            return dict(line.split() for line in answer if line.startswith("keelmq_backbone_"))

    def figures(self):
        """The backbone's, without their prefix."""
        return {name.removeprefix("backbone_"): value for name, value in self.status().items()
                if name.startswith("backbone_")}

    def await_figures(self, **wanted):
        """Returns all of them."""
        return wait_until(lambda: wanted.items() <= (figures := self.figures()).items() and figures,
                          lambda: f"{self.name} has {self.figures()}")


class Cluster(contextlib.ExitStack):
    """A node for each of `targets`, none of it started. All ends with the `with` block.

    `backbone` and `server` replace keys of [backbone] and of nats-server's configuration; None removes one.
    """

    def __init__(self, path, targets, servers=3, backbone=None, server=None):
        super().__init__()
        self.path, self.backbone_settings, self.server_settings = path, backbone or {}, server or {}
        self.authority = Folder(path / "nats", init_arguments=["--host", SERVER_NAME])
        self.hub = self.enter_context(Site())
        self.servers = [Server(self, index) for index in range(servers)]
        self.nodes = []
        for target in targets:
            self.add_node(target)

    def add_node(self, target):
        self.nodes.append(self.enter_context(Node(self, len(self.nodes), target)))
        return self.nodes[-1]

    def start_servers(self):
        for server in self.servers:
            server.start()

    def start(self, settings=""):
        """Returns the nodes, once each knows of all."""
        self.start_servers()
        for node in self.nodes:
            node.start(settings)
        self.await_nodes()
        return self.nodes

    def await_nodes(self):
        for node in self.nodes:
            node.await_figures(connected=1, nodes=len(self.nodes))

    def stop(self):
        """Checks that each node ends well, with no leak."""
        for node in self.nodes:
            node.broker.stop()

    def leader_of(self, stream):
        """All servers are running."""
        def look():
            name = (self.servers[0].request(f"STREAM.INFO.{stream}") or {}).get("cluster", {}).get("leader")
            return next((server for server in self.servers if server.name == name), None)

        return wait_until(look, lambda: f"{stream} has no leader")
