"""A site whose broker is bridged to a central host, over a cable that can be cut."""

import contextlib
import getpass
import socket

from harness import BUILD, DEADLINE_S, OPEN_PLAIN, Broker, Client, Process
from harness.cached_disk import CachedDisk

from .namespace import Namespace
from .site import BRIDGE, Site, qemu_command

ROUTER, BROKER, CENTRAL = "192.0.2.1", "192.0.2.2", "192.0.2.9"
BROKER6, CENTRAL6 = "2001:db8:1::2", "2001:db8:1::9"
PORT = 1883  # Mosquitto's, for the tests' own clients

SETTINGS = OPEN_PLAIN.replace("10.0.2.0/24", "192.0.2.0/24") + \
    f'[network]\nmode = "static"\naddress = "{BROKER}/24"\naddress6 = "{BROKER6}/64"\n'


def dial(namespace, address, port):
    link = namespace.socket()
    link.settimeout(DEADLINE_S)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    link.connect((address, port))
    return link


class SiteBroker(Broker):
    site = None
    cache = None

    def cut_power(self):
        if self.cache:
            self.cache.close()
        self.kill()

    def tcp(self, listener="tls", receive_buffer=None):
        return self.adopt(dial(self.site, self.host, self.folder.ports[listener]))


class Premises(contextlib.ExitStack):
    """A site with a broker on it. All that its methods start ends with its `with` block."""

    address = BROKER  # a guest's
    device_options = ""

    def __init__(self, target, folder, site):
        super().__init__()
        self.target, self.folder = target, folder
        self.site = self.enter_context(site)

    def start_broker(self, settings="", disk=None, wrapper=()):
        """The caller stops or kills it."""
        target, folder = self.target, self.folder
        folder.configure(settings)
        cache = None
        if target.arch:
            command = qemu_command(target.arch, target.cpus, BUILD / f"kernel-{target.arch}", folder.pack(),
                                   options=self.device_options)
            if disk:
                cache = self.enter_context(CachedDisk(disk.path))
                command += ["-drive", f"file={cache.address},format=raw,if=none,id=disk",
                            "-device", "virtio-blk-pci,drive=disk"]
        else:
            command = target.command(folder.config) + (["--disk", disk] if disk else [])
        broker = SiteBroker([*self.site.prefix, *wrapper, *command], folder,
                            self.address if target.arch else "127.0.0.1", target, cwd=disk and disk.path.parent)
        broker.site, broker.cache = self.site, cache
        self.callback(broker.close_clients)
        self.callback(broker.close)
        return broker


class Central(Premises):
    def __init__(self, target, folder):
        super().__init__(target, folder, Site(f"{ROUTER}/24", "2001:db8:1::1/64"))
        self.host = self.enter_context(Namespace(self.site))
        self.site.ip(f"link add cable type veth peer name far netns {self.host.pid}",
                     f"link set cable master {BRIDGE} up")
        self.host.ip("link set far up", f"address add {CENTRAL}/24 dev far", f"address add {CENTRAL6}/64 dev far")
        folder.configure(SETTINGS)

    def cut(self):
        """Neither end is told."""
        self.site.ip("link set cable nomaster")

    def mend(self):
        self.site.ip(f"link set cable master {BRIDGE}")

    def run(self, command, ready):
        process = self.enter_context(Process([*self.host.prefix, *command]))
        process.wait_for(ready)
        return process

    def start_mosquitto(self, settings=""):
        config = self.folder / "mosquitto.conf"
        config.write_text(f"user {getpass.getuser()}\nper_listener_settings true\nmax_queued_messages 0\n"
                          f"set_tcp_nodelay true\nlistener {PORT}\nallow_anonymous true\n{settings}")
        return self.run(["mosquitto", "-c", config], "mosquitto version .* running")

    def start_dnsmasq(self, *options):
        return self.run(["dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--no-ping",
                         "--leasefile-ro", "--local=/test/", *options], "started, version")

    def connect(self, **fields):
        """A client of Mosquitto's, on its own host."""
        return Client(self.enter_context(dial(self.host, "127.0.0.1", PORT))).connect(**fields)

    def listen(self):
        """For a test that plays the remote itself."""
        listener = self.enter_context(self.host.socket())
        listener.settimeout(DEADLINE_S)
        listener.bind((CENTRAL, PORT))
        listener.listen()
        return listener
