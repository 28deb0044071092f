"""A broker that sends to peers of its own accord, in a namespace where those are all that it can reach."""

import socket

from harness import DEADLINE_S, Broker

from .namespace import Namespace

PEERS = ["10.9.0.1", "10.9.0.2", "10.9.0.3"]


class IslandBroker(Broker):
    island = None

    def tcp(self, listener="tls", receive_buffer=None):
        link = self.adopt(self.island.socket())
        link.settimeout(DEADLINE_S)
        link.connect((self.host, self.folder.ports[listener]))
        return link


class Island(Namespace):
    def __init__(self):
        super().__init__()
        self.ip(*(f"address add {address}/32 dev lo" for address in PEERS))

    def start(self, target, folder, **options):
        broker = IslandBroker.start(target, folder, prefix=self.prefix, **options)
        broker.island = self
        return broker

    def listen_udp(self, address, port):
        listener = self.socket(kind=socket.SOCK_DGRAM)
        listener.settimeout(DEADLINE_S)
        listener.bind((address, port))
        return listener
